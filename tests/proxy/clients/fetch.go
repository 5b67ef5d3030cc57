// Prints the body of each URL, or "failed".
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
)

func fetch(url string) ([]byte, error) {
	request, err := http.NewRequest("GET", url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+os.Getenv("TOKEN"))
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, errors.New(response.Status)
	}
	return io.ReadAll(response.Body)
}

func main() {
	for _, url := range os.Args[1:] {
		body, err := fetch(url)
		if err != nil {
			fmt.Fprintln(os.Stderr, err)
			body = []byte("failed")
		}
		fmt.Println(string(body))
	}
}

// A library plugin that prints its environment, as Go's own runtime sees it.
package main

import "C"

import (
	"fmt"
	"os"
)

//export mcp_main
func mcp_main() {
	for _, name := range []string{"HOME", "TOKEN", "PASSED", "PWD", "_0"} {
		fmt.Printf("%s=%s\n", name, os.Getenv(name))
	}
}

func main() {}

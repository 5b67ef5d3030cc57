// Uses threads, a child process, a file and a socket, and prints what came back.
package main

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func main() {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() {
		runtime.LockOSThread()
		connection := must(listener.Accept())
		must(connection.Write(must(exec.Command("echo", "hello").Output())))
		connection.Close()
	}()
	file := must(os.CreateTemp("", "go"))
	must(io.Copy(file, must(net.Dial("tcp", listener.Addr().String()))))
	must(net.Interfaces())
	fmt.Print(string(must(os.ReadFile(file.Name()))))
}

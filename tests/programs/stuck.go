// Keeps one thread in a system call, one asleep on a channel and one busy, and prints a line.
package main

import (
	"fmt"
	"runtime"
	"syscall"
)

//go:noinline
func readForever(ready chan bool) {
	var pipe [2]int
	syscall.Pipe(pipe[:])
	ready <- true
	syscall.Read(pipe[0], make([]byte, 1))
}

//go:noinline
func spin(ready chan bool) {
	ready <- true
	for {
	}
}

func main() {
	runtime.GOMAXPROCS(3)
	ready := make(chan bool)
	go readForever(ready)
	go spin(ready)
	<-ready
	<-ready
	fmt.Println("stuck")
	select {}
}

// Keeps Go's runtime changing stacks: for the vDSO, the allocator, and to grow a goroutine's.
package main

import (
	"os"
	"time"
)

var kept [64][]*int

//go:noinline
func readClock() {
	for start := time.Now(); time.Since(start) < 400*time.Millisecond; {
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 6000; i++ {
		kept[i%len(kept)] = make([]*int, 8192)
	}
}

//go:noinline
func grow(depth int) int {
	var locals [256]byte
	if depth > 0 {
		locals[depth%256] = byte(grow(depth - 1))
	}
	return int(locals[depth*3%256])
}

//go:noinline
func growMany() {
	done := make(chan int)
	for i := 0; i < 3000; i++ {
		go func() { done <- grow(400) }()
		<-done
	}
}

func main() {
	map[string]func(){"clock": readClock, "allocate": allocate, "grow": growMany}[os.Args[1]]()
}

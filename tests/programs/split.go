// split.c in Go: two goroutines, each beneath a callback from the standard library.
package main

import (
	"os"
	"sort"
	"strconv"
	"sync"
	"syscall"
)

var seconds float64

func cpuTime() float64 {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return float64(usage.Utime.Nano()+usage.Stime.Nano()) / 1e9
}

func spin(rounds, value uint64) uint64 {
	for ; rounds > 0; rounds-- {
		value = value*value + 1
	}
	return value
}

//go:noinline
func sixty(unit, value uint64) uint64 { return spin(6*unit, value) }

//go:noinline
func thirty(unit, value uint64) uint64 { return spin(3*unit, value) }

//go:noinline
func ten(unit, value uint64) uint64 { return spin(unit, value) }

func compare(i, j int) bool {
	value := uint64(i + j)
	for unit := uint64(12345); cpuTime() < seconds; {
		unit = 600000 + unit*7919%600011
		value = ten(unit, thirty(unit, sixty(unit, value)))
	}
	return value == 0
}

//go:noinline
func descend(depth int) byte {
	var locals [300]byte
	if depth > 1 {
		locals[depth%300] = descend(depth - 1)
	} else {
		sort.Slice([]int{2, 1}, compare)
	}
	return locals[depth*7%300]
}

//go:noinline
func threadMain(depth int, group *sync.WaitGroup) {
	descend(depth)
	group.Done()
}

func main() {
	seconds, _ = strconv.ParseFloat(os.Args[1], 64)
	depth, _ := strconv.Atoi(os.Args[2])
	var group sync.WaitGroup
	group.Add(2)
	go threadMain(depth, &group)
	go threadMain(depth, &group)
	group.Wait()
}

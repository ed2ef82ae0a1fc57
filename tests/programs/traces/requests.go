// requests CASE SECONDS: requests.c in Go, with pprof labels as each tracer spells them.
package main

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"unsafe"
)

const (
	searchKind   = 0xaa
	checkoutKind = 0xbb
	processClock = 2
	threadClock  = 3
)

var (
	requests uint64
	spent    [256]int64
)

func now(clock uintptr) int64 {
	var time syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clock, uintptr(unsafe.Pointer(&time)), 0)
	return time.Nano()
}

func spin(rounds uint64) (value uint64) {
	for ; rounds > 0; rounds-- {
		value = value*value + 1
	}
	return value
}

//go:noinline
func search(unit uint64) { spin(6 * unit) }

//go:noinline
func checkout(unit uint64) { spin(3 * unit) }

//go:noinline
func tidy(unit uint64) { spin(unit) }

//go:noinline
func hang(uint64) {
	fmt.Println()
	syscall.Nanosleep(&syscall.Timespec{Sec: 600}, nil)
}

func labels(which string, kind, number uint64, name string) []string {
	span := kind<<56 | number
	list := []string{"http.route", "/shop", "thread", "theirs"}
	if which == "datadog" {
		return append(list, "span id", strconv.FormatUint(span, 10), "trace endpoint", name,
			"local root span id", strconv.FormatUint(span+1<<32, 10))
	}
	if which == "many" {
		// With the other six that makes 27, at which a map has just begun to grow.
		for i := 6; i < 27; i++ {
			list = append(list, fmt.Sprint("k", i), fmt.Sprint(i))
		}
		list = append(list, "long", strings.Repeat("x", 300))
	}
	return append(list, "span_id", fmt.Sprintf("%016x", span), "span_name", name,
		"trace_id", fmt.Sprintf("%02x%030x", kind, number))
}

func handle(which string, kind uint64, name string, work func(uint64)) {
	number := atomic.AddUint64(&requests, 1)
	unit := 50000 + number*7919%50021
	if which == "unlabelled" {
		work(unit)
		return
	}
	set := pprof.Labels(labels(which, kind, number, name)...)
	pprof.Do(context.Background(), set, func(context.Context) {
		// So that the thread's clock is the goroutine's.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		start := now(threadClock)
		work(50000 + number*7919%50021)
		atomic.AddInt64(&spent[kind], now(threadClock)-start)
	})
	runtime.Gosched()
}

func main() {
	which := os.Args[1]
	seconds, _ := strconv.ParseFloat(os.Args[2], 64)
	end := now(processClock) + int64(seconds*1e9)
	for which == "hang" {
		handle(which, checkoutKind, "checkout", hang)
	}
	var group sync.WaitGroup
	for i := 0; i < 5; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for now(processClock) < end {
				handle(which, searchKind, "search", search)
				handle(which, checkoutKind, "checkout", checkout)
				tidy(75000)
			}
		}()
	}
	group.Wait()
	fmt.Println(spent[searchKind], spent[checkoutKind])
}

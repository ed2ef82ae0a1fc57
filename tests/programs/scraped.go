// Serves /debug/pprof on the address in its argument, and does known work at /work. It keeps a
// copy of each CPU profile that it sends, in the working folder.
package main

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/pprof"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

var block []byte
var recording = make(chan bool)

//go:noinline
func allocate(mebibytes int) {
	for i := 0; i < mebibytes; i++ {
		block = make([]byte, 1<<20)
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

//go:noinline
func spin(length time.Duration) (sum int) {
	for end := cpuTime() + length; cpuTime() < end; {
		for i := 0; i < 1000000; i++ {
			sum += i * i
		}
	}
	return sum
}

//go:noinline
func wait(times int) {
	for i := 0; i < times; i++ {
		<-time.After(50 * time.Millisecond)
	}
}

//go:noinline
func park() {
	select {}
}

func work(_ http.ResponseWriter, request *http.Request) {
	amount := func(name string) int {
		value, _ := strconv.Atoi(request.FormValue(name))
		return value
	}
	allocate(amount("mebibytes"))
	if length := amount("milliseconds"); length > 0 {
		<-recording
		spin(time.Duration(length) * time.Millisecond)
	}
	wait(amount("waits"))
	// The heap profile lags by up to two collections.
	runtime.GC()
	runtime.GC()
}

func profile(response http.ResponseWriter, request *http.Request) {
	select {
	case recording <- true:
	default:
	}
	sent := httptest.NewRecorder()
	pprof.Profile(sent, request)
	path := fmt.Sprintf("cpu-%d.pb.gz", time.Now().UnixNano())
	os.WriteFile("partial", sent.Body.Bytes(), 0o644)
	os.Rename("partial", path)
	response.Write(sent.Body.Bytes())
}

func main() {
	runtime.MemProfileRate = 1
	runtime.SetBlockProfileRate(1)
	for i := 0; i < 7; i++ {
		go park()
	}
	listener, err := net.Listen("tcp", os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(listener.Addr())
	routes := http.NewServeMux()
	routes.HandleFunc("/work", work)
	routes.HandleFunc("/debug/pprof/", pprof.Index)
	routes.HandleFunc("/debug/pprof/profile", profile)
	log.Fatal(http.Serve(listener, routes))
}

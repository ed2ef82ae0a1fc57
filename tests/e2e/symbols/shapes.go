// Prints, as JSON, what the Go runtime itself says about this program's addresses.
package main

import (
	"encoding/json"
	"os"
	"reflect"
	"runtime"
)

type frame struct {
	PC       uintptr
	Function string
	File     string
	Line     int
}

var report struct {
	Main      uintptr // where main.main was loaded
	Stack     []frame // from inner, which is inlined twice over, to main
	Innermost []frame // all over the program
}

//go:noinline
func capture() {
	callers := make([]uintptr, 4)
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers)])
	for more := true; more; {
		var next runtime.Frame
		next, more = frames.Next()
		report.Stack = append(report.Stack, frame{next.PC, next.Function, next.File, next.Line})
	}
}

func inner() {
	capture()
}

type cart struct{}

func (cart) middle() {
	inner()
}

//go:noinline
func outer() {
	cart{}.middle()
}

func main() {
	outer()
	report.Main = reflect.ValueOf(main).Pointer()
	for pc := report.Main - 600000; pc < report.Main; pc += 211 {
		if function := runtime.FuncForPC(pc); function != nil {
			if file, line := function.FileLine(pc); line > 0 {
				report.Innermost = append(report.Innermost, frame{pc, function.Name(), file, line})
			}
		}
	}
	json.NewEncoder(os.Stdout).Encode(report)
}

// Calls C, which runs on the thread's own stack.
package main

/*
#include <time.h>

__attribute__((noinline)) static void spin_in_c(void)
{
	for (volatile int i = 0; i < 1000000; i++)
		;
}

static void enter_c(void)
{
	while (clock() < CLOCKS_PER_SEC / 2)
		spin_in_c();
}
*/
import "C"

//go:noinline
func callC() {
	C.enter_c()
}

func main() {
	callC()
}

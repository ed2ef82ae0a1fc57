// foreign: a goroutine with labels works in C, beside a thread of C's own that it has started.
package main

/*
#include <pthread.h>
#include <time.h>

__attribute__((noinline)) static void spin(void)
{
	while (clock() < CLOCKS_PER_SEC) {
		for (volatile int i = 0; i < 1000000; i++)
			;
	}
}

// Whether a thread begins with its creator's x28 depends on how pthread_create was compiled.
__attribute__((noinline)) static void *bystand(void *goroutine)
{
#ifdef __aarch64__
	__asm__ volatile("mov x28, %0" : : "r"(goroutine) : "x28");
#endif
	spin();
	__asm__ volatile("");
	return NULL;
}

__attribute__((noinline)) static void search(void)
{
	pthread_t thread;
	void *goroutine = NULL;
#ifdef __aarch64__
	__asm__ volatile("mov %0, x28" : "=r"(goroutine));
#endif
	pthread_create(&thread, NULL, bystand, goroutine);
	spin();
	pthread_join(thread, NULL);
}
*/
import "C"

import (
	"context"
	"runtime/pprof"
)

func main() {
	pprof.Do(context.Background(), pprof.Labels("span_name", "search"), func(context.Context) {
		C.search()
	})
}

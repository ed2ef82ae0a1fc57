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

__attribute__((noinline)) static void *bystand(void *result)
{
	spin();
	__asm__ volatile("");
	return result;
}

__attribute__((noinline)) static void search(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, bystand, NULL);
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

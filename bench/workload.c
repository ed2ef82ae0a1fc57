/*
 * Spins 45 frames deep, on about 14 KB of stack, and measures the time that interrupts take from
 * it.
 *
 *     workload SECONDS [TIMER_HZ]
 *
 * With TIMER_HZ it gives itself the profiler's timer with nothing attached: the bare interrupt. It
 * prints the nanoseconds lost to interrupts.
 */
#include <linux/perf_event.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum {
    /* With _start, two frames of libc, main, spin, and clock_gettime in libc and the vDSO. */
    DEPTH = 45 - 7,
    /* In nanoseconds. A shorter gap is the loop itself, and a longer one is another task. */
    SHORTEST_INTERRUPT = 400,
    LONGEST_INTERRUPT = 100000,
};

static int64_t duration;

static int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

__attribute__((noinline)) static int64_t spin(void)
{
    int64_t lost = 0;
    for (int64_t last = now(), end = last + duration; last < end;) {
        int64_t gap = now() - last;
        lost += gap > SHORTEST_INTERRUPT && gap < LONGEST_INTERRUPT ? gap : 0;
        last += gap;
    }
    return lost;
}

__attribute__((noinline)) static int64_t descend(int depth)
{
    char locals[352];
    __asm__ volatile("" : : "r"(locals) : "memory");
    int64_t lost = depth > 1 ? descend(depth - 1) : spin();
    __asm__ volatile("" : : "r"(locals) : "memory");
    return lost;
}

int main(int argc, char **argv)
{
    if (argc < 2)
        return 2;
    duration = (int64_t)(strtod(argv[1], NULL) * 1e9);
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(sched_getcpu(), &here);
    sched_setaffinity(0, sizeof(here), &here);
    if (argc > 2) {
        struct perf_event_attr timer = {
            .size = sizeof(timer),
            .type = PERF_TYPE_SOFTWARE,
            .config = PERF_COUNT_SW_CPU_CLOCK,
            .sample_period = 1000000000 / strtoul(argv[2], NULL, 10),
        };
        if (syscall(SYS_perf_event_open, &timer, 0, -1, -1, 0) < 0) {
            perror("perf_event_open");
            return 1;
        }
    }
    printf("%lld\n", (long long)descend(DEPTH));
    return 0;
}

/*
 * Spends 60, 30 and 10% of its CPU time in three functions, beneath a callback from libc and a
 * recursion with 300 bytes of locals a frame.
 *
 *     split SECONDS DEPTH
 *
 * With -DUNTOUCHED one frame has a 64 KiB local that is never written.
 */
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))

static volatile unsigned long sink;
static double seconds;

static double cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* A chain of multiplications takes the same time wherever the code happens to lie. */
static inline __attribute__((always_inline)) void spin(unsigned long rounds, unsigned long value)
{
    while (rounds--)
        value = value * value + 1;
    sink = value;
}

SEPARATE static void sixty(unsigned long unit)
{
    spin(6 * unit, sink);
}

SEPARATE static void thirty(unsigned long unit)
{
    spin(3 * unit, sink);
}

SEPARATE static void ten(unsigned long unit)
{
    spin(unit, sink);
}

SEPARATE static void work(void)
{
#ifdef UNTOUCHED
    char untouched[65536];
    __asm__ volatile("" : : "r"(untouched) : "memory");
#endif
    /* Rounds of varying length, so that they cannot keep step with the sampler. */
    unsigned long unit = 12345;
    while (cpu_time() < seconds) {
        unit = 600000 + unit * 7919 % 600011;
        sixty(unit);
        thirty(unit);
        ten(unit);
    }
}

static int compare(const void *a, const void *b)
{
    work();
    return *(const int *)a - *(const int *)b;
}

SEPARATE static int descend(long depth)
{
    char locals[300];
    __asm__ volatile("" : : "r"(locals) : "memory");
    int pair[2] = {2, 1};
    if (depth > 1)
        pair[0] += descend(depth - 1);
    else
        qsort(pair, 2, sizeof(pair[0]), compare);
    __asm__ volatile("" : : "r"(locals) : "memory");
    return pair[0];
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    seconds = strtod(argv[1], NULL);
    return descend(strtol(argv[2], NULL, 10)) < 0;
}

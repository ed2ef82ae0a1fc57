/*
 * Causes software events in known places, and prints the kernel's counts of them as NAME=N.
 *
 *     events faults PAGES     60/30/10 in three functions, and then five more after a pause
 *     events switches COUNT   75/25 in two functions
 *     events moves COUNT      from one CPU to another
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
#define INLINED static inline __attribute__((always_inline))

enum {
    PAGES_AT_ONCE = 256,
};

static struct rusage usage(void)
{
    struct rusage used;
    getrusage(RUSAGE_SELF, &used);
    return used;
}

static long count_faults(void)
{
    struct rusage used = usage();
    return used.ru_minflt + used.ru_majflt;
}

static long count_switches(void)
{
    struct rusage used = usage();
    return used.ru_nvcsw + used.ru_nivcsw;
}

INLINED void touch(const char *name, long pages)
{
    size_t page = (size_t)getpagesize();
    size_t size = PAGES_AT_ONCE * page;
    char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        exit(1);
    madvise(memory, size, MADV_NOHUGEPAGE);
    long before = count_faults();
    for (long i = 0; i < pages; i++) {
        if (i % PAGES_AT_ONCE == 0)
            madvise(memory, size, MADV_DONTNEED);
        ((volatile char *)memory)[(size_t)(i % PAGES_AT_ONCE) * page] = 1;
    }
    printf("%s=%ld\n", name, count_faults() - before);
    munmap(memory, size);
}

INLINED void nap(const char *name, long count)
{
    long before = count_switches();
    for (long i = 0; i < count; i++)
        nanosleep(&(struct timespec){0, 1000}, NULL);
    printf("%s=%ld\n", name, count_switches() - before);
}

#define DEFINE(name, work)                \
    SEPARATE static void name(long count) \
    {                                     \
        work(#name, count);               \
    }

DEFINE(sixty, touch)
DEFINE(thirty, touch)
DEFINE(ten, touch)
DEFINE(rare, touch)
DEFINE(often, nap)
DEFINE(seldom, nap)

SEPARATE static void hop(long count)
{
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof(allowed), &allowed);
    long moves = 0;
    for (int cpu = 0; count; cpu = (cpu + 1) % CPU_SETSIZE) {
        if (!CPU_ISSET(cpu, &allowed))
            continue;
        cpu_set_t one = {0};
        CPU_SET(cpu, &one);
        moves += sched_getcpu() != cpu;
        sched_setaffinity(0, sizeof(one), &one);
        count--;
    }
    printf("hop=%ld\n", moves);
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    long amount = strtol(words[2], NULL, 10);
    if (strcmp(words[1], "faults") == 0) {
        sixty(amount * 6 / 10);
        thirty(amount * 3 / 10);
        ten(amount / 10);
        usleep(600000);
        rare(5);
    } else if (strcmp(words[1], "switches") == 0) {
        often(amount * 3 / 4);
        seldom(amount / 4);
    } else {
        hop(amount);
    }
    printf("faults=%ld\nswitches=%ld\n", count_faults(), count_switches());
    return 0;
}

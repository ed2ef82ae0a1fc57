/*
 * Two processes on one CPU pass a byte to and fro, with some work between, and so switch often.
 *
 *     ping_pong SWITCHES STEPS
 *
 * Prints the nanoseconds that it took for each switch.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

__attribute__((noinline)) static void play(int in, int out, long rounds, long steps)
{
    for (char ball; rounds--;) {
        if (read(in, &ball, 1) != 1)
            exit(1);
        unsigned long value = sink;
        for (long i = 0; i < steps; i++)
            value = value * value + 1;
        sink = value;
        if (write(out, &ball, 1) != 1)
            exit(1);
    }
}

int main(int count, char **words)
{
    int there[2];
    int back[2];
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    if (count != 3 || pipe(there) || pipe(back) || sched_setaffinity(0, sizeof(one), &one) ||
        write(back[1], "o", 1) != 1)
        return 2;
    long switches = strtol(words[1], NULL, 10);
    long steps = strtol(words[2], NULL, 10);
    double start = now();
    if (!fork()) {
        play(there[0], back[1], switches / 2, steps);
        return 0;
    }
    play(back[0], there[1], switches / 2, steps);
    wait(NULL);
    printf("%f\n", (now() - start) / (double)switches);
    return 0;
}

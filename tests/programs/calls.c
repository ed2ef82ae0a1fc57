/*
 * Spends its time entering and leaving functions, where unwind rules are most often wrong.
 *
 *     calls SECONDS
 */
#include <stdlib.h>
#include <time.h>

#define SEPARATE __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

SEPARATE static long third(long value)
{
    char locals[80];
    KEEP(locals);
    return value + 1;
}

SEPARATE static long second(long value)
{
    if (value % 3 == 0)
        return value;
    char locals[5000];
    KEEP(locals);
    return third(value) * value;
}

SEPARATE static long first(long value)
{
    long result = second(value) + second(value + 1);
    KEEP(result);
    return result;
}

int main(int argc, char **argv)
{
    clock_t budget = argc > 1 ? (clock_t)(strtod(argv[1], NULL) * CLOCKS_PER_SEC) : 0;
    while (clock() < budget) {
        for (long i = 0; i < 100000; i++)
            KEEP(first(i));
    }
    return 0;
}

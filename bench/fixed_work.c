/*
 * Does a fixed amount of work, about a second's, in 24 functions of unlike sizes.
 *
 *     fixed_work [NUMBER]
 *
 * With NUMBER, that function does more work: a tenth of the whole program's.
 */
#include <stdint.h>
#include <stdlib.h>

#define KEEP __attribute__((noipa))

enum {
    ROUNDS = 50,
    STEPS_PER_PERCENT = 120000,
    GROWTH = 10
};

/* In percent. bench/check_alarms.py picks functions by these numbers. */
static int shares[] = {30, 15, 10, 8, 6, 5, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
static volatile uint64_t sink = 1;

#define WORK(number)                                                      \
    KEEP static void work_##number(void)                                  \
    {                                                                     \
        uint64_t state = sink;                                            \
        for (long i = (long)shares[number] * STEPS_PER_PERCENT; i; i--)   \
            state = (state ^ state >> 7) * 0x9e3779b97f4a7c15 + (number); \
        sink = state;                                                     \
    }

#define STAGE(name, a, b, c, d, e, f)                                           \
    WORK(a) WORK(b) WORK(c) WORK(d) WORK(e) WORK(f) KEEP static void name(void) \
    {                                                                           \
        work_##a(), work_##b(), work_##c();                                     \
        work_##d(), work_##e(), work_##f();                                     \
        sink++; /* so that the last is not a tail call */                       \
    }

STAGE(parse, 0, 4, 8, 12, 16, 20)
STAGE(plan, 1, 5, 9, 13, 17, 21)
STAGE(execute, 2, 6, 10, 14, 18, 22)
STAGE(render, 3, 7, 11, 15, 19, 23)

int main(int argc, char **argv)
{
    if (argc > 1)
        shares[strtoul(argv[1], NULL, 10) % (sizeof(shares) / sizeof(*shares))] += GROWTH;
    for (int round = 0; round < ROUNDS; round++) {
        parse();
        plan();
        execute();
        render();
    }
    return 0;
}

/* C functions of every shape that the optimizer and the linker make. It is named, not run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

volatile int sink;

static inline __attribute__((always_inline)) int leaf(int value)
{
    sink = value * 7;
    return sink;
}

static inline __attribute__((always_inline)) int middle(int value)
{
    for (int i = 0; i < value; i++)
        sink += leaf(i);
    return sink;
}

/* GCC clones it for the constant argument. */
static __attribute__((noinline)) int cloned(int value, int scale)
{
    return middle(value) * scale;
}

static __attribute__((cold, noinline)) void complain(const char *text)
{
    puts(text);
}

/* GCC moves the unlikely branch away, to exported.cold. */
__attribute__((noinline)) int exported(const char *text)
{
    if (!text[0]) {
        complain(text);
        abort();
    }
    return cloned((int)strlen(text), 3) + cloned(sink, 3);
}

#define TIMES_8(code) code code code code code code code code

/* --gc-sections drops it, and leaves its DWARF at address 0, long enough to cover the rest. */
void discarded(void);
void discarded(void)
{
    TIMES_8(TIMES_8(TIMES_8(leaf(sink); leaf(sink); leaf(sink);)))
}

__asm__(".pushsection .text.unsized, \"ax\"\n"
        "unsized: nop; nop; nop; nop; ret\n"
        ".popsection");
void unsized(void);

int main(int count, char **arguments)
{
    unsized();
    free(realpath(arguments[0], NULL));
    return exported(arguments[count - 1]);
}

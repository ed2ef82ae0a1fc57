/* A library for shapes.c to load. -DNAME gives its busy function a name. */
#ifndef NAME
#define NAME busy
#endif

__attribute__((noinline)) static void NAME(void)
{
    for (volatile int i = 0; i < 1000000; i++)
        ;
}

void run(void);

void run(void)
{
    NAME();
    __asm__ volatile("");
}

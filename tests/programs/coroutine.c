/* A library that does its work on a stack of its own. */
#include <time.h>
#include <ucontext.h>

void run_coroutine(void);

__attribute__((noinline)) static void crunch(void)
{
    while (clock() < CLOCKS_PER_SEC / 2) {
        for (volatile int i = 0; i < 100000; i++)
            ;
    }
}

void run_coroutine(void)
{
    static char stack[16 << 10];
    ucontext_t caller;
    ucontext_t coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, crunch, 0);
    swapcontext(&caller, &coroutine);
}

/* A library that calls back into whatever language called it, through two frames of its own. */

typedef void (*callback)(void);

void c_outer(callback function);

__attribute__((noinline)) static void c_inner(callback function)
{
    function();
    __asm__ volatile("");
}

void c_outer(callback function)
{
    c_inner(function);
    __asm__ volatile("");
}

/* Runs a script from inside another program. Usage: embedded SCRIPT ARGUMENT... */
#include <stdio.h>

/* Declared here, so that it builds against any release without its headers. */
int Py_BytesMain(int count, char **arguments);
extern char PyCode_Type[], PyUnicode_Type[];

__attribute__((noinline)) static int host_runs_script(int count, char **arguments)
{
    int status = Py_BytesMain(count, arguments);
    __asm__ volatile("");
    return status;
}

int main(int count, char **arguments)
{
    /* Using the library's types gives this program its own copies of them. */
    if (count < 2)
        return printf("%p %p\n", PyCode_Type, PyUnicode_Type);
    return host_runs_script(count, arguments) != 0;
}

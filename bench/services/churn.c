/* Starts 200 short processes a second, of several programs, as a build or a shell script would. */
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    PER_SECOND = 200,
    NANOSECONDS = 1000000000,
};

static char *const commands[][4] = {
    {"/bin/true"},
    {"/bin/date"},
    {"/bin/ls", "-l", "/"},
    {"/bin/sh", "-c", "echo"},
    {"/bin/grep", "root", "/etc/passwd"},
    {"/bin/gzip", "-c", "/etc/passwd"},
    {"/usr/bin/sort", "/etc/passwd"},
};

int main(void)
{
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    long due = now.tv_sec * NANOSECONDS + now.tv_nsec;
    for (size_t i = 0;; i++) {
        char *const *command = commands[i % (sizeof(commands) / sizeof(*commands))];
        pid_t child;
        if (posix_spawn(&child, command[0], NULL, NULL, command, environ) != 0)
            return EXIT_FAILURE;
        while (waitpid(-1, NULL, WNOHANG) > 0)
            continue;
        due += NANOSECONDS / PER_SECOND;
        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME,
                        &(struct timespec){due / NANOSECONDS, due % NANOSECONDS}, NULL);
    }
}

/*
 * Calls the marker library as its arguments say.
 *
 *   +NAME  -  !NAME    begin a region, end one, set a marker; each prints "WORD PID TID FROM TO"
 *   span=TRACEPARENT
 *   spin=MS  sleep=MS
 *   flood=N            N regions "flood", each with a marker "drop"
 *   names=N            N markers, each with a name of its own
 *   heard  unheard     wait until somebody listens, or nobody does
 *   line               print an empty line, and wait for one
 *   close              close every descriptor but the first three
 *   thread ... done    in a thread; and likewise in a child, with `fork` or with `clone`
 *   join               wait for all of those
 *   exec ...  kill  _exit
 */
#define _GNU_SOURCE 1
#include <pthread.h>
#include <signal.h>
#include <smolder.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_t threads[64];
static int thread_count;

static long long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000LL + time.tv_nsec;
}

static int has_number(const char *word, const char *key, long *number)
{
    size_t length = strlen(key);
    if (strncmp(word, key, length) != 0)
        return 0;
    *number = strtol(word + length, NULL, 10);
    return 1;
}

static void call(const char *word)
{
    long long before = now(CLOCK_REALTIME);
    if (*word == '+')
        smolder_region_begin(word + 1);
    else if (*word == '!')
        smolder_marker(word + 1);
    else
        smolder_region_end();
    long long after = now(CLOCK_REALTIME);
    dprintf(1, "%s %d %ld %lld %lld\n", word, getpid(), syscall(SYS_gettid), before, after);
}

static void spin(long milliseconds)
{
    long long end = now(CLOCK_THREAD_CPUTIME_ID) + milliseconds * 1000000;
    while (now(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int i = 0; i < 20000; i++)
            continue;
    }
}

static void flood(long count)
{
    while (count--) {
        smolder_region_begin("flood");
        smolder_marker("drop");
        smolder_region_end();
    }
}

static void make_names(long count)
{
    while (count--) {
        char name[32];
        snprintf(name, sizeof(name), "name %ld", count);
        smolder_marker(name);
    }
}

static void wait_until_listening_is(int wanted)
{
    for (int i = 0; smolder_listening() != wanted; i++) {
        if (i == 20000)
            exit(3);
        usleep(1000);
    }
}

static void join(void)
{
    while (thread_count)
        pthread_join(threads[--thread_count], NULL);
    for (int status; wait(&status) > 0;) {
        if (status)
            exit(4);
    }
}

static void *run(void *untyped);

static void start(char **words)
{
    if (strcmp(*words, "thread") == 0) {
        pthread_create(&threads[thread_count++], NULL, run, words + 1);
    } else if (!(strcmp(*words, "fork") == 0 ? fork() : syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))) {
        thread_count = 0;
        run(words + 1);
        _exit(0);
    }
}

static void obey(char **words)
{
    const char *word = *words;
    long number;
    if (strchr("+-!", *word))
        call(word);
    else if (strncmp(word, "span=", 5) == 0)
        smolder_span_set(word + 5, "GET /");
    else if (has_number(word, "spin=", &number))
        spin(number);
    else if (has_number(word, "sleep=", &number))
        usleep(number * 1000);
    else if (has_number(word, "flood=", &number))
        flood(number);
    else if (has_number(word, "names=", &number))
        make_names(number);
    else if (strcmp(word, "heard") == 0 || strcmp(word, "unheard") == 0)
        wait_until_listening_is(*word == 'h');
    else if (strcmp(word, "line") == 0 && dprintf(1, "\n"))
        getchar();
    else if (strcmp(word, "close") == 0)
        closefrom(3);
    else if (strcmp(word, "join") == 0)
        join();
    else if (strcmp(word, "exec") == 0)
        execvp(words[1], words + 1);
    else if (strcmp(word, "kill") == 0)
        raise(SIGKILL);
    else
        _exit(strcmp(word, "_exit") == 0 ? 0 : 2);
}

static void *run(void *untyped)
{
    for (char **words = untyped; *words && strcmp(*words, "done") != 0; words++) {
        if (strcmp(*words, "thread") && strcmp(*words, "fork") && strcmp(*words, "clone")) {
            obey(words);
            continue;
        }
        start(words);
        while (strcmp(*words, "done") != 0)
            words++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    run(argv + (argc > 0));
    return 0;
}

/*
 * Waits in known ways. Where it prints seconds, they are by its own clocks.
 *
 *     waits split SECONDS            60/30/10 in long, middling and very short sleeps
 *     waits mixed SECONDS            threads that sleep, spin and ping-pong; prints their lives
 *     waits reasons SECONDS          a thread for each kind of wait, all released at the end
 *     waits crowd SECONDS THREADS    threads that sleep a millisecond at a time; prints their lives
 *     waits idle SECONDS THREADS     threads that sleep once
 *     waits hectic SECONDS           ping-pong, then a line; after a line is typed, brief children
 *     waits disk SECONDS
 *     waits queue SECONDS            two threads that spin on one CPU
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("")

static double seconds;
static _Atomic double end;

static double read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

static void check(long result)
{
    if (result < 0) {
        perror("waits");
        exit(1);
    }
}

static void nap(double length)
{
    time_t whole = (time_t)length;
    check(nanosleep(&(struct timespec){whole, (long)((length - (double)whole) * 1e9)}, NULL));
}

static double time_off_cpu(void)
{
    return now() - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static inline __attribute__((always_inline)) double nap_for(double total, double each)
{
    double start = time_off_cpu();
    while (time_off_cpu() - start < total - each / 2)
        nap(each);
    return time_off_cpu() - start;
}

SEPARATE static void few_long(double *waited)
{
    *waited += nap_for(0.2 * seconds, 0.2 * seconds);
}

SEPARATE static void some_middling(double *waited)
{
    *waited += nap_for(0.1 * seconds, 0.006);
}

SEPARATE static void many_short(double *waited)
{
    /* No shorter, since the CPU clock counts the 15 µs that it can take to wake an idle CPU. */
    *waited += nap_for(0.1 / 3 * seconds, 0.00015);
}

static void split(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    double waited[3] = {0};
    for (int round = 0; round < 3; round++) {
        few_long(&waited[0]);
        some_middling(&waited[1]);
        many_short(&waited[2]);
    }
    printf("%f %f %f\n", waited[0], waited[1], waited[2]);
}

struct worker {
    void (*work)(void);
    pthread_t thread;
    double life;
};

static void *run_worker(void *context)
{
    struct worker *worker = context;
    worker->work();
    worker->life += now();
    return NULL;
}

/* Prints the sum of all threads' lives, this one's too. */
static void run_all(void (*const *works)(void), size_t kinds, size_t count, void (*meanwhile)(void))
{
    double start = now();
    struct worker *workers = calloc(count, sizeof(*workers));
    for (size_t i = 0; i < count; i++) {
        workers[i] = (struct worker){works[i % kinds], .life = -now()};
        check(-pthread_create(&workers[i].thread, NULL, run_worker, &workers[i]));
    }
    if (meanwhile)
        meanwhile();
    double lives = 0;
    for (size_t i = 0; i < count; i++) {
        pthread_join(workers[i].thread, NULL);
        lives += workers[i].life;
    }
    printf("%f\n", lives + now() - start);
    free(workers);
}

static int sockets[2], pipes[2], event, child_pipe[2];
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pid_t child;

SEPARATE static void spin(void)
{
    while (now() < end)
        continue;
}

SEPARATE static void doze(void)
{
    while (now() < end)
        nap(0.001);
}

SEPARATE static void ping(void)
{
    char byte = 0;
    while (now() < end) {
        check(write(sockets[0], &byte, 1));
        check(read(sockets[0], &byte, 1));
    }
    shutdown(sockets[0], SHUT_WR);
}

SEPARATE static void pong(void)
{
    char byte;
    while (read(sockets[1], &byte, 1) == 1)
        check(write(sockets[1], &byte, 1));
}

SEPARATE static void sleep_once(void)
{
    nap(seconds);
    NO_TAIL_CALL();
}

SEPARATE static void lock_mutex(void)
{
    pthread_mutex_timedlock(&mutex, &(struct timespec){time(NULL) + 3600, 0});
    NO_TAIL_CALL();
}

SEPARATE static void read_socket(void)
{
    check(read(sockets[0], &(char){0}, 1));
}

SEPARATE static void poll_socket(void)
{
    check(poll((struct pollfd[]){{event, POLLIN}, {-1}, {sockets[0], POLLIN}}, 3, -1));
}

SEPARATE static void select_socket(void)
{
    int high = fcntl(sockets[0], F_DUPFD, 70);
    fd_set readers = {0};
    FD_SET(pipes[0], &readers);
    FD_SET(high, &readers);
    check(select(high + 1, &readers, NULL, NULL, NULL));
}

static void wait_for_set(const int *fds, size_t count)
{
    int set = epoll_create1(0);
    struct epoll_event ready = {EPOLLIN};
    for (size_t i = 0; i < count; i++)
        check(epoll_ctl(set, EPOLL_CTL_ADD, fds[i], &ready));
    /* Unlike the others, it fails if the process is stopped. */
    while (epoll_wait(set, &ready, 1, -1) < 0)
        check(-(errno != EINTR));
}

SEPARATE static void epoll_socket(void)
{
    wait_for_set((int[]){event, pipes[0], eventfd(0, 0), eventfd(0, 0), sockets[0]}, 5);
}

SEPARATE static void epoll_event(void)
{
    wait_for_set((int[]){event}, 1);
}

SEPARATE static void read_pipe(void)
{
    check(read(pipes[0], &(char){0}, 1));
}

SEPARATE static void select_nothing(void)
{
    struct timeval length = {(time_t)seconds, (long)(seconds * 1e6) % 1000000};
    check(select(0, NULL, NULL, NULL, &length));
}

SEPARATE static void wait_for_child(void)
{
    check(waitpid(child, NULL, 0));
}

static void release_all(void)
{
    nap(seconds);
    pthread_mutex_unlock(&mutex);
    shutdown(sockets[1], SHUT_WR);
    close(pipes[1]);
    close(child_pipe[1]);
    eventfd_write(event, 1);
}

static void reasons(void)
{
    check(pipe(child_pipe));
    child = fork();
    if (!child) {
        close(child_pipe[1]);
        _exit((int)read(child_pipe[0], &(char){0}, 1));
    }
    check(pipe(pipes));
    event = eventfd(0, 0);
    pthread_mutex_lock(&mutex);
    void (*const works[])(void) = {sleep_once,     lock_mutex,    read_socket, poll_socket,
                                   select_socket,  epoll_socket,  epoll_event, read_pipe,
                                   select_nothing, wait_for_child};
    size_t count = sizeof(works) / sizeof(*works);
    run_all(works, count, count, release_all);
}

SEPARATE static void write_through(void)
{
    int file = open("waits.data", O_WRONLY | O_CREAT | O_DSYNC, 0600);
    static const char block[4096];
    while (now() < end)
        check(pwrite(file, block, sizeof(block), 0));
}

static void queue(void)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    check(sched_setaffinity(0, sizeof(one), &one));
    run_all((void (*const[])(void)){spin}, 1, 2, NULL);
}

SEPARATE static void start_children(void)
{
    puts("hectic");
    fflush(stdout);
    getchar();
    for (int i = 0; i < 10; i++) {
        if (!fork())
            check(execl("/proc/self/exe", "waits", "idle", "0.01", NULL));
        wait(NULL);
    }
    end = 0;
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    const char *mode = words[1];
    seconds = strtod(words[2], NULL);
    size_t threads = count > 3 ? strtoul(words[3], NULL, 10) : 1;
    end = now() + seconds;
    check(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    if (strcmp(mode, "split") == 0)
        split();
    else if (strcmp(mode, "mixed") == 0)
        run_all((void (*const[])(void)){spin, doze, sleep_once, ping, pong}, 5, 5, NULL);
    else if (strcmp(mode, "reasons") == 0)
        reasons();
    else if (strcmp(mode, "crowd") == 0)
        run_all((void (*const[])(void)){doze}, 1, threads, NULL);
    else if (strcmp(mode, "idle") == 0)
        run_all((void (*const[])(void)){sleep_once}, 1, threads, NULL);
    else if (strcmp(mode, "hectic") == 0)
        run_all((void (*const[])(void)){ping, pong}, 2, 2, start_children);
    else if (strcmp(mode, "disk") == 0)
        write_through();
    else if (strcmp(mode, "queue") == 0)
        queue();
    else
        return 2;
    return 0;
}

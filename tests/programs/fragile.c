/*
 * Does things that a careless tracer would spoil, and exits with 1 at the first sign of that.
 *
 *     fragile CASE SECONDS [ARGUMENT]
 *
 * SECONDS are of CPU time. With 0, it goes on until its standard input is closed.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define NAMED __attribute__((noinline, noclone))
#define CHECK(condition) check(condition, #condition, __LINE__)

enum {
    BLOCK = 1 << 20,
};

static double seconds;
static char **rest;
static char block[BLOCK], received[BLOCK];

static void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "fragile.c:%d: not %s (%s)\n", line, text, strerror(errno));
    _exit(1);
}

static double used(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static bool goes_on(void)
{
    struct pollfd input = {STDIN_FILENO, POLLIN};
    return seconds ? used(CLOCK_PROCESS_CPUTIME_ID) < seconds : poll(&input, 1, 0) <= 0;
}

static inline __attribute__((always_inline)) void spin(long rounds)
{
    for (uint64_t value = 3; rounds--; value = value * value + 1)
        __asm__ volatile("" : "+r"(value));
}

static void reap(pid_t child)
{
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* Those that the kernel fails with EINTR after a stop, and some that it restarts. */
static void *wait_briefly(void *semaphore)
{
    const struct timespec brief = {0, 20000};
    const struct timeval tick = {0, 1};
    int poll_set = epoll_create1(0);
    int ends[2];
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    CHECK(bind(listener, &(struct sockaddr){AF_UNIX}, sizeof(sa_family_t)) == 0);
    CHECK(listen(listener, 1) == 0);
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof(tick));
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &tick, sizeof(tick));
    setsockopt(listener, SOL_SOCKET, SO_RCVTIMEO, &tick, sizeof(tick));
    while (send(ends[0], block, 4096, MSG_DONTWAIT) > 0)
        continue;
    aio_context_t context = 0;
    bool has_aio = syscall(SYS_io_setup, 1, &context) == 0;
    sigset_t never;
    sigemptyset(&never);
    sigaddset(&never, SIGUSR2);
    for (unsigned round = 0; goes_on(); round++) {
        struct epoll_event event;
        struct io_event done;
        spin(round * 7919 % 20000);
        switch (round % 11) {
        case 0:
            CHECK(epoll_wait(poll_set, &event, 1, 1) == 0);
            break;
        case 1:
            CHECK(epoll_pwait2(poll_set, &event, 1, &brief, &never) == 0);
            break;
        case 2:
            CHECK(sigtimedwait(&never, NULL, &brief) < 0 && errno == EAGAIN);
            break;
        case 3:
            CHECK(semtimedop(*(int *)semaphore, &(struct sembuf){0, -1}, 1, &brief) < 0 &&
                  errno == EAGAIN);
            break;
        case 4:
            CHECK(recv(ends[0], &event, 1, 0) < 0 && errno == EAGAIN);
            break;
        case 5:
            CHECK(send(ends[0], block, 4096, 0) < 0 && errno == EAGAIN);
            break;
        case 6:
            CHECK(accept(listener, NULL, NULL) < 0 && errno == EAGAIN);
            break;
        case 7:
            CHECK(nanosleep(&brief, NULL) == 0);
            break;
        case 8:
            CHECK(ppoll(NULL, 0, &brief, NULL) == 0);
            break;
        case 9:
            CHECK(pselect(0, NULL, NULL, NULL, &brief, NULL) == 0);
            break;
        default:
            CHECK(!has_aio || syscall(SYS_io_getevents, context, 1, 1, &done, &brief) == 0);
        }
    }
    return NULL;
}

/* With semop, which has no time-out, two threads hand a token to and fro. */
static void *return_token(void *semaphores)
{
    struct sembuf take = {1, -1}, give = {2, 1};
    while (semop(*(int *)semaphores, &take, 1) == 0 && semop(*(int *)semaphores, &give, 1) == 0)
        spin(5000);
    CHECK(errno != EINTR);
    return NULL;
}

static void waits(void)
{
    static int semaphores;
    semaphores = semget(IPC_PRIVATE, 3, 0600);
    CHECK(semaphores >= 0);
    pthread_t threads[32], returner;
    for (int i = 0; i < 32; i++)
        pthread_create(&threads[i], NULL, wait_briefly, &semaphores);
    pthread_create(&returner, NULL, return_token, &semaphores);
    while (goes_on()) {
        CHECK(semop(semaphores, &(struct sembuf){1, 1}, 1) == 0);
        CHECK(semop(semaphores, &(struct sembuf){2, -1}, 1) == 0);
        usleep(100);
    }
    for (int i = 0; i < 32; i++)
        pthread_join(threads[i], NULL);
    semctl(semaphores, 0, IPC_RMID);
    pthread_join(returner, NULL);
}

static void split(char *bytes, struct iovec pieces[4])
{
    pieces[0] = (struct iovec){bytes, 1000};
    pieces[1] = (struct iovec){bytes + 1000, BLOCK / 2 - 1000};
    pieces[2] = (struct iovec){NULL, 0};
    pieces[3] = (struct iovec){bytes + BLOCK / 2, BLOCK / 2};
}

static void connect_on_loopback(int ends[2])
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0);
    CHECK(getsockname(listener, (void *)&address, &size) == 0);
    ends[1] = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(connect(ends[1], (void *)&address, size) == 0);
    ends[0] = accept(listener, NULL, NULL);
}

/* Every byte must come once, and in its place. */
static void receive_blocks(int piped, int local, int tcp)
{
    struct iovec pieces[4];
    split(received, pieces);
    for (unsigned round = 0;; round++) {
        memset(received, 0, BLOCK);
        ssize_t size = 0;
        for (ssize_t more = 1; round % 6 < 2 && more && size < BLOCK; size += more)
            CHECK((more = read(piped, received + size, (size_t)(BLOCK - size))) >= 0);
        struct msghdr message = {.msg_iov = pieces, .msg_iovlen = 4};
        int from = round % 6 < 4 ? local : tcp;
        if (round % 6 >= 2)
            size = round % 2 ? recv(from, received, BLOCK, MSG_WAITALL)
                             : recvmsg(from, &message, MSG_WAITALL);
        if (!size && round % 6 == 0)
            _exit(0);
        CHECK(size == BLOCK && memcmp(received, block, BLOCK) == 0);
    }
}

static void transfers(void)
{
    for (size_t i = 0; i < BLOCK; i++)
        block[i] = (char)(i % 251 + i / 65536);
    int piped[2], local[2], tcp[2];
    CHECK(pipe(piped) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, local) == 0);
    connect_on_loopback(tcp);
    pid_t child = fork();
    if (!child) {
        close(piped[1]);
        close(local[1]);
        close(tcp[1]);
        receive_blocks(piped[0], local[0], tcp[0]);
    }
    close(piped[0]);
    close(local[0]);
    close(tcp[0]);
    int file = memfd_create("block", 0), copy = memfd_create("copy", 0);
    int zeros = open("/dev/zero", O_RDONLY), noise = open("/dev/urandom", O_RDONLY);
    CHECK(write(file, block, BLOCK) == BLOCK);
    struct iovec pieces[4], room[4];
    split(block, pieces);
    split(received, room);
    while (goes_on()) {
        CHECK(write(piped[1], block, BLOCK) == BLOCK);
        CHECK(writev(piped[1], pieces, 4) == BLOCK);
        CHECK(send(local[1], block, BLOCK, 0) == BLOCK);
        CHECK(sendmsg(local[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 4}, 0) == BLOCK);
        CHECK(write(tcp[1], block, BLOCK) == BLOCK);
        off_t from = 0, to = 0;
        CHECK(sendfile(tcp[1], file, &from, BLOCK) == BLOCK && from == BLOCK);
        from = 0;
        CHECK(copy_file_range(file, &from, copy, &to, BLOCK, 0) == BLOCK);
        memset(received, 1, BLOCK);
        CHECK(readv(zeros, room, 4) == BLOCK && !memchr(received, 1, BLOCK));
        CHECK(read(noise, received, BLOCK / 16) == BLOCK / 16);
        CHECK(getrandom(received, BLOCK / 16, 0) == BLOCK / 16);
    }
    close(piped[1]);
    reap(child);
}

/* Calls that are short by their nature must stay so, or they would never return. */
static void short_by_nature(void)
{
    int stream[2], packets[2], piped[2];
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, stream) == 0 && pipe(piped) == 0);
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, packets) == 0);
    CHECK(fcntl(piped[1], F_SETFL, O_NONBLOCK) == 0);
    alarm(60);
    while (goes_on()) {
        CHECK(write(packets[1], block, 9000) == 9000);
        CHECK(recv(packets[0], received, BLOCK, MSG_WAITALL) == 9000);
        ssize_t size = write(piped[1], block, BLOCK);
        CHECK(size > 0 && size < BLOCK && read(piped[0], received, BLOCK) == size);
        size = send(stream[1], block, BLOCK, MSG_DONTWAIT);
        CHECK(size > 0 && size < BLOCK && recv(stream[0], received, BLOCK, 0) == size);
    }
}

static volatile struct {
    int next, traps, faults;
    long progress;
    bool is_over;
} * shared;
static char *guarded;

static void on_queued(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(number == SIGRTMIN && info->si_code == SI_QUEUE && info->si_pid == getppid());
    CHECK(info->si_value.sival_int == shared->next++);
}

static void on_own(int number, siginfo_t *info, void *context)
{
    (void)context;
    if (number == SIGTRAP) {
        CHECK(info->si_code == SI_TKILL && info->si_pid == getpid());
        shared->traps++;
        return;
    }
    CHECK(info->si_code == SEGV_ACCERR && info->si_addr == guarded + 7);
    mprotect(guarded, 1, PROT_READ | PROT_WRITE);
    shared->faults++;
}

static void take_signals(void)
{
    guarded = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int round = 1; !shared->is_over; round++) {
        raise(SIGTRAP);
        *(volatile char *)(guarded + 7) = 1;
        mprotect(guarded, 1, PROT_NONE);
        CHECK(shared->traps == round && shared->faults == round);
        spin(3000);
        shared->progress++;
    }
    _exit(0);
}

static void signals(void)
{
    shared = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = on_queued, .sa_flags = SA_SIGINFO}, 0);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_own, .sa_flags = SA_SIGINFO}, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_own, .sa_flags = SA_SIGINFO}, 0);
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        take_signals();
    }
    clockid_t its_clock;
    clock_getcpuclockid(child, &its_clock);
    int sent = 0, stops = 0, status;
    while (seconds ? used(its_clock) < seconds : goes_on()) {
        for (int i = 0; i < 40; i++, usleep(i % 4 ? 0 : 50)) {
            if (sent - shared->next < 100)
                CHECK(sigqueue(child, SIGRTMIN, (union sigval){sent++}) == 0);
        }
        kill(child, SIGSTOP);
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status) &&
              WSTOPSIG(status) == SIGSTOP);
        long progress = shared->progress;
        usleep(300);
        CHECK(shared->progress == progress);
        kill(child, SIGCONT);
        CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
        stops++;
    }
    shared->is_over = true;
    reap(child);
    CHECK(shared->next == sent);
    printf("%d queued, %d trapped, %d stops\n", sent, shared->traps, stops);
}

static volatile int alarms;

static void on_alarm(int number)
{
    (void)number;
    alarms++;
}

/* A signal that has a handler must still cut a call short, and one that is ignored must not. */
static void interruptions(void)
{
    int poll_set = epoll_create1(0), piped[2];
    sigset_t alarm_only, none;
    sigemptyset(&none);
    sigemptyset(&alarm_only);
    sigaddset(&alarm_only, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    CHECK(pipe(piped) == 0);
    timer_t ignored;
    timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_signo = SIGWINCH}, &ignored);
    timer_settime(ignored, 0, &(struct itimerspec){{0, 170000}, {0, 170000}}, NULL);
    while (goes_on()) {
        struct epoll_event event;
        sigprocmask(SIG_BLOCK, &alarm_only, NULL);
        int before = alarms;
        ualarm(1 + (unsigned)before % 40, 0);
        spin(5000);
        CHECK(epoll_pwait(poll_set, &event, 1, 30000, &none) < 0 && errno == EINTR);
        CHECK(alarms == before + 1);
        sigprocmask(SIG_UNBLOCK, &alarm_only, NULL);
        ualarm(200, 200);
        ssize_t size = write(piped[1], block, BLOCK);
        CHECK(alarms > before + 1);
        ualarm(0, 0);
        CHECK(size > 0 && size < BLOCK && read(piped[0], received, BLOCK) == size);
    }
}

static void *spin_for_ever(void *unused)
{
    for (;;)
        spin(1000);
    return unused;
}

static void *exec_again(void *count)
{
    spin(300000);
    char *less;
    CHECK(asprintf(&less, "%ld", strtol(count, NULL, 10) - 1) > 0);
    execl(rest[-3], rest[-3], "execs", "0", less, NULL);
    _exit(1);
}

/* One thread execs while the others are being sampled. */
static void execs(void)
{
    if (strcmp(rest[0], "0") == 0)
        _exit(42);
    pthread_t thread;
    pthread_create(&thread, NULL, spin_for_ever, NULL);
    pthread_create(&thread, NULL, exec_again, rest[0]);
    spin_for_ever(NULL);
}

static void privileged(void)
{
    CHECK(geteuid() != getuid() && strcmp(rest[0], "a b") == 0 && !rest[1] && getenv("PATH"));
}

static void spawn_privileged(void)
{
    for (long i = strtol(rest[1], NULL, 10); i--;) {
        pid_t child = fork();
        if (!child) {
            spin(i % 50 * 4000);
            execl(rest[0], rest[0], "privileged", "0", "a b", NULL);
            _exit(1);
        }
        reap(child);
    }
}

static NAMED void short_burst(void)
{
    spin(200000);
}

static NAMED void long_burst(void)
{
    spin(2000000);
}

static NAMED void in_kernel(int zeros)
{
    static char large[32 << 20];
    CHECK(read(zeros, large, sizeof(large)) == sizeof(large));
}

/* Prints the CPU time that each part took. */
static void bursts(void)
{
    int zeros = open("/dev/zero", O_RDONLY);
    double times[3] = {0};
    for (unsigned round = 0; goes_on(); round++) {
        int part = round % 40 == 39 ? 2 : round % 5 == 0;
        double start = used(CLOCK_THREAD_CPUTIME_ID);
        part == 2 ? in_kernel(zeros) : part ? long_burst() : short_burst();
        times[part] += used(CLOCK_THREAD_CPUTIME_ID) - start;
        usleep(300 + round * 7919 % 400);
    }
    printf("%f %f %f\n", times[0], times[1], times[2]);
}

static void *work_briefly(void *unused)
{
    spin(100000);
    return unused;
}

/* Threads and processes that mostly begin and end between two ticks. */
static void mayflies(void)
{
    struct rusage children = {0};
    while (used(CLOCK_PROCESS_CPUTIME_ID) + (double)children.ru_utime.tv_sec +
               (double)children.ru_utime.tv_usec / 1e6 <
           seconds) {
        pthread_t thread;
        pthread_create(&thread, NULL, work_briefly, NULL);
        pthread_join(thread, NULL);
        pid_t child = fork();
        if (!child)
            _exit(work_briefly(NULL) != NULL);
        reap(child);
        getrusage(RUSAGE_CHILDREN, &children);
    }
}

static sem_t turns[400], finished;

static void *take_turns(void *turn)
{
    while (sem_wait(turn) == 0) {
        for (double start = used(CLOCK_THREAD_CPUTIME_ID);
             used(CLOCK_THREAD_CPUTIME_ID) < start + 0.05;)
            long_burst();
        sem_post(&finished);
    }
    return NULL;
}

/* Many threads sleep, and now one and now another has some work. */
static void pool(void)
{
    sem_init(&finished, 0, 0);
    for (int i = 0; i < 400; i++) {
        pthread_t thread;
        sem_init(&turns[i], 0, 0);
        pthread_create(&thread, NULL, take_turns, &turns[i]);
    }
    usleep(500000);
    for (int i = 0; goes_on(); i += 151) {
        sem_post(&turns[i % 400]);
        sem_wait(&finished);
    }
}

static void secretive(void)
{
    prctl(PR_SET_DUMPABLE, 0);
    puts("ready");
    fflush(stdout);
    while (goes_on())
        spin(100000);
}

/* Runs a command that may not use ptrace: `refuse COMMAND...` or `kill COMMAND...`. */
static void confined(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K,
                 *rest[0] == 'k' ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    execvp(rest[1], rest + 1);
    _exit(1);
}

int main(int argc, char **argv)
{
#define CASE(name)  \
    {               \
#name, name \
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        CASE(waits), CASE(transfers),  CASE(short_by_nature),  CASE(signals), CASE(interruptions),
        CASE(execs), CASE(privileged), CASE(spawn_privileged), CASE(bursts),  CASE(mayflies),
        CASE(pool),  CASE(secretive),  CASE(confined)};
    for (size_t i = 0; argc > 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            seconds = strtod(argv[2], NULL);
            rest = argv + 3;
            cases[i].run();
            return 0;
        }
    }
    return 2;
}

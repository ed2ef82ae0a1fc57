/*
 * Gets its threads stuck in known places, prints a line once they are, and stays so.
 *
 *     stuck SHAPE
 */
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SEPARATE __attribute__((noinline, noipa))
/* Keeps the call before it from becoming a jump, and `pointer`'s memory from being dropped. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_hold_one;
static atomic_int started;

static void start(const char *name, void *(*run)(void *), long argument)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)argument); /* NOLINT(*-no-int-to-ptr) */
    pthread_setname_np(thread, name);
}

static void announce(int threads)
{
    while (started < threads)
        usleep(1000);
    puts("stuck");
    fflush(stdout);
}

SEPARATE static void rest(void)
{
    started++;
    pause();
    KEEP(0);
}

SEPARATE static void *cross(void *first)
{
    pthread_mutex_lock(&locks[first != NULL]);
    pthread_barrier_wait(&both_hold_one);
    started++;
    pthread_mutex_lock(&locks[first == NULL]); /* the deadlock */
    return NULL;
}

SEPARATE static void *spin(void *unused)
{
    for (started++;;)
        KEEP(unused);
    return NULL;
}

SEPARATE static void on_signal(int number)
{
    rest();
    KEEP(number);
}

SEPARATE static void *be_signalled(void *unused)
{
    static char stack[1 << 16];
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_ONSTACK}, NULL);
    raise(SIGUSR1);
    return unused;
}

/* A parent waits uninterruptibly for the child of a vfork. */
SEPARATE static void *lend_memory(void *unused)
{
    if (vfork() == 0) {                   /* NOLINT(*.vfork,*.Vfork): that wait is the point */
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* NOLINT(*.Vfork) */
        rest();
        _exit(0);
    }
    return unused;
}

static void mixed(void)
{
    pthread_barrier_init(&both_hold_one, NULL, 2);
    start("left", cross, 0);
    start("right", cross, 1);
    start("spinner", spin, 0);
    start("signalled", be_signalled, 0);
    start("\033[2J\n\"", spin, 0);
    start("lender", lend_memory, 0);
    announce(6);
}

SEPARATE static void *nest(void *depth)
{
    char locals[200];
    if (depth)
        nest((char *)depth - 1);
    else
        rest();
    KEEP(locals);
    return NULL;
}

/* Thread N is called N, and is N + 1 calls deep. */
static void many(void)
{
    for (long i = 0; i < 200; i++) {
        char name[16];
        snprintf(name, sizeof(name), "%ld", i);
        start(name, nest, i);
    }
    announce(200);
}

static void too_deep(void)
{
    start("deep", nest, 10000);
    announce(1);
}

/*
 * It changes between two stacks of one shape, which take long to copy. The inner end of one and the
 * outer end of the other would make a stack that is whole, and wrong.
 */
SEPARATE static void tick_inner(void)
{
    usleep(20);
    KEEP(1);
}

SEPARATE static void tock_inner(void)
{
    usleep(20);
    KEEP(2);
}

SEPARATE static void far_below(void (*inner)(void))
{
    char locals[700 << 10];
    inner();
    KEEP(locals);
}

SEPARATE static void tick(void)
{
    far_below(tick_inner);
    KEEP(1);
}

SEPARATE static void tock(void)
{
    far_below(tock_inner);
    KEEP(2);
}

SEPARATE static void *fidget(void *unused)
{
    for (started++;; tock())
        tick();
    return unused;
}

static void restless(void)
{
    for (int i = 0; i < 8; i++)
        start("fidget", fidget, 0);
    announce(8);
}

/* Even a stop that is undone at once makes this call fail. */
SEPARATE static void polling(void)
{
    int poll = epoll_create1(0);
    struct epoll_event event = {EPOLLIN};
    epoll_ctl(poll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    announce(0);
    exit(epoll_wait(poll, &event, 1, -1) < 0 ? errno : 0);
}

static void orphan(void)
{
    start("survivor", nest, 0);
    announce(1);
    pthread_exit(NULL);
}

static void *be_brief(void *unused)
{
    usleep(200);
    return unused;
}

static void churn(void)
{
    announce(0);
    for (;;) {
        pthread_t threads[16];
        for (int i = 0; i < 16; i++)
            pthread_create(&threads[i], NULL, be_brief, NULL);
        for (int i = 0; i < 16; i++)
            pthread_join(threads[i], NULL);
    }
}

static void zombie(void)
{
    pid_t child = fork();
    if (!child)
        _exit(0);
    waitid(P_PID, (id_t)child, &(siginfo_t){0}, WEXITED | WNOWAIT);
    announce(0);
}

/* Others of its user may read the parent, but not the child. */
static void secretive(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    if (fork() == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        prctl(PR_SET_DUMPABLE, 0);
        announce(0);
    }
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } shapes[] = {
        {"mixed", mixed},       {"many", many},       {"too-deep", too_deep},
        {"restless", restless}, {"polling", polling}, {"orphan", orphan},
        {"churn", churn},       {"zombie", zombie},   {"secretive", secretive},
    };
    for (size_t i = 0; argc == 2 && i < sizeof(shapes) / sizeof(shapes[0]); i++) {
        if (strcmp(argv[1], shapes[i].name) == 0) {
            shapes[i].run();
            rest();
        }
    }
    return 2;
}

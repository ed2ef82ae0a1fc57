/*
 * Does rarer things that a stop can spoil, and exits with 1 at the first sign of that.
 *
 *     awkward CASE ROUNDS
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/io_uring.h>
#include <linux/seccomp.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition) check(condition, #condition, __LINE__)

static char block[32 << 20];

static void check(bool holds, const char *text, int line)
{
    if (holds)
        return;
    fprintf(stderr, "awkward.c:%d: not %s (%s)\n", line, text, strerror(errno));
    _exit(1);
}

/* The kernel's own threads do these reads, and a stop would end one early. */
static void ring(int rounds)
{
    struct io_uring_params setup = {0};
    int file = (int)syscall(SYS_io_uring_setup, 1, &setup);
    if (file < 0)
        _exit(77);
    char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQ_RING);
    struct io_uring_sqe *request =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, IORING_OFF_SQES);
    struct io_uring_cqe *answers = (void *)(queues + setup.cq_off.cqes);
    int zeros = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < rounds; round++) {
        *request = (struct io_uring_sqe){IORING_OP_READ, IOSQE_ASYNC, .fd = zeros,
                                         .addr = (size_t)block, .len = sizeof(block)};
        ++*(unsigned *)(queues + setup.sq_off.tail);
        CHECK(syscall(SYS_io_uring_enter, file, 1, 0, 0, NULL, 0) == 1);
        CHECK(syscall(SYS_io_uring_enter, file, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 0);
        /* Linux 6.1 may give up starting a worker while this thread is being stopped. */
        int result = answers[round % setup.cq_entries].res;
        CHECK(result == sizeof(block) || result == -ECANCELED);
        ++*(unsigned *)(queues + setup.cq_off.head);
    }
}

/* A filter that lists the calls which a program makes will not have restart_syscall among them. */
static void sandboxed(int rounds)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}) == 0);
    struct pollfd silent[500];
    int ends[2];
    CHECK(pipe(ends) == 0);
    for (int i = 0; i < 500; i++)
        silent[i] = (struct pollfd){ends[0], POLLIN};
    for (int round = 0; round < rounds; round++) {
        for (int i = 0; i < 50; i++)
            CHECK(poll(silent, 500, 0) == 0);
        CHECK(usleep(1) == 0);
    }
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
    close(listener);
}

static void *hang_up(void *end)
{
    CHECK(poll(&(struct pollfd){*(int *)end, POLLIN}, 1, -1) == 1);
    usleep(1500);
    close(*(int *)end);
    return NULL;
}

/* The peer leaves in the middle of a write. That is no SIGPIPE, and a reset is still reported. */
static void deserted(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        int ends[2];
        bool is_tcp = round % 2;
        if (is_tcp)
            connect_on_loopback(ends);
        else
            CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
        pthread_t peer;
        pthread_create(&peer, NULL, hang_up, &ends[0]);
        ssize_t size = write(ends[1], block, sizeof(block));
        if (is_tcp && size > 0)
            size = write(ends[1], block, sizeof(block));
        CHECK(is_tcp ? size < 0 && errno == ECONNRESET : size > 0);
        pthread_join(peer, NULL);
        close(ends[1]);
    }
}

/* Linux 6.1 gives all of this back at any stop, so to begin again after each would never end. */
static void allocates(int rounds)
{
    for (int round = 0; round < rounds; round++) {
        int file = memfd_create("large", 0);
        CHECK(fallocate(file, 0, 0, sizeof(block)) == 0);
        CHECK(lseek(file, 0, SEEK_END) == sizeof(block));
        close(file);
    }
}

static void *work_once(void *unused)
{
    usleep(100000);
    struct timespec used = {0};
    while (used.tv_nsec < 300000)
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    usleep(200000);
    return unused;
}

/* Each thread runs for less than a period, and then sleeps. Prints the CPU time of them all. */
static void crowd(int rounds)
{
    pthread_t *threads = (pthread_t *)block;
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 256 << 10);
    for (int i = 0; i < rounds; i++)
        CHECK(pthread_create(&threads[i], &small, work_once, NULL) == 0);
    for (int i = 0; i < rounds; i++)
        pthread_join(threads[i], NULL);
    printf("%f\n", (double)clock() / CLOCKS_PER_SEC);
}

enum {
    BATCH = 64,
};

static void *send_for_ever(void *end)
{
    while (write(*(int *)end, block, 20000) > 0)
        continue;
    return NULL;
}

/* The kernel keeps what cut this call short, and would fail the next with it. */
static void batches(int rounds)
{
    static int ends[2];
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
    pthread_t sender;
    pthread_create(&sender, NULL, send_for_ever, &ends[1]);
    struct iovec room = {block + 20000, 20000};
    struct mmsghdr messages[BATCH];
    for (int i = 0; i < BATCH; i++)
        messages[i] = (struct mmsghdr){{.msg_iov = &room, .msg_iovlen = 1}};
    for (int round = 0; round < rounds; round++) {
        CHECK(recvmmsg(ends[0], messages, BATCH, 0, &(struct timespec){600}) == BATCH);
        CHECK(recvmmsg(ends[0], messages, BATCH, 0, NULL) == BATCH);
        CHECK(recvmmsg(ends[0], messages, BATCH, 0, &(struct timespec){0}) == 1);
    }
}

static volatile int gate, verdict;

static int attach_to_parent(void *unused)
{
    while (!gate)
        sched_yield();
    nanosleep(&(struct timespec){0, 1000000}, NULL);
    verdict = ptrace(PTRACE_SEIZE, getppid(), NULL, NULL) == 0 ? 1 : -1;
    return unused != NULL;
}

/* As LeakSanitizer does: the parent stays busy until a helper has attached to it. */
static void traces_itself(int rounds)
{
    usleep((unsigned)rounds % 7 * 100);
    pid_t helper = clone(attach_to_parent, block + sizeof(block), CLONE_VM, NULL);
    CHECK(helper > 0);
    prctl(PR_SET_PTRACER, helper);
    for (gate = 1; !verdict;)
        sched_yield();
    CHECK(waitpid(helper, NULL, __WALL) == helper && verdict == 1);
}

static void crashes(int rounds)
{
    memset(block, rounds, sizeof(block));
    __asm__ volatile("" : : "r"(block) : "memory");
    abort();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(int);
    } cases[] = {{"ring", ring},         {"sandboxed", sandboxed},
                 {"deserted", deserted}, {"allocates", allocates},
                 {"crowd", crowd},       {"traces_itself", traces_itself},
                 {"batches", batches},   {"crashes", crashes}};
    for (size_t i = 0; argc == 3 && i < sizeof(cases) / sizeof(cases[0]); i++) {
        if (strcmp(argv[1], cases[i].name) == 0) {
            cases[i].run((int)strtol(argv[2], NULL, 10));
            return 0;
        }
    }
    return 2;
}

#include "capture/ptrace/tracer.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/file.h"
#include "capture/procfs.h"
#include "capture/ptrace/access.h"
#include "capture/ptrace/ticker.h"

/* The one that tracer_fork_command started, until it is asked for. */
static struct tracer_process waiting;

static void close_between(int first, int last)
{
    if (first > last || syscall(SYS_close_range, first, last, 0) == 0)
        return;
    for (int fd = first; fd <= MIN(last, getdtablesize()); fd++)
        close(fd);
}

static int compare_descriptors(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

/* We may outlive Smolder, and must not keep its pipes or ports open. */
static void close_all_but(int *kept, size_t count)
{
    qsort(kept, count, sizeof(*kept), compare_descriptors);
    int next = 0;
    for (size_t i = 0; i < count; i++) {
        close_between(next, kept[i] - 1);
        next = kept[i] + 1;
    }
    close_between(next, INT32_MAX);
}

/* A stopped target waits for us, so we ask to be run as soon as we wake. */
static void ask_for_haste(void)
{
    /* The kernel's struct sched_attr. Since Linux 6.12, anyone may ask for a short time slice. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t niceness;
        uint32_t priority;
        uint64_t slice, deadline, period;
    } wish = {sizeof(wish), .niceness = getpriority(PRIO_PROCESS, 0), .slice = 300000};
    syscall(SYS_sched_setattr, 0, &wish, 0);
    setpriority(PRIO_PROCESS, 0, wish.niceness - 10);
    prctl(PR_SET_TIMERSLACK, 1000);
}

static _Noreturn void become_tracer(struct channel channel, int proc, pid_t smolder, pid_t command)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    setsid();
    /* Not a name that `pkill smolder` finds: we end by ourselves, and in good order. */
    prctl(PR_SET_NAME, "tracer");
    close_all_but((int[]){channel.socket, channel.wake, proc}, 3);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
        files.rlim_cur = files.rlim_max;
        setrlimit(RLIMIT_NOFILE, &files);
    }
    /* Our memory holds other programs' stacks. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    ask_for_haste();
    error_destroy(capabilities_drop());
    ticker_run(&channel, proc, (uint32_t)smolder, (uint32_t)command);
    _exit(0);
}

/* Returns as fork does. The child has its own end of the channel in `tracer`. */
static struct error *fork_with_channel(struct tracer_process *tracer)
{
    int theirs;
    TRY(channel_create(&tracer->channel, &theirs));
    tracer->pid = fork();
    struct error *error =
        tracer->pid < 0 ? error_from_errno(errno, "cannot start the tracer") : NULL;
    close(tracer->pid ? theirs : tracer->channel.socket);
    if (!tracer->pid)
        tracer->channel.socket = theirs;
    if (error)
        channel_close(&tracer->channel);
    return error;
}

struct error *tracer_start(int proc, struct tracer_process *tracer)
{
    if (waiting.pid) {
        *tracer = waiting;
        waiting.pid = 0;
        return NULL;
    }
    pid_t smolder = getpid();
    *tracer = (struct tracer_process){0};
    TRY(fork_with_channel(tracer));
    if (!tracer->pid)
        become_tracer(tracer->channel, proc, smolder, 0);
    return NULL;
}

/* Returns only in the command. */
static void fork_beneath_tracer(struct channel *channel, int proc, pid_t smolder)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = fork();
    if (!command) {
        channel_close(channel);
        return;
    }
    pid_t told = command < 0 ? -errno : command;
    send(channel->socket, &told, sizeof(told), MSG_NOSIGNAL);
    if (command < 0)
        _exit(0);
    become_tracer(*channel, proc, smolder, command);
}

pid_t tracer_fork_command(void)
{
    CLEANUP(closep) int proc = -1;
    CLEANUP(error_destroyp) struct error *error = procfs_open(&proc);
    uint64_t for_bpf = CAPABILITY(CAP_BPF) | CAPABILITY(CAP_SYS_ADMIN);
    if (error || !access_is_for_descendants(proc) || capabilities_effective() & for_bpf)
        return fork();
    pid_t smolder = getpid();
    struct tracer_process tracer = {.has_command = true};
    error = fork_with_channel(&tracer);
    if (error)
        return fork();
    if (!tracer.pid) {
        fork_beneath_tracer(&tracer.channel, proc, smolder);
        return 0;
    }
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t command = -ECHILD;
    while (recv(tracer.channel.socket, &command, sizeof(command), 0) < 0 && errno == EINTR)
        continue;
    if (command > 0) {
        waiting = tracer;
        return command;
    }
    channel_close(&tracer.channel);
    errno = -command;
    return -1;
}

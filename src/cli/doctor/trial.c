#include "cli/doctor/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/ptrace/tracer.h"
#include "recorder/dump.h"

#define POLL_INTERVAL (15 * MILLISECOND)
/* A sampler that has taken nothing after this many of the child's periods does not work. */
#define PATIENCE_PERIODS 500

enum {
    ENOUGH_SAMPLES = 10,
    TIME_LIMIT_SECONDS = 60,
};

void trial_deinit(struct trial *trial)
{
    strbuf_deinit(&trial->messages);
}

struct held_messages held_messages_begin(void)
{
    struct held_messages held = {memfd_create("messages", MFD_CLOEXEC),
                                 fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)};
    if (held.file >= 0 && held.original >= 0)
        dup2(held.file, STDERR_FILENO);
    return held;
}

void held_messages_end(struct held_messages *held, struct strbuf *lines)
{
    static const char prefix[] = "smolder: ";
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (held->original >= 0)
        dup2(held->original, STDERR_FILENO);
    if (held->file >= 0 && lseek(held->file, 0, SEEK_SET) == 0)
        error_destroy(fd_read_all(held->file, MiB(1), &text));
    closep(&held->original);
    closep(&held->file);
    for (struct span line, rest = strbuf_span(&text); span_split(&rest, '\n', &line);) {
        size_t skipped = span_starts_with(line, prefix) ? strlen(prefix) : 0;
        strbuf_add(lines, line.data + skipped, line.length - skipped);
        strbuf_add_char(lines, '\n');
    }
}

static void die_with(pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
}

/* It spins for as long as the other end of `lifeline` is open. */
struct busy_child {
    pid_t pid;
    int lifeline;
};

/* Like any command of the user's: without our capabilities, and so free to be traced. */
static _Noreturn void keep_busy(int lifeline)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    if (syscall(SYS_capset, &header, none) == 0)
        prctl(PR_SET_DUMPABLE, 1);
    char byte = 0;
    send(lifeline, &byte, 1, MSG_NOSIGNAL);
    /* Faults and unmapping keep it in the kernel, whose frames we want to see. */
    while (recv(lifeline, &byte, 1, MSG_DONTWAIT) < 0 && errno == EAGAIN) {
        volatile char *page =
            mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (page == MAP_FAILED)
            continue;
        *page = 1;
        munmap((void *)page, 1);
    }
    _exit(0);
}

static void end_child(struct busy_child *child)
{
    closep(&child->lifeline);
    /* Under Yama it is the tracer's child, and ours only once the tracer has ended. */
    for (pid_t ended = 0; child->pid > 0 && ended >= 0 && ended != child->pid;)
        ended = wait(NULL);
}

static struct error *start_child(struct busy_child *child)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot start a process");
    *child = (struct busy_child){tracer_fork_command(), ends[0]};
    int failure = errno;
    close(ends[child->pid != 0]);
    if (child->pid == 0)
        keep_busy(ends[1]);
    if (child->pid < 0)
        return error_from_errno(failure, "cannot start a process");
    char ready;
    recv(child->lifeline, &ready, 1, 0);
    return NULL;
}

static void count_frames(const struct profile *profile, struct trial_result *result)
{
    CLEANUP(vector_deinit) u32_vector frames = {0};
    vector_for_each(sample, &profile->samples) {
        profile_stack_frames(profile, sample->stack, &frames);
        vector_for_each(id, &frames) {
            const struct frame *frame = profile_frame(profile, *id);
            bool is_named = profile_text(profile, frame->name)[0] != '[';
            result->kernel_frames += frame->kind == FRAME_KERNEL;
            result->named_kernel_frames += frame->kind == FRAME_KERNEL && is_named;
            result->runtime_frames += frame->kind > FRAME_MARKER && is_named;
        }
    }
}

static void count_stacks(struct recorder_counts counts, struct trial_result *result)
{
    result->stacks = counts.samples - counts.lost;
    result->truncated = counts.truncated;
}

static struct error *sample_child(const struct recorder_options *options,
                                  struct trial_result *result)
{
    CLEANUP(end_child) struct busy_child child = {.lifeline = -1};
    TRY(start_child(&child));
    clockid_t clock;
    if (clock_getcpuclockid(child.pid, &clock) != 0)
        return error_create(ERROR_SYSTEM, "the test process has ended");
    CLEANUP(recorder_destroyp) struct recorder *recorder = NULL;
    TRY(recorder_create(options, &recorder));
    TRY(recorder_add(recorder, (uint32_t)child.pid));
    recorder_start(recorder);
    /* By its CPU time, so that a busy machine is not taken for a broken sampler. */
    int64_t period = SECOND / options->frequency;
    int64_t end = clock_read(clock) + MIN(PATIENCE_PERIODS * period, 3 * SECOND);
    while (result->stacks < ENOUGH_SAMPLES && clock_read(clock) < end) {
        nanosleep(&(struct timespec){0, POLL_INTERVAL}, NULL);
        CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
        recorder_take(recorder, &profiles);
        vector_for_each(taken, &profiles)
            count_frames(&taken->profile, result);
        count_stacks(recorder_counts(recorder), result);
    }
    recorder_stop(recorder);
    return result->stacks ? NULL : error_create(ERROR_SYSTEM, "it started, but took no samples");
}

/* A dump asks for less than a recording does: it puts up with a debugger. */
static struct error *attach_briefly(const struct recorder_options *options, uint32_t pid)
{
    CLEANUP(recorder_destroyp) struct recorder *recorder = NULL;
    TRY(recorder_create(options, &recorder));
    return recorder_add(recorder, pid);
}

static struct error *sample_process(const struct recorder_options *options, uint32_t pid,
                                    struct trial_result *result)
{
    /* What it prints, the dump will print again. */
    struct held_messages held = held_messages_begin();
    struct error *error = attach_briefly(options, pid);
    CLEANUP(strbuf_deinit) struct strbuf unwanted = {0};
    held_messages_end(&held, &unwanted);
    TRY(error);
    CLEANUP(dump_deinit) struct dump dump = {0};
    TRY(dump_take(options, &(u32_vector){&pid, 1}, &dump));
    count_frames(&dump.profile, result);
    count_stacks(dump.counts, result);
    if (result->stacks)
        return NULL;
    vector_for_each(process, &dump.processes) {
        vector_for_each(thread, &process->threads) {
            if (thread->fault)
                return error_create(ERROR_SYSTEM, "no thread could be read: %s", thread->fault);
        }
    }
    return error_create(ERROR_SYSTEM, "no thread could be read");
}

static _Noreturn void run_apart(const struct recorder_options *options, uint32_t pid,
                                struct trial_result *result)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGALRM, SIG_DFL);
    alarm(TIME_LIMIT_SECONDS);
    /* A download would write to the cache. */
    unsetenv("DEBUGINFOD_URLS");
    struct error *error =
        pid ? sample_process(options, pid, result) : sample_child(options, result);
    if (error)
        snprintf(result->fault, sizeof(result->fault), "%s", error->message);
    error_destroy(error);
    _exit(0);
}

static struct error *run_and_wait(const struct recorder_options *options, uint32_t pid,
                                  struct trial_result *shared)
{
    pid_t parent = getpid();
    pid_t child = fork();
    if (child == 0) {
        die_with(parent);
        run_apart(options, pid, shared);
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) != child)
        return error_from_errno(errno, "cannot start a process");
    if (WIFEXITED(status) && WEXITSTATUS(status))
        return error_create(ERROR_SYSTEM, "it ended with status %d", WEXITSTATUS(status));
    if (WIFEXITED(status))
        return NULL;
    if (WTERMSIG(status) == SIGALRM)
        return error_create(ERROR_SYSTEM, "it did not finish in %d seconds", TIME_LIMIT_SECONDS);
    shared->was_killed = true;
    return error_create(ERROR_SYSTEM, "it was killed (%s)", strsignal(WTERMSIG(status)));
}

void trial_run(const char *sampler, int64_t frequency, uint32_t pid, struct trial *trial)
{
    struct recorder_options options = {.sampler = sampler, .frequency = frequency};
    struct trial_result *shared =
        mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    shared = allocated(shared == MAP_FAILED ? NULL : shared);
    struct held_messages held = held_messages_begin();
    CLEANUP(error_destroyp) struct error *error = run_and_wait(&options, pid, shared);
    held_messages_end(&held, &trial->messages);
    trial->result = *shared;
    munmap(shared, sizeof(*shared));
    if (error)
        snprintf(trial->result.fault, sizeof(trial->result.fault), "%s", error->message);
}

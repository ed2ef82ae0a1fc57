#include "capture/ptrace/stops.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/ptrace/access.h"
#include "capture/ptrace/privileged_exec.h"
#include "capture/ptrace/program.h"
#include "capture/ptrace/system_calls.h"
#include "capture/ptrace/waiting.h"

/* How long a process that we could not attach to is left alone. */
#define REFUSAL_TIME SECOND
/* From when we take a CPU until we first look at the clock. */
#define WAKING_TIME (15 * MICROSECOND)
#define SIGNAL_BIT(number) (UINT64_C(1) << ((number)-1))

enum {
    CALL_STOP = SIGTRAP | 0x80,
    MAX_REFUSALS_SAID = 8,
};

/* Those seccomp filters that the targets may share with us. */
static uint32_t our_filters;
/* Whose thread we are attaching to. */
static const struct traced_process *volatile attaching_to;

/*
 * Attaching waits for an exec to end, and an exec waits for its process's other threads to be
 * reaped. If we hold one of those, only we can do that.
 */
static void reap_for_exec(int number UNUSED)
{
    int saved = errno;
    vector_for_each(other, &attaching_to->threads) {
        id_t tid = (*other)->files.tid;
        siginfo_t news = {0};
        if ((*other)->hold != HOLD_NONE && tid != attaching_to->pid &&
            waitid(P_PID, tid, &news, WEXITED | WNOHANG | WNOWAIT | __WALL) == 0 && news.si_pid &&
            news.si_code != CLD_TRAPPED)
            waitid(P_PID, tid, &news, WEXITED | WNOHANG | __WALL);
    }
    errno = saved;
}

void stops_init(int proc)
{
    CLEANUP(task_files_close)
    struct task_files self = task_files_init(proc, (uint32_t)getpid(), (uint32_t)getpid());
    struct task_status status;
    our_filters = task_read_status(&self, &status) ? status.filters : 0;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = reap_for_exec}, NULL);
}

static bool holds_sibling(const struct tasks *tasks, const struct thread *thread)
{
    vector_for_each(other, &tasks->active) {
        if ((*other)->process == thread->process && (*other)->hold != HOLD_NONE)
            return true;
    }
    return false;
}

static bool attach(const struct tasks *tasks, const struct thread *thread)
{
    bool may_deadlock = holds_sibling(tasks, thread);
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    attaching_to = thread->process;
    if (may_deadlock) {
        sigprocmask(SIG_UNBLOCK, &child, NULL);
        reap_for_exec(SIGCHLD);
    }
    uintptr_t options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    bool attached = ptrace(PTRACE_SEIZE, thread->files.tid, NULL, options) == 0;
    if (attached)
        ptrace(PTRACE_INTERRUPT, thread->files.tid, NULL, NULL);
    if (may_deadlock)
        sigprocmask(SIG_BLOCK, &child, NULL);
    return attached;
}

static void detach(uint32_t tid, int signal)
{
    ptrace(PTRACE_DETACH, tid, NULL, (uintptr_t)signal);
}

static void release(struct thread *thread, int signal)
{
    detach(thread->files.tid, signal);
    thread->hold = HOLD_NONE;
    thread->free_since = clock_monotonic();
}

/* What does not fit is left unsettled, and so is reported as lost. */
static void hand_on(struct tasks *tasks, struct thread *thread, const struct snapshot *snapshot)
{
    uint64_t count = account_take(&thread->account, tasks->period);
    count = tasks_limit_samples(tasks, thread->process, count);
    if (count && tasks->is_running && channel_put_snapshot(tasks->channel, snapshot, count))
        tasks_credit(tasks, thread, count);
}

static void hand_on_stackless(struct tasks *tasks, struct camera *camera, struct thread *thread,
                              int64_t call)
{
    struct snapshot snapshot;
    if (!*thread->stat.name)
        task_read_stat(&thread->files, &thread->stat);
    camera_take_stackless(camera, tasks, thread, call, &snapshot);
    hand_on(tasks, thread, &snapshot);
}

/* Its time goes straight to its process's books. */
static void pass_over(struct tasks *tasks, struct thread *thread)
{
    account_take(&thread->account, tasks->period);
    thread->account.balance = MIN(thread->account.balance, 0);
}

/* Takes `cause`. */
static void refuse(struct tasks *tasks, struct thread *thread, struct error *cause)
{
    static struct map said; /* by name */
    struct traced_process *process = thread->process;
    if (cause && cause->kind != ERROR_NOT_FOUND) {
        process->refused_at = clock_monotonic();
        uint64_t name = hash_bytes(thread->stat.name, TASK_NAME_SIZE);
        if (said.count < MAX_REFUSALS_SAID && !map_put(&said, name)->value++)
            channel_put_message(
                tasks->channel, "cannot sample %s (process %u): %s; its CPU time counts as lost%s",
                thread->stat.name, process->pid, cause->message,
                said.count == MAX_REFUSALS_SAID ? ", as will that of others like it" : "");
    }
    error_destroy(cause);
    pass_over(tasks, thread);
}

static struct error *explain_tracer(const struct tasks *tasks, struct thread *thread)
{
    struct task_status now;
    /* Another profiler has it for a moment only. */
    if (!thread->status.tracer || !task_read_status(&thread->files, &now) || !now.tracer)
        return NULL;
    return access_describe_debugger(tasks->proc, now.tracer);
}

void stops_begin(struct tasks *tasks, struct camera *camera, struct thread *thread)
{
    struct traced_process *process = thread->process;
    if (!thread->status.has_memory) {
        hand_on_stackless(tasks, camera, thread, SYS_exit);
        return;
    }
    if (!program_check_exec(tasks, thread)) {
        hand_on_stackless(tasks, camera, thread, SYS_execve);
        return;
    }
    /* These have no way back to a call that a stop has ended: a request fails, or a core is cut. */
    uint32_t flags = thread->stat.flags;
    if (flags & (TASK_KILLED | TASK_IO_WORKER | TASK_WORKER)) {
        int64_t work = flags & TASK_IO_WORKER ? SYS_io_uring_enter : SYS_ioctl;
        hand_on_stackless(tasks, camera, thread, flags & TASK_KILLED ? SYS_exit : work);
        return;
    }
    if (!channel_has_room(tasks->channel) ||
        (process->refused_at && clock_monotonic() - process->refused_at < REFUSAL_TIME) ||
        tasks_is_spared(tasks, process)) {
        pass_over(tasks, thread);
        return;
    }
    /* That is so of a 32-bit program, and of one that we may not read. */
    if (process->program.image <= UINT32_MAX) {
        refuse(tasks, thread, access_check_process(tasks->proc, process->pid));
        return;
    }
    thread->held_at = clock_monotonic();
    thread->held_times = thread->times;
    if (attach(tasks, thread)) {
        thread->hold = HOLD_INTERRUPTED;
        /* Attaching may have waited for an exec. */
        program_check_exec(tasks, thread);
        return;
    }
    struct error *cause = access_check_process(tasks->proc, process->pid);
    refuse(tasks, thread, cause ? cause : explain_tracer(tasks, thread));
}

/* A stop comes only at the end of a system call, and the time until then belongs to that. */
static void add_time_held(const struct tasks *tasks, struct thread *thread)
{
    struct task_times times;
    if (task_read_times(&thread->files, &times))
        tasks_set_times(thread, times);
    int64_t ran = thread->times.run - thread->held_times.run;
    int64_t held = clock_monotonic() - thread->held_at;
    account_see(&thread->account, tasks->period, MIN(ran, held), LEAN_NONE);
}

/*
 * Whether this is where it was running when we looked. A thread that waits for a CPU mostly does so
 * in the call by which it woke another, and one that sleeps in the call that put it to sleep.
 */
static bool was_running_here(const struct tasks *tasks, const struct thread *thread)
{
    const struct registers *registers = &thread->registers;
    if (thread->times.arrivals == thread->held_times.arrivals)
        return true;
    if (registers->in_call &&
        (system_call_was_interrupted(registers->result) ||
         (thread->may_have_just_woken && system_call_waits(registers->call.number))))
        return false;
    /* If it was we who took its CPU, it has waited no longer than we have been awake. */
    int64_t waited = thread->times.waited - thread->held_times.waited;
    if (!thread->was_preempted || thread->hold != HOLD_INTERRUPTED ||
        waited <= thread->stopped_at - thread->seen_at + WAKING_TIME)
        return true;
    /* Outside a call, it was a timer that took it. That will do if nothing better comes. */
    return !registers->in_call && account_is_in_arrears(&thread->account, tasks->period);
}

static void sample_and_release(struct tasks *tasks, struct camera *camera, struct thread *thread,
                               int signal)
{
    add_time_held(tasks, thread);
    if (!tasks->is_running || !thread->stat.code_start || !was_running_here(tasks, thread)) {
        release(thread, signal);
        account_take(&thread->account, tasks->period);
        waiting_note_stop(tasks, thread, NULL);
        return;
    }
    struct snapshot snapshot;
    camera_take_stopped(camera, tasks, thread, &snapshot);
    release(thread, signal);
    program_check_stack(thread, &snapshot);
    program_check_mappings(tasks, thread, snapshot.pc, false);
    /* It was killed in the stop. */
    if (snapshot.copy_count)
        hand_on(tasks, thread, &snapshot);
    waiting_note_stop(tasks, thread, snapshot.copy_count ? &snapshot : NULL);
}

/* The signals that the kernel would have thrown away, had we not been attached. */
static uint64_t find_discarded(const struct task_status *status)
{
    uint64_t harmless =
        SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH);
    return status->ignored | (harmless & ~status->caught);
}

static bool is_discarded(struct thread *thread, int signal)
{
    struct task_status status;
    return task_read_status(&thread->files, &status) &&
           find_discarded(&status) & SIGNAL_BIT(signal);
}

/* Most calls are restarted by the kernel. Some, such as epoll_wait, fail after any stop. */
static void restart_call(struct thread *thread, int signal)
{
    struct registers *registers = &thread->registers;
    struct task_status status;
    bool has_failed = registers->result == -EINTR;
    /* Whatever close says, it has closed. */
    if (!registers->in_call || (!has_failed && registers->result != -RESTART_BY_OTHER_CALL) ||
        registers->call.number == SYS_close || !registers_confirm_call(&thread->files, registers) ||
        !task_read_status(&thread->files, &status))
        return;
    /* A sleep goes on by way of restart_syscall, for which a program's own filter may kill it. */
    if (!has_failed &&
        (status.filters <= our_filters || registers->call.number == SYS_restart_syscall))
        return;
    uint64_t due = (status.pending & ~status.blocked) | (signal ? SIGNAL_BIT(signal) : 0);
    registers_restart_call(&thread->files, registers, due & status.caught);
}

static uint64_t program_counter(const struct registers *registers)
{
    struct snapshot place = {0};
    registers_describe(registers, &place);
    return place.pc;
}

static bool call_for_remainder(struct thread *thread, int signal)
{
    uint32_t tid = thread->files.tid;
    struct system_call call;
    if (!remainder_next(&thread->remainder, tid, &call) ||
        !registers_begin_call(tid, &thread->registers, program_counter(&thread->registers), &call))
        return false;
    thread->hold = HOLD_ENTERING;
    ptrace(PTRACE_SYSCALL, tid, NULL, (uintptr_t)signal);
    return true;
}

static void end_remainder(struct tasks *tasks, struct camera *camera, struct thread *thread,
                          int signal)
{
    thread->registers.result = remainder_result(&thread->remainder);
    registers_end_call(thread->files.tid, &thread->registers, thread->registers.result);
    sample_and_release(tasks, camera, thread, signal);
}

/* A signal that matters shows itself, with a stop of its own, before the next call begins. */
static bool should_call_again(struct thread *thread)
{
    int64_t result;
    return registers_read_result(thread->files.tid, &result) &&
           remainder_add(&thread->remainder, &thread->files, result);
}

struct stop {
    int signal;      /* that it is about to be given; or 0 */
    bool is_at_call; /* on its way into one, or out */
    bool is_for_job; /* its process is being stopped, as by Ctrl-Z */
    bool is_for_exec;
};

static struct stop decode_stop(int status)
{
    int event = status >> 8;
    int number = status & 0xff;
    return (struct stop){
        .signal = event || number == CALL_STOP ? 0 : number,
        .is_at_call = number == CALL_STOP,
        .is_for_job = event == PTRACE_EVENT_STOP && number != SIGTRAP,
        .is_for_exec = event == PTRACE_EVENT_EXEC,
    };
}

/* Whether the call would have been cut short even without us. */
static bool is_genuine(struct thread *thread, struct stop stop)
{
    return stop.is_for_job || (stop.signal && !is_discarded(thread, stop.signal));
}

static void on_interrupted(struct tasks *tasks, struct camera *camera, struct thread *thread,
                           struct stop stop)
{
    if (!registers_read(&thread->files, &thread->registers)) {
        release(thread, stop.signal);
        return;
    }
    restart_call(thread, stop.signal);
    if (!remainder_init(&thread->remainder, &thread->files, &thread->registers) ||
        is_genuine(thread, stop) || !call_for_remainder(thread, stop.signal))
        sample_and_release(tasks, camera, thread, stop.signal);
}

static void on_remainder(struct tasks *tasks, struct camera *camera, struct thread *thread,
                         struct stop stop)
{
    if (stop.is_at_call && thread->hold == HOLD_CALLING) {
        if (!should_call_again(thread) || !call_for_remainder(thread, 0))
            end_remainder(tasks, camera, thread, 0);
    } else if (stop.signal == SIGPIPE && thread->remainder.has_sigpipe) {
        end_remainder(tasks, camera, thread, 0);
    } else if (is_genuine(thread, stop)) {
        end_remainder(tasks, camera, thread, stop.signal);
    } else {
        thread->hold = stop.is_at_call ? HOLD_CALLING : thread->hold;
        ptrace(PTRACE_SYSCALL, thread->files.tid, NULL, (uintptr_t)stop.signal);
    }
}

/* The thread now has the first one's id, which `tid` is. */
static void on_exec(struct tasks *tasks, struct camera *camera, uint32_t tid)
{
    /* The kernel obeys us for the new id only once this stop is reaped. It carries no signal. */
    siginfo_t reaped;
    waitid(P_PID, tid, &reaped, WSTOPPED | WNOHANG | __WALL);
    struct traced_process *process = map_get(&tasks->processes, tid);
    struct thread *thread = process ? tasks_add_thread(tasks, process, tid) : NULL;
    if (!thread) {
        detach(tid, 0);
        return;
    }
    vector_for_each(other, &process->threads) {
        (*other)->hold = HOLD_NONE;
        (*other)->thread_pointer = 0;
    }
    program_check_exec(tasks, thread);
    if (privileged_exec_was_denied(&thread->files)) {
        /* Here its registers are still the kernel's to set. */
        thread->hold = HOLD_REPEATING_EXEC;
        ptrace(PTRACE_INTERRUPT, tid, NULL, NULL);
        ptrace(PTRACE_CONT, tid, NULL, NULL);
    } else {
        release(thread, 0);
    }
    hand_on_stackless(tasks, camera, thread, SYS_execve);
}

static void on_repeating_exec(struct tasks *tasks, struct thread *thread, struct stop stop)
{
    bool repeats = privileged_exec_repeat(&thread->files);
    release(thread, stop.signal);
    if (!repeats)
        channel_put_message(tasks->channel,
                            "%s (process %u) was started during a sample; if it is set-user-id, it "
                            "is running without its privileges, and should be run again",
                            thread->stat.name, thread->files.pid);
}

void stops_handle(struct tasks *tasks, struct camera *camera, const siginfo_t *news)
{
    uint32_t tid = (uint32_t)news->si_pid;
    struct thread *thread = map_get(&tasks->threads, tid);
    if (news->si_code != CLD_TRAPPED) {
        if (thread && thread->hold != HOLD_NONE) {
            thread->hold = HOLD_NONE;
            hand_on_stackless(tasks, camera, thread, SYS_exit);
        }
        return;
    }
    struct stop stop = decode_stop(news->si_status);
    if (thread)
        thread->stopped_at = clock_monotonic();
    if (stop.is_for_exec)
        on_exec(tasks, camera, tid);
    else if (!thread || thread->hold == HOLD_NONE)
        detach(tid, stop.signal);
    else if (thread->hold == HOLD_INTERRUPTED)
        on_interrupted(tasks, camera, thread, stop);
    else if (thread->hold == HOLD_REPEATING_EXEC)
        on_repeating_exec(tasks, thread, stop);
    else
        on_remainder(tasks, camera, thread, stop);
}

bool stops_check_hold(struct thread *thread)
{
    struct task_status status;
    if (thread->hold != HOLD_NONE && (!task_read_status(&thread->files, &status) ||
                                      status.state == 'Z' || status.tracer != (uint32_t)getpid()))
        thread->hold = HOLD_NONE;
    return thread->hold != HOLD_NONE;
}

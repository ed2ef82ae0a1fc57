#include "capture/bpf/thread_probe.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/bpf/ring.h"
#include "capture/bpf/wire.h"
#include "capture/stack_copy.h"
#include "capture/target_memory.h"
#include "thread_probe.skel.h"

struct thread_probe {
    struct thread_probe_bpf *program;
    /* What the latest snapshot points into. */
    struct wire_thread seen;
    struct stack_copy stacks;
    struct strbuf report;
};

void thread_probe_destroy(struct thread_probe *probe)
{
    thread_probe_bpf__destroy(probe->program);
    stack_copy_deinit(&probe->stacks);
    strbuf_deinit(&probe->report);
    free(probe);
}

struct error *thread_probe_create(uint32_t namespace, struct thread_probe **probe)
{
    struct thread_probe_bpf *program = thread_probe_bpf__open();
    if (!program)
        return error_from_errno(errno, "cannot open the BPF program for blocked threads");
    program->rodata->our_namespace = namespace;
    int failure = thread_probe_bpf__load(program);
    if (failure) {
        thread_probe_bpf__destroy(program);
        return error_create(ERROR_UNSUPPORTED,
                            "the kernel refused the BPF program for blocked threads (%s); "
                            "SMOLDER_DEBUG=1 shows why",
                            strerror(-failure));
    }
    *probe = xcalloc(1, sizeof(**probe));
    (*probe)->program = program;
    return NULL;
}

/* A link that runs the program on that thread alone. Older kernels ignore the thread. */
static struct error *link_to(const struct thread_probe *probe, uint32_t tid, int *link)
{
    /* The start of union bpf_iter_link_info, which older headers give no member for tasks. */
    struct bpf_link_create_opts options = {
        .sz = sizeof(options), .iter_info = (void *)&tid, .iter_info_len = sizeof(tid)};
    *link = bpf_link_create(bpf_program__fd(probe->program->progs.probe_thread), 0, BPF_TRACE_ITER,
                            &options);
    return *link < 0 ? error_from_errno(-*link, "cannot look at thread %u", tid) : NULL;
}

static struct error *look(struct thread_probe *probe, int link, bool with_context)
{
    struct thread_probe_bpf__bss *shared = probe->program->bss;
    shared->answer = (struct wire_thread){0};
    shared->asks_for_context = with_context;
    CLEANUP(closep) int run = bpf_iter_create(link);
    char nothing;
    ssize_t result = run;
    while (run >= 0 && (result = read(run, &nothing, 1)) < 0 && (errno == EAGAIN || errno == EINTR))
        continue;
    return result < 0 ? error_from_errno(errno, "cannot look at thread %u", shared->asked_tid)
                      : NULL;
}

static enum thread_state state_of(uint32_t bits)
{
    enum {
        INTERRUPTIBLE = 0x1,
        STOPPED = 0x4,
        TRACED = 0x8,
        EXITED = 0x30,
        WAKING = 0x200,
    };
    if (bits & EXITED)
        return THREAD_EXITED;
    if (bits & (STOPPED | TRACED))
        return bits & TRACED ? THREAD_TRACED : THREAD_STOPPED;
    if (!bits || bits == WAKING)
        return THREAD_RUNNABLE;
    return bits & INTERRUPTIBLE ? THREAD_SLEEPING : THREAD_UNINTERRUPTIBLE;
}

static void read_memory(struct thread_probe *probe, const struct probed_thread *thread,
                        struct snapshot *snapshot)
{
    struct stack_request request = {.facts = probe->seen.stacks,
                                    .goroutine_slot = thread->goroutine_slot};
    if (thread->walker && !snapshot->in_exec) {
        strbuf_set_length(&probe->report, 0);
        request.hint =
            walker_run(thread->walker, snapshot, request.facts.thread_pointer, &probe->report);
        snapshot->report = strbuf_span(&probe->report);
        snapshot->token = thread->walker->token;
    }
    stack_copy_take(&probe->stacks, request, snapshot);
    stack_copy_take_context(&probe->stacks, &thread->context, request.facts.thread_pointer,
                            snapshot);
}

static void decode(struct thread_probe *probe, const struct probed_thread *thread,
                   struct snapshot *snapshot)
{
    struct wire_thread *seen = &probe->seen;
    seen->sample.time = (uint64_t)clock_monotonic();
    seen->sample.pid = thread->pid;
    seen->sample.tid = thread->tid;
    wire_sample_decode(&seen->sample, snapshot);
    snapshot->state = state_of(seen->state);
    snapshot->kernel_frames = (const void *)seen->kernel_frames;
    snapshot->kernel_frame_count = seen->kernel_frame_count;
    snapshot->kernel_frames_cut = seen->kernel_frame_count == WIRE_MAX_KERNEL_FRAMES;
    /* Here the leaf is a return address too, and may lie just beyond its function. */
    seen->kernel_frames[0]--;
}

static bool is_refused(const struct snapshot *snapshot)
{
    char byte;
    return !snapshot->copy_count && !target_read(snapshot->tid, snapshot->pc, &byte, 1) &&
           errno == EPERM;
}

struct error *thread_probe_snapshot(struct thread_probe *probe, const struct probed_thread *thread,
                                    enum blocked_outcome *outcome, struct snapshot *snapshot)
{
    struct thread_probe_bpf__bss *shared = probe->program->bss;
    const struct wire_thread *answer = &shared->answer;
    shared->asked_pid = thread->pid;
    shared->asked_tid = thread->tid;
    CLEANUP(closep) int link = -1;
    TRY(link_to(probe, thread->tid, &link));
    TRY(look(probe, link, true));
    if (answer->found && !answer->on_cpu && state_of(answer->state) != THREAD_EXITED) {
        probe->seen = *answer;
        decode(probe, thread, snapshot);
        if (snapshot->has_user)
            read_memory(probe, thread, snapshot);
        if (snapshot->has_user && is_refused(snapshot))
            return error_create(ERROR_PERMISSION,
                                "no permission to read its memory; run as root (sudo), or with "
                                "CAP_SYS_PTRACE");
        TRY(look(probe, link, false));
    }
    if (!answer->found || state_of(answer->state) == THREAD_EXITED)
        *outcome = BLOCKED_GONE;
    else if (answer->on_cpu || answer->switches != probe->seen.switches)
        *outcome = BLOCKED_RAN;
    else
        *outcome = BLOCKED_TAKEN;
    return NULL;
}

struct wait_call thread_probe_call(const struct thread_probe *probe)
{
    return probe->seen.sample.flags & WIRE_HAS_USER ? probe->seen.call : (struct wait_call){-1};
}

#include "capture/ptrace/camera.h"

#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/ptrace/access.h"
#include "capture/ptrace/program.h"
#include "capture/ptrace/system_calls.h"

enum {
    LARGEST_SIGNAL_STACK_USE = 128 << 10,
};

static void begin(const struct tasks *tasks, const struct thread *thread, struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){
        .time = clock_monotonic(),
        .weight = tasks->period,
        .pid = thread->files.pid,
        .tid = thread->files.tid,
        .image = thread->process->program.image,
        .code_pages = thread->status.code_size / ARCH_PAGE_SIZE,
    };
    memcpy(snapshot->thread_name, thread->stat.name, TASK_NAME_SIZE);
}

static void add_call(struct camera *camera, int64_t number, struct snapshot *snapshot)
{
    camera->kernel_frame = system_call_address(number);
    snapshot->kernel_frames = &camera->kernel_frame;
    snapshot->kernel_frame_count = 1;
}

/*
 * ptrace cannot tell of an alternate signal stack. But a handler that runs on one has a frame at
 * its top, in which the kernel has noted where that stack is.
 */
static bool find_signal_stack(const struct snapshot *snapshot, struct stack_facts *facts)
{
    if (!snapshot->copy_count)
        return false;
    const struct memory_copy *copy = &snapshot->copies[0];
    uint64_t sp = snapshot->registers[ARCH_SP];
    struct {
        uint64_t flags, link, bottom;
        uint32_t stack_flags;
        uint64_t size;
    } context;
    _Static_assert(offsetof(__typeof__(context), bottom) == ARCH_CONTEXT_ALTSTACK, "a ucontext");
    size_t length = MIN(copy->bytes.length, LARGEST_SIGNAL_STACK_USE);
    for (size_t at = ARCH_RED_ZONE; at + sizeof(context) <= length; at += sizeof(uint64_t)) {
        memcpy(&context, copy->bytes.data + at, sizeof(context));
        uint64_t depth = context.bottom + context.size - (copy->address + at);
        if (depth >= ARCH_CONTEXT_NEAREST && depth < ARCH_CONTEXT_FARTHEST && context.bottom &&
            context.bottom < sp && context.size < INT32_MAX && context.flags < 8 && !context.link &&
            !(context.stack_flags & 0x7ffffffe)) {
            facts->signal_bottom = context.bottom;
            facts->signal_size = context.size;
            return true;
        }
    }
    return false;
}

static void read_memory(struct camera *camera, const struct tasks *tasks, struct thread *thread,
                        struct snapshot *snapshot)
{
    const struct program *program = &thread->process->program;
    struct stack_request request = {
        .goroutine_slot = program->goroutine_slot,
        .facts = {.thread_pointer = thread->thread_pointer,
                  .main_top = program->image,
                  .main_pages = thread->status.stack_size / ARCH_PAGE_SIZE,
                  .is_main_thread = snapshot->tid == snapshot->pid},
    };
    const struct kept_walker *walker = &program->walker;
    if (walker->type) {
        struct walker_setup setup = {
            walker->type, {walker->layout, walker->layout_size}, walker->bias, walker->token};
        struct walker_memory memory = {&tasks->channel->state->known, &camera->memory,
                                       thread->walker_hint};
        strbuf_set_length(&camera->report, 0);
        request.hint =
            walker_run_again(&setup, snapshot, thread->thread_pointer, &memory, &camera->report);
        thread->walker_hint = memory.hint;
        snapshot->report = strbuf_span(&camera->report);
        snapshot->token = walker->token;
    }
    snapshot->has_user = true;
    stack_copy_take_context(&camera->stacks, &program->context, thread->thread_pointer, snapshot);
    stack_copy_take(&camera->stacks, request, snapshot);
    if (!find_signal_stack(snapshot, &request.facts))
        return;
    stack_copy_take(&camera->stacks, request, snapshot);
    /* If that led to no second stack, it only looked like such a frame. */
    if (snapshot->copy_count < 2) {
        request.facts.signal_bottom = request.facts.signal_size = 0;
        stack_copy_take(&camera->stacks, request, snapshot);
    }
}

void camera_take_stopped(struct camera *camera, const struct tasks *tasks, struct thread *thread,
                         struct snapshot *snapshot)
{
    begin(tasks, thread, snapshot);
    registers_describe(&thread->registers, snapshot);
    thread->thread_pointer = thread->registers.thread_pointer;
    if (thread->registers.in_call)
        add_call(camera, thread->registers.call.number, snapshot);
    program_check_mappings(tasks, thread, snapshot->pc, true);
    read_memory(camera, tasks, thread, snapshot);
}

void camera_take_stackless(struct camera *camera, const struct tasks *tasks,
                           const struct thread *thread, int64_t call, struct snapshot *snapshot)
{
    begin(tasks, thread, snapshot);
    add_call(camera, call, snapshot);
}

/* The C library gives the kernel a list that lies in its record of the thread. */
static uint64_t find_thread_pointer(uint32_t tid)
{
    uintptr_t list = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, tid, &list, &size) != 0 || !list)
        return 0;
    return registers_find_thread_pointer(tid, list);
}

static enum thread_state state_of(char letter)
{
    if (letter == 'T' || letter == 't')
        return letter == 'T' ? THREAD_STOPPED : THREAD_TRACED;
    return letter == 'S' || letter == 'R' ? THREAD_SLEEPING : THREAD_UNINTERRUPTIBLE;
}

void camera_take_waiting(struct camera *camera, const struct tasks *tasks, struct thread *thread,
                         const struct task_call *call, struct snapshot *snapshot)
{
    begin(tasks, thread, snapshot);
    snapshot->state = state_of(thread->status.state);
    snapshot->pc = call->pc;
    snapshot->in_syscall = call->number >= 0;
    registers_describe_blocked(call, snapshot);
    if (snapshot->in_syscall)
        add_call(camera, call->number, snapshot);
    if (!thread->thread_pointer)
        thread->thread_pointer = find_thread_pointer(snapshot->tid);
    read_memory(camera, tasks, thread, snapshot);
}

struct error *camera_take_blocked(struct camera *camera, struct tasks *tasks, struct thread *thread,
                                  enum blocked_outcome *outcome, struct snapshot *snapshot)
{
    struct task_times before;
    struct task_times after;
    struct task_call call;
    *outcome = BLOCKED_GONE;
    if (!task_read_times(&thread->files, &before) ||
        !task_read_status(&thread->files, &thread->status) || !thread->status.has_memory)
        return NULL;
    if (!task_read_call(&thread->files, &call))
        return errno == EPERM || errno == EACCES
                   ? access_check_process(tasks->proc, thread->files.pid)
                   : NULL;
    *outcome = BLOCKED_RAN;
    if (call.is_running || thread->status.state == 'R' || thread->hold != HOLD_NONE ||
        !program_check_exec(tasks, thread))
        return NULL;
    program_check_mappings(tasks, thread, call.pc, false);
    camera_take_waiting(camera, tasks, thread, &call, snapshot);
    if (task_read_times(&thread->files, &after) && after.arrivals == before.arrivals)
        *outcome = BLOCKED_TAKEN;
    return NULL;
}

/* Decides which memory is the thread's live stack. A wrong guess costs frames, never truth. */
#pragma once

#include "capture/bpf/chunks.bpf.h"

enum {
    UNKNOWN_STACK_COPY = 32 << 10,
    LARGEST_THREAD_STACK = 1 << 30,
    LARGEST_FIBER_STACK = 16 << 20,
    /* The offsets at which Go's releases have kept `m.curg`. */
    GO_FIRST_CURG = 176,
    GO_LAST_CURG = 208,
};

/* The start of Go's `runtime.g`. */
struct goroutine {
    __u64 low, high;
    __u64 unused[4];
    __u64 machine;
    __u64 saved_sp, saved_pc;
};

struct stack_request {
    __u64 sp, fp;
    __s64 goroutine_slot;
    __u64 fiber_top;            /* as a walker saw it; or 0 */
    __u64 resume_pc, resume_sp; /* outputs */
};

static __always_inline __u64 read_word(__u64 address)
{
    __u64 word;
    bpf_probe_read_user(&word, sizeof(word), (void *)address);
    return word;
}

static __always_inline bool read_goroutine(__u64 address, struct goroutine *g)
{
    return address && !bpf_probe_read_user(g, sizeof(*g), (void *)address) && g->low < g->high &&
           g->machine;
}

static __always_inline bool holds(const struct goroutine *g, __u64 sp)
{
    return g->low <= sp && sp < g->high;
}

static long note_end(struct task_struct *task __attribute__((unused)), struct vm_area_struct *area,
                     __u64 *end)
{
    *end = area->vm_end;
    return 0;
}

/* The top of the main thread's or a pthread's stack, if that is where `sp` is; else 0. */
static __always_inline __u64 native_top(struct task_struct *task, __u64 sp)
{
    __u64 top = task->mm->start_stack;
    if (sp <= top && top - sp <= (task->mm->stack_vm + 32) * ARCH_PAGE_SIZE)
        return top + 16;
    top = arch_thread_pointer(task);
    if (top <= sp || top - sp > LARGEST_THREAD_STACK || !arch_is_thread_block(top))
        return 0;
    if (top - sp <= WIRE_MAX_STACK && task->pid != task->tgid)
        return top;
    /* A very deep stack, or a fiber's that merely lies below: only their mappings differ. */
    __u64 end = top;
    if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
        bpf_find_vma(task, sp, note_end, &end, 0);
    return end >= top ? top : 0;
}

/* Where the signal interrupted the thread: the context that names this alternate stack. */
__noinline int find_signal_context(__u64 bottom, __u64 top)
{
    __u64 aligned = top & ~63ULL;
    /* The vector registers above it are aligned to 64 bytes, and its own size is fixed. */
#pragma nounroll
    for (int depth = ARCH_CONTEXT_NEAREST; depth < ARCH_CONTEXT_FARTHEST; depth += 64) {
        __u64 altstack[3];
        if (bpf_probe_read_user(altstack, sizeof(altstack),
                                (void *)(aligned - depth + ARCH_CONTEXT_ALTSTACK)))
            continue;
        if (altstack[0] == bottom && altstack[2] == top - bottom)
            return depth + (int)(top - aligned);
    }
    return 0;
}

/* On an alternate signal stack, copies it and moves the request to the interrupted stack. */
static __always_inline int leave_signal_stack(struct task_struct *task,
                                              struct stack_request *request)
{
    __u64 bottom = task->sas_ss_sp;
    __u64 top = bottom + task->sas_ss_size;
    if (request->sp <= bottom || request->sp > top)
        return 0;
    int chunks = copy_stack(request->sp, top);
    int depth = find_signal_context(bottom, top);
    request->sp = depth ? read_word(top - depth + ARCH_CONTEXT_SP) : 0;
    request->fp = depth ? read_word(top - depth + ARCH_CONTEXT_FP) : 0;
    return chunks;
}

/* The goroutine that a thread is working for, while it runs on its system or signal stack. */
static __always_inline bool find_user_goroutine(__u64 machine, __u64 system, struct goroutine *g)
{
#pragma nounroll
    for (int offset = GO_FIRST_CURG; offset <= GO_LAST_CURG; offset += 8) {
        __u64 address = read_word(machine + offset);
        /* The other words there are small numbers, and following one costs a fault. */
        if (address > 0xffffff && address != system && read_goroutine(address, g) &&
            g->machine == machine)
            return true;
    }
    return false;
}

/* Copies the stacks of a Go thread. Returns -1 if it is not one. */
__noinline int copy_go_stacks(struct stack_request *request, __u64 current, __u64 top)
{
    struct goroutine g;
    if (!request || !read_goroutine(current, &g))
        return -1;
    __u64 machine = g.machine;
    __u64 system = read_word(machine);
    if (current != system && holds(&g, request->sp))
        return copy_stack(request->sp, g.high);
    if (!read_goroutine(system, &g) || g.machine != machine)
        return -1;
    if (!top && holds(&g, request->sp))
        top = g.high;
    int chunks = top ? copy_stack(request->sp, top) : 0;
    if (!find_user_goroutine(machine, system, &g))
        return chunks;
    if (holds(&g, request->sp))
        return copy_stack(request->sp, g.high);
    /* A call to the vDSO borrows the system stack without saving the goroutine's state. */
    if (current != system)
        return chunks + copy_stack(holds(&g, request->fp) ? request->fp : g.low, g.high);
    if (!holds(&g, g.saved_sp))
        return chunks;
    request->resume_pc = g.saved_pc;
    request->resume_sp = g.saved_sp;
    return chunks + copy_stack(g.saved_sp, g.high);
}

__noinline int copy_user_stacks(struct stack_request *request)
{
    if (!request)
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    int chunks = leave_signal_stack(task, request);
    if (!request->sp)
        return chunks;
    if (request->fiber_top > request->sp && request->fiber_top - request->sp <= LARGEST_FIBER_STACK)
        return chunks + copy_stack(request->sp, request->fiber_top);
    __u64 top = native_top(task, request->sp);
    if (request->goroutine_slot || !top) {
        __s64 slot = request->goroutine_slot ? request->goroutine_slot : ARCH_USUAL_GOROUTINE_SLOT;
        int copied = copy_go_stacks(request, read_word(arch_thread_pointer(task) + slot), top);
        if (copied >= 0)
            return chunks + copied;
    }
    if (top)
        return chunks + copy_stack(request->sp, top);
    chunks += copy_stack(request->sp, request->sp + UNKNOWN_STACK_COPY);
    return chunks + (request->fp >= request->sp ? copy_links(request->fp) : 0);
}

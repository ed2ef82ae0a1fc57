/*
 * Decides which memory is the thread's live stack. A wrong guess costs frames, never truth.
 *
 * It is compiled for BPF (bpf/stacks.bpf.h) and for user space (stack_copy.c). Such a host first
 * defines STACK_INLINE, STACK_FUNCTION, STACK_LOOP and:
 *
 *     bool stack_read(request, to, size, address);
 *     int stack_copy(request, sp, top);       these two return how many chunks they added
 *     int stack_copy_links(request, fp);
 *     bool stack_mapping_reaches(sp, top);    true if in doubt
 */
#pragma once

#include <stdbool.h>

#include "capture/stack_request.h"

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
#if ARCH_ARM64
    __u64 self, context;
    /* Before Go 1.25 a word that is 0 here comes first. */
    __u64 saved_link[2];
#endif
};

STACK_INLINE __u64 read_word(struct stack_request *request, __u64 address)
{
    __u64 word;
    return stack_read(request, &word, sizeof(word), address) ? word : 0;
}

STACK_INLINE bool read_goroutine(struct stack_request *request, __u64 address, struct goroutine *g)
{
    return address && stack_read(request, g, sizeof(*g), address) && g->low < g->high && g->machine;
}

STACK_INLINE bool holds(const struct goroutine *g, __u64 sp)
{
    return g->low <= sp && sp < g->high;
}

/* The top of the main thread's or a pthread's stack, if that is where `sp` is; else 0. */
STACK_INLINE __u64 native_top(struct stack_request *request)
{
    const struct stack_facts *facts = &request->facts;
    __u64 sp = request->sp;
    if (sp <= facts->main_top && facts->main_top - sp <= (facts->main_pages + 32) * ARCH_PAGE_SIZE)
        return facts->main_top + 16;
    __u64 top = facts->thread_pointer;
    if (top <= sp || top - sp > LARGEST_THREAD_STACK)
        return 0;
    /* A C library's block, which tops a pthread's stack, points to itself. Go's does not. */
    if (!ARCH_ARM64 && read_word(request, top) != top)
        return 0;
    if (top - sp <= STACK_MAX_COPY && !facts->is_main_thread)
        return top;
    /* A very deep stack, or a fiber's that merely lies below: only their mappings differ. */
    return stack_mapping_reaches(sp, top) ? top : 0;
}

/* Where the signal interrupted the thread: the context that names this alternate stack. */
STACK_FUNCTION int find_signal_context(struct stack_request *request, __u64 bottom, __u64 top)
{
    if (!request)
        return 0;
    __u64 aligned = top & -(__u64)ARCH_CONTEXT_ALIGNMENT;
    /* The vector registers above it are aligned, and its own size is fixed. */
    STACK_LOOP
    for (int depth = ARCH_CONTEXT_NEAREST; depth < ARCH_CONTEXT_FARTHEST;
         depth += ARCH_CONTEXT_ALIGNMENT) {
        __u64 altstack[3];
        if (!stack_read(request, altstack, sizeof(altstack),
                        aligned - depth + ARCH_CONTEXT_ALTSTACK))
            continue;
        if (altstack[0] == bottom && altstack[2] == top - bottom)
            return depth + (int)(top - aligned);
    }
    return 0;
}

/* On an alternate signal stack, copies it and moves the request to the interrupted stack. */
STACK_INLINE int leave_signal_stack(struct stack_request *request)
{
    __u64 bottom = request->facts.signal_bottom;
    __u64 top = bottom + request->facts.signal_size;
    if (request->sp <= bottom || request->sp > top)
        return 0;
    int chunks = stack_copy(request, request->sp, top);
    int depth = find_signal_context(request, bottom, top);
    request->sp = depth ? read_word(request, top - depth + ARCH_CONTEXT_SP) : 0;
    request->fp = depth ? read_word(request, top - depth + ARCH_CONTEXT_FP) : 0;
    return chunks;
}

/* The goroutine that a thread is working for, even on its system or signal stack; or 0. */
STACK_INLINE __u64 find_user_goroutine(struct stack_request *request, __u64 machine, __u64 system,
                                       struct goroutine *g)
{
    STACK_LOOP
    for (int offset = GO_FIRST_CURG; offset <= GO_LAST_CURG; offset += 8) {
        __u64 address = read_word(request, machine + offset);
        /* The other words there are small numbers, and following one costs a fault. */
        if (address > 0xffffff && address != system && read_goroutine(request, address, g) &&
            g->machine == machine)
            return address;
    }
    return 0;
}

/* Copies the stacks of a Go thread. Returns -1 if it is not one. */
STACK_FUNCTION int copy_go_stacks(struct stack_request *request, __u64 current, __u64 top)
{
    struct goroutine g;
    if (!request || !read_goroutine(request, current, &g))
        return -1;
    __u64 machine = g.machine;
    __u64 system = read_word(request, machine);
    if (current != system && holds(&g, request->sp))
        return stack_copy(request, request->sp, g.high);
    if (!read_goroutine(request, system, &g) || g.machine != machine)
        return -1;
    if (!top && holds(&g, request->sp))
        top = g.high;
    int chunks = top ? stack_copy(request, request->sp, top) : 0;
    if (!find_user_goroutine(request, machine, system, &g))
        return chunks;
    if (holds(&g, request->sp))
        return stack_copy(request, request->sp, g.high);
#if ARCH_ARM64 && !defined(__bpf__)
    /* A signal's handler that has only just begun, on a stack that ptrace is not told of. */
    if (!top)
        chunks += stack_copy(request, request->sp, request->sp + UNKNOWN_STACK_COPY);
#endif
    /* A call to the vDSO borrows the system stack without saving the goroutine's state. */
    if (current != system)
        return chunks + stack_copy(request, holds(&g, request->fp) ? request->fp : g.low, g.high);
    if (!holds(&g, g.saved_sp))
        return chunks;
    request->resume_pc = g.saved_pc;
    request->resume_sp = g.saved_sp;
#if ARCH_ARM64
    request->resume_link = g.saved_link[0] ? g.saved_link[0] : g.saved_link[1];
#endif
    return chunks + stack_copy(request, g.saved_sp, g.high);
}

STACK_FUNCTION int copy_user_stacks(struct stack_request *request)
{
    if (!request)
        return 0;
    int chunks = leave_signal_stack(request);
    if (!request->sp)
        return chunks;
    if (request->hint.top > request->sp && request->hint.top - request->sp <= LARGEST_FIBER_STACK) {
        chunks += stack_copy(request, request->sp, request->hint.top);
        if (request->hint.resume)
            chunks += stack_copy(request, request->hint.resume, request->facts.thread_pointer);
        return chunks;
    }
    __u64 top = native_top(request);
    if (request->goroutine_slot || !top) {
        __s64 slot = request->goroutine_slot ? request->goroutine_slot : ARCH_USUAL_GOROUTINE_SLOT;
        int copied =
            ARCH_GOROUTINE_REGISTER ? copy_go_stacks(request, request->goroutine, top) : -1;
        if (copied < 0)
            copied = copy_go_stacks(request,
                                    read_word(request, request->facts.thread_pointer + slot), top);
        if (copied >= 0)
            return chunks + copied;
    }
    if (top)
        return chunks + stack_copy(request, request->sp, top);
    chunks += stack_copy(request, request->sp, request->sp + UNKNOWN_STACK_COPY);
    return chunks + (request->fp >= request->sp ? stack_copy_links(request, request->fp) : 0);
}

/* What is known of x86-64's stacks, to BPF and user space alike. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    ARCH_PAGE_SIZE = 4096,
    ARCH_FP = 6,
    ARCH_SP = 7,
    /* Saved registers can lie this far below the stack pointer. */
    ARCH_RED_ZONE = 128,
    /* Where Go keeps the running goroutine, unless C code adds thread-local variables. */
    ARCH_USUAL_GOROUTINE_SLOT = -8,

    /* Offsets in the ucontext that the kernel pushes for a signal handler. */
    ARCH_CONTEXT_ALTSTACK = 16,
    ARCH_CONTEXT_FP = 120,
    ARCH_CONTEXT_SP = 160,
    /* Its least and greatest distance from the top of the stack, given the vector registers. */
    ARCH_CONTEXT_NEAREST = 896,
    ARCH_CONTEXT_FARTHEST = 16384,
};

/* True if a C library's thread control block, which tops a pthread's stack, is at `pointer`. */
static inline bool arch_is_thread_block(__u64 pointer, __u64 first_word)
{
    return first_word == pointer;
}

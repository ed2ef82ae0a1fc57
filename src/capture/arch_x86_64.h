/* What is known of x86-64's stacks. Include capture/arch.h, which chooses. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    ARCH_PAGE_SIZE = 4096,
    ARCH_ADDRESS_BITS = 47,
    ARCH_REGISTERS = 16,
    ARCH_FP = 6,
    ARCH_SP = 7,
    /* Saved registers can lie this far below the stack pointer. */
    ARCH_RED_ZONE = 128,
    /* Where Go keeps the running goroutine, unless C code adds thread-local variables. */
    ARCH_USUAL_GOROUTINE_SLOT = -8,
    ARCH_GOROUTINE_REGISTER = 0, /* none that its assembly respects */

    /* Offsets in the ucontext that the kernel pushes for a signal handler. */
    ARCH_CONTEXT_ALTSTACK = 16,
    ARCH_CONTEXT_FP = 120,
    ARCH_CONTEXT_SP = 160,
    /* Its least and greatest distance from the top of the stack, given the vector registers. */
    ARCH_CONTEXT_NEAREST = 896,
    ARCH_CONTEXT_FARTHEST = 16384,
    ARCH_CONTEXT_ALIGNMENT = 64,
};

/* Whether `self` is what pthread_self returns to the thread that has this thread pointer. */
static inline bool arch_is_thread(__u64 self, __u64 pointer)
{
    return self == pointer;
}

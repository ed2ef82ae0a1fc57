/* What is known of arm64's stacks. Include capture/arch.h, which chooses. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

enum {
    /* The smallest. A kernel with pages of 16 or 64 KiB is read in these steps all the same. */
    ARCH_PAGE_SIZE = 4096,
    ARCH_ADDRESS_BITS = 48,
    ARCH_REGISTERS = 32, /* x0 to x30, and the stack pointer */
    ARCH_FP = 29,
    ARCH_SP = 31,
    /* Go saves the frame pointer just below the stack pointer. */
    ARCH_RED_ZONE = 16,
    /* Go keeps the running goroutine in a register, and for C's sake in a thread-local slot too. */
    ARCH_GOROUTINE_REGISTER = 28,
    ARCH_USUAL_GOROUTINE_SLOT = 16,

    /* Offsets in the ucontext that the kernel pushes for a signal handler. */
    ARCH_CONTEXT_ALTSTACK = 16,
    ARCH_CONTEXT_FP = 416,
    ARCH_CONTEXT_SP = 432,
    /* Its least and greatest distance from the top of the stack, given the vector registers. */
    ARCH_CONTEXT_NEAREST = 4576,
    ARCH_CONTEXT_FARTHEST = 16384,
    ARCH_CONTEXT_ALIGNMENT = 16,

    /* A C library's record of a thread ends at the thread pointer, and is no larger than this. */
    ARCH_LARGEST_THREAD_RECORD = 0x900,
};

/* Whether `self` is what pthread_self returns to the thread that has this thread pointer. */
static inline bool arch_is_thread(__u64 self, __u64 pointer)
{
    return pointer - self - 1 < ARCH_LARGEST_THREAD_RECORD;
}

/* What the BPF program knows of x86-64. */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"
#include "capture/bpf/wire.h"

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

/* The kernel's struct pt_regs, whose layout is ABI. It also begins a tick's context. */
struct arch_registers {
    __u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
    __u64 orig_ax, ip, cs, flags, sp, ss;
};

static __always_inline bool arch_in_kernel(const struct arch_registers *tick)
{
    return (tick->cs & 3) == 0;
}

static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
    return task->thread.fsbase;
}

/* True if a C library's thread control block, which tops a pthread's stack, is at `pointer`. */
static __always_inline bool arch_is_thread_block(__u64 pointer)
{
    __u64 self = 0;
    bpf_probe_read_user(&self, sizeof(self), (void *)pointer);
    return self == pointer;
}

/* Returns wire flags: none if the task has no user-space state, as an io_uring worker has none. */
static __always_inline __u64 arch_read_registers(struct task_struct *task, __u64 *out, __u64 *pc)
{
    struct arch_registers user;
    if (bpf_probe_read_kernel(&user, sizeof(user), (void *)bpf_task_pt_regs(task)) || !user.sp)
        return 0;
    out[0] = user.ax;
    out[1] = user.dx;
    out[2] = user.cx;
    out[3] = user.bx;
    out[4] = user.si;
    out[5] = user.di;
    out[6] = user.bp;
    out[7] = user.sp;
    out[8] = user.r8;
    out[9] = user.r9;
    out[10] = user.r10;
    out[11] = user.r11;
    out[12] = user.r12;
    out[13] = user.r13;
    out[14] = user.r14;
    out[15] = user.r15;
    *pc = user.ip;
    __u64 flags = WIRE_HAS_USER;
    /* The instruction leaves its return address in rcx; a fault or an interrupt does not. */
    if ((__s64)user.orig_ax >= 0 && user.cx == user.ip)
        flags |= WIRE_IN_SYSCALL;
    if ((__u16)user.cs == 0x23)
        flags |= WIRE_FOREIGN_CODE;
    return flags;
}

/* What the BPF programs know of x86-64. Include capture/bpf/arch.bpf.h, which chooses. */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"
#include "capture/bpf/wire.h"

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

static __always_inline __u64 arch_page_size(struct task_struct *task __attribute__((unused)))
{
    return ARCH_PAGE_SIZE;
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

/* Where the task left user space. */
static __always_inline void arch_read_position(struct task_struct *task, __u64 *pc, __u64 *sp)
{
    struct arch_registers *user = (void *)bpf_task_pt_regs(task);
    bpf_probe_read_kernel(pc, sizeof(*pc), &user->ip);
    bpf_probe_read_kernel(sp, sizeof(*sp), &user->sp);
}

static __always_inline void arch_read_call(struct task_struct *task, struct wait_call *call)
{
    struct arch_registers user;
    bool failed = bpf_probe_read_kernel(&user, sizeof(user), (void *)bpf_task_pt_regs(task));
    *call = (struct wait_call){(__s32)user.orig_ax, {user.di, user.si, user.dx, user.r10}};
    if (failed || user.cx != user.ip || (__u16)user.cs == 0x23)
        call->number = -1;
}

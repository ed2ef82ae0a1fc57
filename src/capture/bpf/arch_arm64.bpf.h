/* What the BPF programs know of arm64. Include capture/bpf/arch.bpf.h, which chooses. */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"
#include "capture/bpf/wire.h"

/* The kernel's struct user_pt_regs, which is ABI. It begins a tick's context, and pt_regs. */
struct arch_registers {
    __u64 x[ARCH_REGISTERS];
    __u64 pc, pstate;
};

/* The kernel's pt_regs, from `pc` on. */
struct after_registers {
    __u64 pc, pstate, first_argument;
    __s32 syscall;
};

enum {
    PSTATE_LEVEL = 0xc,
    PSTATE_32_BIT = 0x10,
    SYSCALL_REGISTER = 8,

    /* In glibc's record of a thread: the two fields that the kernel is told of, and its size. */
    GLIBC_TID = 0xd0,
    GLIBC_ROBUST_LIST = 0xe0,
    GLIBC_USUAL_SIZE = 0x740,

    AUXV_PAGE_SIZE = 6,
    LARGEST_PAGE_SIZE = 64 << 10,
};

/* The size of glibc's record of a thread, as last seen. */
static __u64 glibc_record_size;

static __always_inline bool arch_in_kernel(const struct arch_registers *tick)
{
    __u64 pstate = tick->pstate;
    return !(pstate & PSTATE_32_BIT) && pstate & PSTATE_LEVEL;
}

/*
 * A program sets its thread pointer without a system call, and the kernel's copy catches up only
 * when the thread leaves the CPU. So a new program that never waits still shows the last one's.
 * glibc has told the kernel where its record of the thread is, and the pointer lies just above.
 */
static __always_inline __u64 arch_thread_pointer(struct task_struct *task)
{
    __u64 saved = task->thread.uw.tp_value;
    __u64 record = (__u64)BPF_CORE_READ(task, clear_child_tid) - GLIBC_TID;
    if ((__u64)BPF_CORE_READ(task, robust_list) != record + GLIBC_ROBUST_LIST)
        return saved;
    if (arch_is_thread(record, saved)) {
        if (glibc_record_size != saved - record)
            glibc_record_size = saved - record;
        return saved;
    }
    if (task->pid != task->tgid)
        return saved;
    return record + (glibc_record_size ? glibc_record_size : GLIBC_USUAL_SIZE);
}

/* From the fourth pair of the auxiliary vector. Too large a guess costs only a longer copy. */
static __always_inline __u64 arch_page_size(struct task_struct *task)
{
    return task->mm->saved_auxv[6] == AUXV_PAGE_SIZE ? task->mm->saved_auxv[7] : LARGEST_PAGE_SIZE;
}

/* Returns wire flags: none if the task has no user-space state, as an io_uring worker has none. */
static __always_inline __u64 arch_read_registers(struct task_struct *task, __u64 *out, __u64 *pc)
{
    struct arch_registers *user = (void *)bpf_task_pt_regs(task);
    struct after_registers rest;
    if (bpf_probe_read_kernel(out, sizeof(user->x), user) ||
        bpf_probe_read_kernel(&rest, sizeof(rest), &user->pc) || !rest.pc ||
        (!(rest.pstate & PSTATE_32_BIT) && rest.pstate & PSTATE_LEVEL))
        return 0;
    *pc = rest.pc;
    __u64 flags = WIRE_HAS_USER;
    /* An exec keeps the call's number, but clears the register that held it. */
    if (rest.syscall >= 0 && (__s32)out[SYSCALL_REGISTER] == rest.syscall)
        flags |= WIRE_IN_SYSCALL;
    if (rest.pstate & PSTATE_32_BIT)
        flags |= WIRE_FOREIGN_CODE;
    return flags;
}

/* Where the task left user space. */
static __always_inline void arch_read_position(struct task_struct *task, __u64 *pc, __u64 *sp)
{
    struct arch_registers *user = (void *)bpf_task_pt_regs(task);
    bpf_probe_read_kernel(pc, sizeof(*pc), &user->pc);
    bpf_probe_read_kernel(sp, sizeof(*sp), &user->x[ARCH_SP]);
}

static __always_inline void arch_read_call(struct task_struct *task, struct wait_call *call)
{
    struct arch_registers *user = (void *)bpf_task_pt_regs(task);
    struct after_registers rest;
    bool failed = bpf_probe_read_kernel(call->arguments, sizeof(call->arguments), user) |
                  bpf_probe_read_kernel(&rest, sizeof(rest), &user->pc);
    call->number = failed || rest.pstate & PSTATE_32_BIT ? -1 : rest.syscall;
}

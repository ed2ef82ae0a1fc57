/* What the BPF programs know of the CPU. */
#pragma once

#include <asm/unistd.h>

#include "capture/arch.h"

#if ARCH_ARM64
#include "capture/bpf/arch_arm64.bpf.h"
#else
#include "capture/bpf/arch_x86_64.bpf.h"
#endif

/* The task must have user memory. */
static __always_inline void stack_facts_read(struct task_struct *task, struct stack_facts *facts)
{
    facts->thread_pointer = arch_thread_pointer(task);
    facts->main_top = task->mm->start_stack;
    facts->main_pages = task->mm->stack_vm * (arch_page_size(task) / ARCH_PAGE_SIZE);
    facts->signal_bottom = task->sas_ss_sp;
    facts->signal_size = task->sas_ss_size;
    facts->is_main_thread = task->pid == task->tgid;
}

/*
 * A sleep, poll or timed futex that was ever stopped or frozen goes on as restart_syscall, with the
 * same arguments. The last two have noted their address; and where a poll notes a boolean, a futex
 * has flags that are never so small.
 */
static __always_inline void read_wait_call(struct task_struct *task, struct wait_call *call)
{
    arch_read_call(task, call);
    if (call->number != __NR_restart_syscall)
        return;
    __u64 address = (__u64)BPF_CORE_READ(task, restart_block.poll.ufds);
    if (address != call->arguments[0] || address < ARCH_PAGE_SIZE)
        call->number = __NR_nanosleep;
    else if (BPF_CORE_READ(task, restart_block.poll.has_timeout) > 1)
        call->number = __NR_futex;
    else
        call->number = __NR_ppoll;
}

/* What the BPF programs know of the CPU. */
#pragma once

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

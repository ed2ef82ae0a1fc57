// SPDX-License-Identifier: MIT OR GPL-2.0
/* A task iterator that reports on one thread, without the thread's taking any part. */
#include "capture/bpf/arch.bpf.h"
#include "capture/bpf/task_numbers.bpf.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

/* Set before each run. */
__u32 asked_pid, asked_tid;
bool asks_for_context;

struct wire_thread answer;

/* A CPU may reorder two loads, unless the address of one depends on what the other gave. */
static __always_inline __u64 count_switches(struct task_struct *task, __u64 loaded_first)
{
    __asm__ volatile("%0 >>= 1" : "+r"(loaded_first) : : "memory");
    task = (void *)task + loaded_first;
    return BPF_CORE_READ(task, nvcsw) + BPF_CORE_READ(task, nivcsw);
}

static __always_inline void read_context(struct task_struct *task)
{
    struct wire_sample *sample = &answer.sample;
    bpf_probe_read_kernel(sample->thread_name, sizeof(sample->thread_name), task->comm);
    long size = bpf_get_task_stack(task, answer.kernel_frames, sizeof(answer.kernel_frames), 0);
    answer.kernel_frame_count = size > 0 ? size / sizeof(__u64) : 0;

    struct mm_struct *mm = task->mm;
    if (!mm || !mm->start_code)
        return;
    sample->flags = arch_read_registers(task, sample->registers, &sample->pc);
    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
        sample->flags |= WIRE_IN_EXEC;
    sample->image = mm->start_stack;
    sample->code_pages = mm->exec_vm;
    read_wait_call(task, &answer.call);
    stack_facts_read(task, &answer.stacks);
}

SEC("iter/task")
int probe_thread(struct bpf_iter__task *context)
{
    /* Before Linux 6.1 this sees every task. */
    struct task_struct *task = context->task;
    if (!task || number_of(task) != asked_tid || number_of(task->group_leader) != asked_pid)
        return 0;
    answer.found = true;
    /* In this order: the scheduler counts a switch before the thread has left its CPU. */
    answer.on_cpu = is_on_cpu(task);
    answer.switches = count_switches(task, answer.on_cpu);
    answer.state = task->__state | task->exit_state;
    if (asks_for_context && !answer.on_cpu && !task->exit_state)
        read_context(task);
    return 0;
}

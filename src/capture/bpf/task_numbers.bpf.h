/* The ids that tasks have in our PID namespace. */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"

/* Set before loading. */
const volatile __u32 our_namespace;

/* How deep our PID namespace is nested, plus one; 0 until a task has shown us. */
__u32 level_plus_one;

static __always_inline __u32 number_at_level(struct pid *pid, __u32 level)
{
    struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
                          (__u64)level * bpf_core_type_size(struct upid);
    return BPF_CORE_READ(number, ns, ns.inum) == our_namespace ? BPF_CORE_READ(number, nr) : 0;
}

/* The task's id in our PID namespace, or 0 if it has none there. */
static __noinline __u32 number_of(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    if (!pid)
        return 0;
    __u32 deepest = BPF_CORE_READ(pid, level);
    __u32 known = level_plus_one;
    if (known)
        return known - 1 <= deepest ? number_at_level(pid, known - 1) : 0;
    for (__u32 level = 0; level <= 32 && level <= deepest; level++) {
        __u32 number = number_at_level(pid, level);
        if (number) {
            level_plus_one = level + 1;
            return number;
        }
    }
    return 0;
}

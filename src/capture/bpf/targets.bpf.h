/* Which tasks are ours to look at. Nothing else of a task is read before this says so. */
#pragma once

#include "capture/bpf/cgroups.bpf.h"
#include "capture/bpf/task_numbers.bpf.h"
#include "capture/bpf/timing.bpf.h"
#include "capture/bpf/wire.h"

/* Set before loading. */
const volatile bool follow_children;
const volatile bool follow_everything;
const volatile bool may_ignore;

__u64 unfollowed;

/* Forks and execs by targets; see respite.h. */
__u64 program_starts;
bool wakes_at_start;

static __always_inline void wake_reader(void)
{
    struct wire_header nothing = {WIRE_WAKE};
    bpf_ringbuf_output(&ring, &nothing, sizeof(nothing), BPF_RB_FORCE_WAKEUP);
}

static __always_inline void count_start(void)
{
    __sync_fetch_and_add(&program_starts, 1);
    if (wakes_at_start)
        wake_reader();
}

struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, WIRE_MAX_TARGETS);
    __type(key, __u32);
    __type(value, struct wire_target);
} targets SEC(".maps");

struct ended_target {
    __u64 start_time;
    __u32 pid;
};

/*
 * A process leaves `targets` when it begins to exit, so that its id can be used again, yet it still
 * has its memory to free. It is known here meanwhile, by its id in the first namespace.
 */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 1024);
    __type(key, __u32);
    __type(value, struct ended_target);
} ended SEC(".maps");

/* By process id, or by the key of some cgroups. What falls out is put back at its next sample. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, WIRE_IGNORED);
    __type(key, __u64);
    __type(value, struct wire_ignored);
} ignored SEC(".maps");

/* The task's process id if it is a target, else 0. */
static __always_inline __u32 find_target(struct task_struct *task, struct wire_target *settings)
{
    __u32 pid = number_of(task->group_leader);
    struct wire_target *target = pid ? bpf_map_lookup_elem(&targets, &pid) : 0;
    if (target)
        *settings = *target;
    if (target || follow_everything)
        return pid;
    if (!(task->flags & PF_EXITING))
        return 0;
    __u32 tgid = task->tgid;
    struct ended_target *gone = bpf_map_lookup_elem(&ended, &tgid);
    return gone && gone->start_time == task->group_leader->start_time ? gone->pid : 0;
}

static __always_inline bool is_ignored(struct task_struct *task, __u64 pid, __u64 cgroups)
{
    if (bpf_map_lookup_elem(&ignored, &cgroups))
        return true;
    const struct wire_ignored *process = bpf_map_lookup_elem(&ignored, &pid);
    return process && process->cgroups == cgroups &&
           (!task->mm || task->mm->start_stack == process->image);
}

/* Whether a target is sampled where it is now. `cgroups` gets its key, or 0. */
static __always_inline bool is_admitted(struct task_struct *task, __u32 pid, __u64 *cgroups)
{
    if (wanted_cgroup && !is_in_wanted_cgroup(task))
        return false;
    *cgroups = tell_cgroups ? find_cgroups_key(task) : 0;
    return !may_ignore || !is_ignored(task, pid, *cgroups);
}

/* The same for the current task, whose cgroups are then noted. */
static __always_inline bool admit_target(struct task_struct *task, __u32 pid, __u64 *cgroups)
{
    if (!is_admitted(task, pid, cgroups))
        return false;
    if (tell_cgroups)
        note_cgroups(*cgroups);
    return true;
}

/* At an exec: the next program may be one that is wanted. */
static __always_inline void stop_ignoring(__u64 pid)
{
    if (may_ignore)
        bpf_map_delete_elem(&ignored, &pid);
}

static __always_inline void inherit_ignoring(__u64 parent, __u64 child)
{
    const struct wire_ignored *process = bpf_map_lookup_elem(&ignored, &parent);
    if (process)
        bpf_map_update_elem(&ignored, &child, process, BPF_ANY);
    else
        bpf_map_delete_elem(&ignored, &child);
}

TIMED_TRACEPOINT("sched_process_fork", on_fork)
{
    struct task_struct *child = (void *)context->args[1];
    if (!(follow_children || follow_everything) ||
        BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid))
        return;
    __u32 parent_pid = number_of(bpf_get_current_task_btf()->group_leader);
    if (may_ignore && parent_pid)
        inherit_ignoring(parent_pid, number_of(child));
    struct wire_target *parent = bpf_map_lookup_elem(&targets, &parent_pid);
    if (!parent)
        return;
    __u32 pid = number_of(child);
    if (pid && bpf_map_update_elem(&targets, &pid, parent, BPF_ANY) && !follow_everything)
        __sync_fetch_and_add(&unfollowed, 1);
    count_start();
}

TIMED_TRACEPOINT("sched_process_exit", on_exit)
{
    struct task_struct *task = bpf_get_current_task_btf();
    if (task->signal->live.counter)
        return;
    __u32 pid = number_of(task->group_leader);
    if (!bpf_map_lookup_elem(&targets, &pid))
        return;
    struct ended_target gone;
    __builtin_memset(&gone, 0, sizeof(gone));
    gone.start_time = task->group_leader->start_time;
    gone.pid = pid;
    __u32 tgid = task->tgid;
    bpf_map_update_elem(&ended, &tgid, &gone, BPF_ANY);
    bpf_map_delete_elem(&targets, &pid);
}

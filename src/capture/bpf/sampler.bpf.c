// SPDX-License-Identifier: MIT OR GPL-2.0
/* Runs at each tick of each CPU: drops tasks that are not targets, and snapshots those that are. */
#include "capture/bpf/kernel_names.bpf.h"
#include "capture/bpf/stacks.bpf.h"
#include "capture/bpf/targets.bpf.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

/* Set before loading: user space is woken once this many bytes wait in the ring. */
const volatile __u64 wake_level;

__u64 kernel_time;
__u64 lost;

enum {
    CODE_SEEN_BITS = 12,
    LEAST_WAKE_INTERVAL = 2000000, /* nanoseconds */
};

__u32 code_seen[1 << CODE_SEEN_BITS];
__u64 last_wake;

/* Whose samples were lost, as far as there is room to say. User space empties it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 256);
    __type(key, __u32);
    __type(value, __u64);
} lost_by_pid SEC(".maps");

static __always_inline void count_lost(__u32 pid)
{
    __u64 one = 1;
    __sync_fetch_and_add(&lost, 1);
    __u64 *count = bpf_map_lookup_elem(&lost_by_pid, &pid);
    if (count)
        __sync_fetch_and_add(count, 1);
    else
        bpf_map_update_elem(&lost_by_pid, &pid, &one, BPF_NOEXIST);
}

static __always_inline int snapshot_user(struct task_struct *task, struct wire_target target,
                                         struct wire_sample *sample)
{
    struct mm_struct *mm = task->mm;
    if (!mm || sample->flags & WIRE_KERNEL_THREAD)
        return 0;
    if (BPF_CORE_READ_BITFIELD_PROBED(task, in_execve)) {
        /* The new memory is being built, and the registers belong to the old. */
        if (!mm->start_code)
            return 0;
        sample->flags |= WIRE_IN_EXEC;
    }
    if (!arch_read_registers(task, sample))
        return 0;
    sample->flags |= WIRE_HAS_USER;
    sample->image = mm->start_stack;
    sample->code_pages = mm->exec_vm;
    struct stack_request request = {
        .sp = sample->registers[ARCH_SP],
        .fp = sample->registers[ARCH_FP],
        .goroutine_slot = target.goroutine_slot,
    };
    int chunks = copy_user_stacks(&request);
    sample->resume_pc = request.resume_pc;
    sample->resume_sp = request.resume_sp;
    return chunks;
}

/*
 * User space must open a process's files while it can still reach them, so it is woken for the
 * first sample after a process's code changes. Waking at every mapping would cost the target an
 * interrupt each time, sampled or not.
 */
static __always_inline bool is_new_code(const struct wire_sample *sample)
{
    if (!(sample->flags & WIRE_HAS_USER))
        return false;
    __u64 signature = (sample->image + (sample->code_pages << 32)) * 0x9e3779b97f4a7c15;
    __u32 *seen = &code_seen[signature >> (64 - CODE_SEEN_BITS)];
    if (*seen == (__u32)(signature >> 16) || sample->time - last_wake < LEAST_WAKE_INTERVAL)
        return false;
    *seen = signature >> 16;
    last_wake = sample->time;
    return true;
}

SEC("perf_event")
int on_tick(struct arch_registers *tick)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct wire_target target = {0};
    __u32 pid = find_target(task, &target);
    if (!pid)
        return 0;

    struct wire_sample *sample = bpf_ringbuf_reserve(&ring, sizeof(*sample), 0);
    if (!sample) {
        count_lost(pid);
        return 0;
    }
    /* Read after reserving, so that a record not yet in the ring is later than any time so far. */
    __u64 start = bpf_ktime_get_ns();
    sample->time = start;
    sample->pid = pid;
    sample->tid = task->pid == task->tgid ? pid : number_of(task);
    sample->flags = task->flags & PF_KTHREAD ? WIRE_KERNEL_THREAD : 0;
    bpf_get_current_comm(sample->thread_name, sizeof(sample->thread_name));
    int chunks = arch_in_kernel(tick) ? copy_kernel_frames(tick) : 0;
    chunks += snapshot_user(task, target, sample);
    sample->header = (struct wire_header){WIRE_SAMPLE, bpf_get_smp_processor_id(), chunks};

    bool wake = is_new_code(sample) || bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= wake_level;
    bpf_ringbuf_submit(sample, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
    __sync_fetch_and_add(&kernel_time, bpf_ktime_get_ns() - start);
    return 0;
}

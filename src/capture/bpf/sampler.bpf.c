// SPDX-License-Identifier: MIT OR GPL-2.0
/* Runs at each tick of each CPU: drops tasks that are not targets, and snapshots those that are. */
#include "capture/bpf/context.bpf.h"
#include "capture/bpf/events.bpf.h"
#include "capture/bpf/kernel_names.bpf.h"
#include "capture/bpf/stacks.bpf.h"
#include "capture/bpf/targets.bpf.h"
#include "capture/bpf/waits.bpf.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

/* Set before loading: user space is woken once this many bytes wait in the ring. */
const volatile __u64 wake_level;

enum {
    CODE_SEEN_BITS = 12,
    LEAST_WAKE_INTERVAL = 2000000, /* nanoseconds */
    INTERPRETER_SLOTS = 64,
    /* From an exec until its libraries are mapped. */
    LOADING_TIME = 10000000,
};

__u32 code_seen[1 << CODE_SEEN_BITS];
__u64 last_wake;

/* Programs that have been seen to run an interpreter, by the size of their code. */
__u32 interpreters[INTERPRETER_SLOTS];
/* Until then, user space should look for new code without waiting to be woken. */
__u64 watchful_until;

static __always_inline int snapshot_user(struct task_struct *task, const struct tick *tick,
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
    sample->flags |= arch_read_registers(task, sample->registers, &sample->pc);
    if (!(sample->flags & WIRE_HAS_USER))
        return 0;
    sample->image = mm->start_stack;
    sample->code_pages = mm->exec_vm;
    struct stack_request request = {
        .sp = sample->registers[ARCH_SP],
        .fp = sample->registers[ARCH_FP],
        .goroutine = sample->registers[ARCH_GOROUTINE_REGISTER],
        .goroutine_slot = tick->target.goroutine_slot,
        .hint = tick->stack,
    };
    stack_facts_read(task, &request.facts);
    int chunks = copy_user_stacks(&request);
    sample->resume_pc = request.resume_pc;
    sample->resume_sp = request.resume_sp;
    sample->resume_link = request.resume_link;
    return chunks;
}

static __always_inline bool may_wake(__u64 now)
{
    if (now - last_wake < LEAST_WAKE_INTERVAL)
        return false;
    last_wake = now;
    return true;
}

/*
 * User space must open a process's files while it can still reach them, so it is woken for the
 * first sample after a process's code changes. Waking at every mapping would cost the target an
 * interrupt each time, sampled or not. The first with a context does the same, for its keys.
 */
static __always_inline bool is_new_code(const struct wire_sample *sample)
{
    if (!(sample->flags & WIRE_HAS_USER))
        return false;
    __u64 signature = sample->image + (sample->code_pages << 32);
    signature = (signature + !!(sample->flags & WIRE_HAS_CONTEXT)) * 0x9e3779b97f4a7c15;
    __u32 *seen = &code_seen[signature >> (64 - CODE_SEEN_BITS)];
    if (*seen == (__u32)(signature >> 16) || !may_wake(sample->time))
        return false;
    *seen = signature >> 16;
    return true;
}

static __always_inline __u32 *find_interpreter(struct task_struct *task, __u32 *signature)
{
    *signature = task->mm->end_code - task->mm->start_code;
    return &interpreters[(*signature * 0x9e3779b1U >> 16) % INTERPRETER_SLOTS];
}

/*
 * A walker must be set before a process's first sample, or a short one would have few whole stacks.
 * So user space is woken by the exec of any program that is likely to need one.
 */
TIMED_TRACEPOINT("sched_process_exec", on_exec)
{
    struct task_struct *task = bpf_get_current_task_btf();
    __u32 pid = number_of(task);
    stop_ignoring(pid);
    struct wire_target *target = bpf_map_lookup_elem(&targets, &pid);
    if (target) {
        *target = (struct wire_target){0};
        count_start();
    }
    __u32 signature;
    if (!pid || !(target || follow_everything) || *find_interpreter(task, &signature) != signature)
        return;
    watchful_until = bpf_ktime_get_ns() + LOADING_TIME;
    wake_reader();
}

static __always_inline bool prepare_walk(struct task_struct *task, struct tick *tick)
{
    if (!task->mm || !task->mm->start_code || BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) ||
        !arch_read_registers(task, tick->registers, &tick->pc))
        return false;
    tick->thread_pointer = arch_thread_pointer(task);
    tick->salt = (task->group_leader->start_time + task->self_exec_id) ^ (__u64)tick->pid << 40;
    __u32 signature;
    __u32 *interpreter = find_interpreter(task, &signature);
    if (*interpreter != signature)
        *interpreter = signature;
    return true;
}

static __always_inline void reset_tick(struct tick *tick, __u64 start, enum gauge gauge,
                                       __u64 weight)
{
    tick->start = start;
    tick->gauge = gauge;
    tick->weight = weight;
    tick->stack = (struct stack_hint){0};
    tick->rounds = tick->report_size = 0;
    tick->dropped = tick->faulted = false;
}

/* False if the current task is not to be sampled. */
static __always_inline bool begin_tick(struct tick *tick, __u64 start, enum gauge gauge)
{
    struct task_struct *task = bpf_get_current_task_btf();
    tick->target = (struct wire_target){0};
    tick->pid = find_target(task, &tick->target);
    if (!tick->pid || !admit_target(task, tick->pid, &tick->cgroups))
        return false;
    reset_tick(tick, start, gauge, 0);
    return true;
}

static __always_inline void pass_on(void *context, void *chain, struct tick *tick)
{
    if (tick->target.token && prepare_walk(bpf_get_current_task_btf(), tick))
        bpf_tail_call(context, chain, tick->target.program);
    bpf_tail_call(context, chain, WIRE_SNAPSHOT_PROGRAM);
}

static __always_inline struct wire_sample *begin_sample(const struct tick *tick)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct wire_sample *sample = tick->dropped ? 0 : bpf_ringbuf_reserve(&ring, sizeof(*sample), 0);
    if (!sample)
        return 0;
    /* Read after reserving, so that a record not yet in the ring is later than any time so far. */
    sample->time = bpf_ktime_get_ns();
    sample->pid = tick->pid;
    sample->cgroups = tick->cgroups;
    sample->gauge = tick->gauge;
    sample->weight = tick->weight;
    sample->tid = task->pid == task->tgid ? tick->pid : number_of(task);
    sample->flags = task->flags & PF_KTHREAD ? WIRE_KERNEL_THREAD : 0;
    sample->token = tick->target.token;
    sample->report_size = tick->report_size;
    bpf_get_current_comm(sample->thread_name, sizeof(sample->thread_name));
    return sample;
}

/* `chunks` are those of the kernel's frames. */
static __always_inline void end_sample(const struct tick *tick, struct wire_sample *sample,
                                       int chunks)
{
    chunks += snapshot_user(bpf_get_current_task_btf(), tick, sample);
    if (tick->target.context.places[0].model)
        chunks += copy_context(&tick->target.context, sample);
    sample->header = (struct wire_header){WIRE_SAMPLE, bpf_get_smp_processor_id(), chunks};

    bool wake = is_new_code(sample) || (tick->faulted && may_wake(sample->time)) ||
                bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) >= wake_level;
    bpf_ringbuf_submit(sample, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

SEC("perf_event")
int on_tick(void *context)
{
    __u64 start = bpf_ktime_get_ns();
    struct tick *tick = value_of(&ticks);
    if (tick && tick->is_busy)
        return 0;
    if (tick && begin_tick(tick, start, GAUGE_CPU))
        pass_on(context, &programs, tick);
    return charge_since(start);
}

SEC("perf_event")
int on_event(struct event_context *context)
{
    __u64 index = bpf_get_attach_cookie(context) % MAX_EVENTS;
    if (skip_event(index))
        return 0;
    struct task_struct *task = bpf_get_current_task_btf();
    struct wire_target target = {0};
    __u32 pid = find_target(task, &target);
    struct tick *tick = value_of(&ticks);
    __u64 cgroups;
    if (!pid || !tick || !is_admitted(task, pid, &cgroups))
        return 0;
    __u64 start = bpf_ktime_get_ns();
    __u64 weight = weigh_event(context, index, start);
    if (weight && tick->is_busy)
        count_lost(pid, GAUGE_EVENT + index, weight);
    if (!weight || tick->is_busy)
        return charge_since(start);
    set_busy(tick, true);
    /* That may wait for a lock, which an NMI must not. */
    if (tell_cgroups && !event_rates[index].is_counter)
        note_cgroups(cgroups);
    tick->pid = pid;
    tick->target = target;
    tick->cgroups = cgroups;
    reset_tick(tick, start, GAUGE_EVENT + index, weight);
    pass_on(context, &programs, tick);
    set_busy(tick, false);
    return 0;
}

SEC("perf_event")
int take_snapshot(struct arch_registers *interrupted)
{
    struct tick *tick = value_of(&ticks);
    if (!tick)
        return 0;
    struct wire_sample *sample = begin_sample(tick);
    if (sample)
        end_sample(tick, sample, arch_in_kernel(interrupted) ? copy_kernel_frames(interrupted) : 0);
    else
        count_lost(tick->pid, tick->gauge, tick->weight);
    charge_since(tick->start);
    set_busy(tick, false);
    return 0;
}

/* User space chooses the tracepoint. */
SEC("raw_tp")
int on_woken(void *context)
{
    struct waiting_cpu *cpu = value_of(&waiting_cpus);
    if (cpu && !nudges && cpu->running != bpf_get_current_task())
        make_up_for_switch(context, cpu);
    if (!cpu || !cpu->owed_to || cpu->owed_to != bpf_get_current_task())
        return 0;
    __u64 start = bpf_ktime_get_ns();
    struct tick *tick = value_of(&ticks);
    if (!tick || tick->is_busy)
        return 0;
    set_busy(tick, true);
    cpu->owed_to = 0;
    if (!explain_wait(bpf_get_current_task_btf(), cpu))
        lose_wait(cpu->pid, &cpu->wait);
    else if (begin_tick(tick, start, GAUGE_WAIT))
        pass_on(context, &wait_programs, tick);
    set_busy(tick, false);
    return charge_since(start);
}

/* Apart, since its caller has no stack to spare on arm64. Without a sample, the wait is lost. */
__noinline int add_wait(struct wire_sample *sample, __u32 pid)
{
    const struct waiting_cpu *cpu = value_of(&waiting_cpus);
    if (!cpu)
        return 0;
    if (!sample) {
        lose_wait(pid, &cpu->wait);
        return 0;
    }
    sample->wait = cpu->wait;
    return copy_saved_frames(cpu->kernel_frames, cpu->kernel_size);
}

SEC("raw_tp")
int take_wait_snapshot(void *context __attribute__((unused)))
{
    struct tick *tick = value_of(&ticks);
    if (!tick)
        return 0;
    struct wire_sample *sample = begin_sample(tick);
    int chunks = add_wait(sample, tick->pid);
    if (sample)
        end_sample(tick, sample, chunks);
    charge_since(tick->start);
    set_busy(tick, false);
    return 0;
}

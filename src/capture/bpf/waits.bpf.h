/*
 * Samples waits in proportion to their length.
 *
 * A switch only notes the time. When a thread gets a CPU again we know how long it waited, and can
 * choose: a wait of a period or more always, at its own weight, and shorter ones once in each
 * period of their sum. Its stack is still as it was, but can be read only once it is the current
 * task. So the snapshot is owed until `on_woken`, which comes before the thread is back in user
 * space.
 */
#pragma once

#include "capture/bpf/losses.bpf.h"
#include "capture/bpf/targets.bpf.h"
#include "capture/bpf/wait_cause.bpf.h"
#include "capture/bpf/waiters.bpf.h"

enum {
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_HALTED = 0xc, /* stopped, or traced */
    TASK_DEAD = 0x80,

    PACE_PERIODS = 16,               /* over which the rate of samples is judged */
    PACE_SAMPLES = 3 * PACE_PERIODS, /* the most that a CPU should take in them */
    MAX_THINNING = 20,
    /* Nanoseconds. A CPU that switches this often pays enough for that, and takes fewer samples. */
    HECTIC_SWITCH = 20000,
    HECTIC_PERIOD = 8000000,
    /* One in so many, since a clock costs much. A prime, so as not to keep step with a program. */
    TIMED_SWITCHES = 61,
};

/* For tests: `on_switch` acts as if it had not been told who arrives. */
const volatile bool misses_arrivals;

/* Set by user space. Nothing is tracked while the period is 0. */
__u64 wait_period;
__u64 waits_settled_at;
bool nudges;

__u64 target_switches; /* roughly */

struct waiting_cpu {
    __u64 running; /* the task that was last seen to arrive */
    __u64 owed_to; /* a task; or 0 */
    __u32 pid, state;
    __u64 pc, sp, run_delay;
    struct wire_wait wait;

    __u64 paced_since;
    __u32 paced_samples, paced_switches;
    __u32 thinning; /* how many times the period is doubled */
    __u32 switches;

    __u32 kernel_size;
    __u64 kernel_frames[WIRE_MAX_KERNEL_FRAMES];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct waiting_cpu);
} waiting_cpus SEC(".maps");

/* Programs can pass only to their own kind, so this has second copies of those in `programs`. */
struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, WIRE_PROGRAMS);
    __type(key, __u32);
    __type(value, __u32);
} wait_programs SEC(".maps");

/*
 * Before Linux 6.16 no tracepoint runs in the woken task. But writing here makes the CPU interrupt
 * itself as soon as the switch is over, and that has one.
 */
struct {
    __uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
    __type(key, __u32);
    __type(value, __u32);
} nudgers SEC(".maps");

static __always_inline __u64 run_delay_of(struct task_struct *task)
{
    return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

static __always_inline __u32 find_waiting_target(struct task_struct *task)
{
    struct wire_target unused;
    return task->flags & PF_KTHREAD ? 0 : find_target(task, &unused);
}

/* Only the part of it that user space has not yet counted for itself. */
static __always_inline void lose_wait(__u32 pid, const struct wire_wait *wait)
{
    __u64 weight = wait->weight;
    if (wait->start < waits_settled_at && weight == wait->end - wait->start)
        weight = wait->end > waits_settled_at ? wait->end - waits_settled_at : 0;
    count_lost(pid, GAUGE_WAIT, weight);
}

/* The task is leaving a CPU that we did not see it get. */
static __always_inline void lose_unseen_wait(struct task_struct *task, __u64 start)
{
    __u64 end = bpf_ktime_get_ns() - (task->se.sum_exec_runtime - task->se.prev_sum_exec_runtime);
    __u32 pid = (__s64)(end - start) > 0 ? find_waiting_target(task) : 0;
    __u64 cgroups;
    if (pid && is_admitted(task, pid, &cgroups))
        lose_wait(pid, &(struct wire_wait){start, end, end - start});
}

static __always_inline struct wire_waiter *find_leaving(struct task_struct *task, __u32 state)
{
    if (task->flags & PF_KTHREAD)
        return 0;
    struct wire_waiter *waiter = find_waiter(task);
    if (waiter && waiter->since)
        lose_unseen_wait(task, waiter->since);
    if (state & TASK_DEAD) {
        remove_waiter(task->pid);
        return 0;
    }
    return waiter || !find_waiting_target(task) ? waiter : add_waiter(task);
}

static __always_inline struct wire_waiter *find_arriving(struct task_struct *task)
{
    if (task->flags & PF_KTHREAD)
        return 0;
    struct wire_waiter *waiter = find_waiter(task);
    if (waiter || task->nvcsw + task->nivcsw || !find_waiting_target(task))
        return waiter;
    /* It has waited for a CPU since it was made. */
    waiter = add_waiter(task);
    if (waiter)
        waiter->since = task->start_time;
    return waiter;
}

/*
 * Lays a thread's short waits end to end, with one point at random in each period of them. Returns
 * how many points this one covers. Unlike a coin for each wait, that leaves totals all but exact.
 */
static __always_inline __u32 count_points(struct wire_waiter *waiter, __u64 length, __u64 period)
{
    __u64 scale = period >> 20 ? 12 : 0; /* so that nothing overflows */
    __u64 from = waiter->phase;
    __u64 to = from + (length << (32 - scale)) / (period >> scale);
    __u32 points = from <= waiter->point && waiter->point < to;
    waiter->phase = to;
    if (to >> 32) {
        waiter->point = bpf_get_prandom_u32();
        points += waiter->point < waiter->phase;
    }
    return points;
}

/* However many threads there are, a CPU takes a bounded number of samples. */
static __always_inline void adjust_thinning(struct waiting_cpu *cpu, __u64 now)
{
    __u64 elapsed = now - cpu->paced_since;
    __u64 spans = elapsed / (PACE_PERIODS * wait_period);
    __u64 switches = cpu->switches - cpu->paced_switches;
    __u64 least = switches * HECTIC_SWITCH > elapsed ? HECTIC_PERIOD : 0;
    __u64 period = wait_period << cpu->thinning;
    if (!spans || period < least)
        cpu->thinning += cpu->thinning < MAX_THINNING;
    else if (cpu->paced_samples < PACE_SAMPLES / 4 && period >= 2 * least)
        cpu->thinning -= spans < cpu->thinning ? spans : cpu->thinning;
    cpu->paced_since = now;
    cpu->paced_samples = 0;
    cpu->paced_switches = cpu->switches;
}

static __always_inline void choose(void *context, struct waiting_cpu *cpu, struct task_struct *task,
                                   struct wire_waiter *waiter, __u64 now)
{
    __u64 start = waiter->since;
    waiter->since = 0;
    if (!start || now <= start)
        return;
    if (cpu->paced_samples >= PACE_SAMPLES || now - cpu->paced_since >= PACE_PERIODS * wait_period)
        adjust_thinning(cpu, now);
    __u64 period = wait_period << cpu->thinning;
    __u64 length = now - start;
    __u64 weight = length >= period ? length : count_points(waiter, length, period) * period;
    cpu->pid = weight ? find_waiting_target(task) : 0;
    __u64 cgroups;
    if (!cpu->pid || !is_admitted(task, cpu->pid, &cgroups))
        return;
    cpu->paced_samples++;
    cpu->owed_to = (__u64)task;
    cpu->state = waiter->state;
    cpu->run_delay = waiter->run_delay;
    cpu->wait = (struct wire_wait){start, now, weight};
    arch_read_position(task, &cpu->pc, &cpu->sp);
    /* Now, so that they are those that user space sees of a thread that still waits. */
    long size = bpf_get_task_stack(task, cpu->kernel_frames, sizeof(cpu->kernel_frames), 0);
    cpu->kernel_size = size > 0 ? size : 0;
    __u32 nothing = 0;
    if (nudges)
        bpf_perf_event_output(context, &nudgers, BPF_F_CURRENT_CPU, &nothing, sizeof(nothing));
}

SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
    bool is_preempted = (__u8)arguments[0];
    struct task_struct *previous = (void *)arguments[1]; /* NOLINT(performance-no-int-to-ptr) */
    struct task_struct *next = (void *)arguments[2];     /* NOLINT(performance-no-int-to-ptr) */
    struct waiting_cpu *cpu = value_of(&waiting_cpus);
    if (!cpu || !wait_period)
        return 0;
    __u64 timed_from = ++cpu->switches % TIMED_SWITCHES ? 0 : bpf_ktime_get_ns();
    if (cpu->owed_to)
        lose_wait(cpu->pid, &cpu->wait);
    cpu->owed_to = 0;

    __u32 state = is_preempted ? 0 : previous->__state;
    struct wire_waiter *leaving = find_leaving(previous, state);
    __u64 now = 0;
    if (leaving) {
        now = bpf_ktime_get_ns();
        leaving->state = state;
        leaving->run_delay = run_delay_of(previous);
        leaving->since = now;
        if (timed_from)
            __sync_fetch_and_add(&target_switches, TIMED_SWITCHES);
    }
    cpu->running = misses_arrivals ? 0 : (__u64)next;
    struct wire_waiter *arriving = misses_arrivals ? 0 : find_arriving(next);
    if (arriving)
        choose(arguments, cpu, next, arriving, now ? now : bpf_ktime_get_ns());
    if (timed_from)
        charge(TIMED_SWITCHES * (bpf_ktime_get_ns() - timed_from));
    return 0;
}

/* Some kernels leave out `sched_switch` now and then. This runs in the task that it brought. */
static __always_inline void make_up_for_switch(void *context, struct waiting_cpu *cpu)
{
    struct task_struct *task = bpf_get_current_task_btf();
    cpu->running = (__u64)task;
    struct wire_waiter *waiter = wait_period ? find_arriving(task) : 0;
    if (waiter)
        choose(context, cpu, task, waiter, bpf_ktime_get_ns());
    /* By now they end in this program. */
    cpu->kernel_size = 0;
}

/* Completes the wait that the current task is owed a snapshot of. False if it is too late. */
static __always_inline bool explain_wait(struct task_struct *task, struct waiting_cpu *cpu)
{
    __u64 pc, sp;
    arch_read_position(task, &pc, &sp);
    if (pc != cpu->pc || sp != cpu->sp)
        return false;
    struct wire_wait *wait = &cpu->wait;
    wait->queued = run_delay_of(task) - cpu->run_delay;
    struct wait_call call;
    read_wait_call(task, &call);
    if (!cpu->state)
        wait->reason = WAIT_RUN_QUEUE;
    else if (cpu->state & TASK_HALTED)
        wait->reason = WAIT_STOPPED;
    else if (BPF_CORE_READ_BITFIELD_PROBED(task, in_iowait))
        wait->reason = WAIT_DISK;
    else
        wait->reason = wait_choose(0, &call, cpu->state & TASK_UNINTERRUPTIBLE);
    wait->futex = wait_futex_of(&call);
    return true;
}

/* Lists the threads that are waiting, and begins to track those that did so before we watched. */
SEC("iter/task")
int list_waiters(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    if (!task || task->exit_state || is_on_cpu(task))
        return 0;
    struct wire_listed_waiter listed = {task->pid, .pid = find_waiting_target(task)};
    if (!listed.pid || !is_admitted(task, listed.pid, &listed.cgroups))
        return 0;
    struct wire_waiter *waiter = find_waiter(task);
    if (!waiter && (waiter = add_waiter(task))) {
        waiter->state = task->__state;
        waiter->run_delay = run_delay_of(task);
        waiter->since = bpf_ktime_get_ns();
    }
    listed.since = waiter ? waiter->since : 0;
    listed.tid = number_of(task);
    if (listed.since)
        bpf_seq_write(context->meta->seq, &listed, sizeof(listed));
    return 0;
}

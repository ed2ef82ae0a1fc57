/* Makes a BPF program of the walker that was included before this. */
#pragma once

#include "capture/walker.h"

char program_license[] SEC("license") = "Dual MIT/GPL";

enum {
    /* The program calls itself for more, which unlike a nested loop costs no depth of calls. */
    STEPS_A_ROUND = 512,
    /* Nanoseconds. The target waits meanwhile, and must be left some of its time. */
    LONGEST_WALK = 750000,
};

_Static_assert((int)WALKER_LAYOUT_SIZE == (int)WIRE_LAYOUT_SIZE &&
                   (int)WALKER_REGISTERS == (int)WIRE_REGISTERS,
               "these are copied whole");
_Static_assert(WALKER_MAX_STEPS / STEPS_A_ROUND + 1 <= 32, "the kernel's limit on tail calls");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct walker));
} walkers SEC(".maps");

__noinline int report_end(struct walker *walker, int status)
{
    if (walker)
        walker_finish(walker, status);
    return 0;
}

static __always_inline void prepare(struct walker *walker, const struct tick *tick,
                                    const struct wire_walker_tables *shared)
{
    /* Layouts never change, so the last one may still be here. */
    __u64 layout = tick->target.layout;
    if (walker->host[0] != layout) {
        walker->host[0] = layout;
        WALKER_OPAQUE(layout);
        bpf_probe_read_kernel(walker->layout, sizeof(walker->layout),
                              shared->layouts[layout % WIRE_LAYOUTS]);
    }
    walker->bias = tick->target.bias;
    walker->thread_pointer = tick->thread_pointer;
    walker->salt = tick->salt;
    walker->pc = tick->pc;
    __builtin_memcpy(walker->registers, tick->registers, sizeof(walker->registers));
    walker_reset(walker, tick->start);
}

SEC("perf_event")
int walk(void *context)
{
    struct tick *tick = value_of(&ticks);
    struct walker *walker = value_of(&walkers);
    struct wire_walker_tables *shared = value_of(&tables);
    if (!tick || !walker || !shared)
        return 0;
    __u64 thread = walker_mix(tick->salt, tick->thread_pointer);
    struct wire_hint *hint = &shared->hints[thread % WIRE_HINTS];
    int status = WALKER_ON;
    if (!tick->rounds++) {
        prepare(walker, tick, shared);
        __u64 hinted = hint->value;
        walker->hint = (hint->check ^ hinted) == thread ? hinted : 0;
        status = walker_begin(walker);
    }
#pragma nounroll
    for (int i = 0; i < STEPS_A_ROUND && status == WALKER_ON; i++)
        status = walker_step(walker);
    if (status == WALKER_ON && walker_may_go_on(walker, tick->rounds * STEPS_A_ROUND) &&
        bpf_ktime_get_ns() - tick->start < LONGEST_WALK)
        bpf_tail_call(context, &programs, tick->target.program);
    report_end(walker, status);

    *hint = (struct wire_hint){walker->hint, thread ^ walker->hint};
    tick->stack = (struct stack_hint){walker->stack_top, walker->stack_resume};
    tick->report_size = walker->sent;
    tick->dropped = walker->dropped;
    tick->faulted = walker->faults;
    bpf_tail_call(context, &programs, WIRE_SNAPSHOT_PROGRAM);
    return 0;
}

/*
 * Samples on the perf events that were asked for, by the same way as a tick.
 *
 * A counter overflows in an NMI, and a switch is told of under the run queue's lock. Both are safe,
 * since that way takes no lock that it would wait for: the ring's is only tried in an NMI, a
 * mapping's is always only tried, and a reader is woken by an interrupt that comes later. The
 * kernel runs no perf program within another, and `is_busy` keeps those and the waits' apart.
 */
#pragma once

#include "capture/bpf/arch.bpf.h"
#include "capture/bpf/losses.bpf.h"
#include "capture/bpf/targets.bpf.h"

struct event_rate event_rates[MAX_EVENTS];

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, MAX_EVENTS);
    __type(key, __u32);
    __type(value, struct event_pace);
} event_paces SEC(".maps");

/* The kernel's struct bpf_perf_event_data. */
struct event_context {
    struct arch_registers registers;
    __u64 sample_period;
};

static __always_inline __u64 current_turn(void)
{
    return bpf_jiffies64() << 32 | (__u32)bpf_get_current_pid_tgid();
}

/* True if this occurrence has been counted, and needs nothing more. */
static __always_inline bool skip_event(__u32 index)
{
    struct event_pace *pace = bpf_map_lookup_elem(&event_paces, &index);
    return pace && pace->left && event_pace_skip(pace, current_turn());
}

/* What this occurrence in a target stands for; 0 if it is not to be sampled. */
static __always_inline __u64 weigh_event(struct event_context *context, __u64 index, __u64 now)
{
    __u32 key = index;
    struct event_pace *pace = bpf_map_lookup_elem(&event_paces, &key);
    if (!pace || index >= MAX_EVENTS)
        return 0;
    const struct event_rate *rate = &event_rates[index];
    __u64 weight = event_pace_take(pace, rate, now, bpf_get_prandom_u32(), current_turn());
    if (!weight || !rate->is_counter)
        return weight;
    weight *= context->sample_period;
    struct bpf_perf_event_value times;
    if (bpf_perf_prog_read_value((void *)context, &times, sizeof(times)))
        return weight;
    return event_pace_scale(pace, weight, times.enabled, times.running);
}

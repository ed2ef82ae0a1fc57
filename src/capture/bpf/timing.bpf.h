/* Our programs time themselves, since the kernel's own statistics are a switch for the whole
 * machine. */
#pragma once

#include "capture/bpf/tick.bpf.h"

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, __u64);
} times SEC(".maps");

static __always_inline void charge(__u64 spent)
{
    __u64 *time = value_of(&times);
    /* A tick may interrupt a tracepoint. */
    if (time)
        __sync_fetch_and_add(time, spent);
}

/* Returns 0, as a program does. */
static __always_inline int charge_since(__u64 start)
{
    charge(bpf_ktime_get_ns() - start);
    return 0;
}

/* Defines a program for a raw tracepoint. The body that follows gets `context`. */
#define TIMED_TRACEPOINT(tracepoint, name)                                            \
    static __always_inline void name##_body(struct bpf_raw_tracepoint_args *context); \
    SEC("raw_tp/" tracepoint) int name(struct bpf_raw_tracepoint_args *context)       \
    {                                                                                 \
        __u64 start = bpf_ktime_get_ns();                                             \
        name##_body(context);                                                         \
        return charge_since(start);                                                   \
    }                                                                                 \
    static __always_inline void name##_body(struct bpf_raw_tracepoint_args *context   \
                                            __attribute__((unused)))

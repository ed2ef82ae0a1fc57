/*
 * The maps that the sampler's programs share. A tick passes from `on_tick`, through the target's
 * walker if it has one, to `take_snapshot`. Walkers are loaded only once they are needed.
 */
#pragma once

#include <linux/bpf.h>
#include <stdbool.h>

#include <bpf/bpf_helpers.h>

#include "capture/bpf/wire.h"
#include "capture/stack_request.h"

struct tick {
    __u64 start;
    __u32 pid;
    struct wire_target target;
    __u64 cgroups;
    __u64 weight; /* of an event */
    __u32 gauge;
    /* A tick may interrupt a wait's snapshot, and must then leave all this, and the ring, alone. */
    bool is_busy;

    /* For the walker. */
    __u64 pc, registers[WIRE_REGISTERS];
    __u64 thread_pointer, salt;

    /* From the walker. */
    struct stack_hint stack;
    __u32 rounds, report_size;
    bool dropped, faulted;
};

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct tick);
} ticks SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PROG_ARRAY);
    __uint(max_entries, WIRE_PROGRAMS);
    __type(key, __u32);
    __type(value, __u32);
} programs SEC(".maps");

/* The only value of an array. */
static __always_inline void *value_of(void *map)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(map, &zero);
}

static __always_inline void set_busy(struct tick *tick, bool is_busy)
{
    __asm__ volatile("" : : : "memory");
    tick->is_busy = is_busy;
    __asm__ volatile("" : : : "memory");
}

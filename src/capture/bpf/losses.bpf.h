/* Counts the samples that were due, but could not be taken. */
#pragma once

#include "capture/bpf/tick.bpf.h"

struct wire_loss losses[GAUGE_COUNT];

/* Whose they were, as far as there is room to say. User space empties it. */
struct {
    __uint(type, BPF_MAP_TYPE_HASH);
    __uint(max_entries, 256);
    __type(key, struct wire_loser);
    __type(value, struct wire_loss);
} losers SEC(".maps");

static __always_inline void add_loss(struct wire_loss *loss, __u64 weight)
{
    __sync_fetch_and_add(&loss->weight, weight);
    __sync_fetch_and_add(&loss->count, 1);
}

/* The weight of a tick is 0 here, since only user space knows it. */
__noinline int count_lost(__u32 pid, __u32 gauge, __u64 weight)
{
    if (gauge >= GAUGE_COUNT)
        return 0;
    add_loss(&losses[gauge], weight);
    struct wire_loser loser = {pid, gauge};
    struct wire_loss *loss = bpf_map_lookup_elem(&losers, &loser);
    if (loss)
        add_loss(loss, weight);
    else
        bpf_map_update_elem(&losers, &loser, &(struct wire_loss){1, weight}, BPF_NOEXIST);
    return 0;
}

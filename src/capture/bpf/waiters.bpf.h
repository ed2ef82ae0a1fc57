/*
 * The threads whose waits are tracked, by their ids in the first PID namespace. It is looked in
 * twice at every switch. An array needs no call to the kernel for that, where a hash map needs
 * several.
 *
 * A thread that takes its leader's id in an exec is running meanwhile, so no wait goes astray.
 */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"
#include "capture/bpf/wire.h"

__u64 untracked_waits;

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, WIRE_WAITER_ROWS);
    __type(key, __u32);
    __type(value, struct wire_waiter_row);
} waiters SEC(".maps");

static __always_inline struct wire_waiter_row *find_row(__u32 id)
{
    __u32 index = id % WIRE_WAITER_ROWS;
    return bpf_map_lookup_elem(&waiters, &index);
}

static __always_inline struct wire_waiter *find_waiter(struct task_struct *task)
{
    __u32 id = task->pid;
    struct wire_waiter_row *row = find_row(id);
    __u64 place = row ? wire_waiter_place(row, id) : WIRE_ROW_LENGTH;
    __asm__ volatile("" : "+r"(place)); /* or the compiler drops the check */
    return row && place < WIRE_ROW_LENGTH ? &row->waiters[place] : 0;
}

/* These two are global, so that they are verified only once. */

__noinline int claim_place(__u32 id)
{
    struct wire_waiter_row *row = find_row(id);
    for (int i = 0; row && i < WIRE_ROW_LENGTH; i++) {
        __u32 owner = __sync_val_compare_and_swap(&row->ids[i], 0, id);
        if (!owner) {
            row->waiters[i].phase = bpf_get_prandom_u32();
            row->waiters[i].point = bpf_get_prandom_u32();
        }
        if (!owner || owner == id)
            return 0;
    }
    __sync_fetch_and_add(&untracked_waits, 1);
    return 0;
}

__noinline int remove_waiter(__u32 id)
{
    struct wire_waiter_row *row = find_row(id);
    for (int i = 0; row && i < WIRE_ROW_LENGTH; i++) {
        if (row->ids[i] != id)
            continue;
        row->waiters[i] = (struct wire_waiter){0};
        __sync_val_compare_and_swap(&row->ids[i], id, 0);
    }
    return 0;
}

/* NULL if there is no room. */
static __always_inline struct wire_waiter *add_waiter(struct task_struct *task)
{
    claim_place(task->pid);
    return find_waiter(task);
}

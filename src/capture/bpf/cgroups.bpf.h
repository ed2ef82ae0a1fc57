/*
 * Where the current task is among the cgroups. A sample carries a key for that, and the paths are
 * noted at first sight, so they outlast the process and the cgroup. They are whole, whatever cgroup
 * namespace we are in.
 */
#pragma once

#include "capture/bpf/kernel_types.bpf.h"
#include "capture/bpf/wire.h"

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct list_head {
    struct list_head *next;
};

struct kernfs_node {
    const char *name;
    __u64 id;
};

struct cgroup_root {
    int hierarchy_id;
};

struct cgroup_subsys_state {
    __u64 serial_nr;
    struct cgroup_subsys_state *parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node *kn;
    struct cgroup_root *root;
};

struct cgrp_cset_link {
    struct cgroup *cgrp;
    struct list_head cgrp_link;
};

struct css_set {
    struct list_head cgrp_links;
};

struct task_struct___cgroups { /* NOLINT(*-reserved-identifier,cert-dcl*): libbpf's convention */
    struct css_set *cgroups;
};

#pragma clang attribute pop

enum {
    MAX_HIERARCHIES = 20,
    MAX_CGROUP_DEPTH = 64,
    MAX_PATH_STEPS = 96,
};

/* Set before loading. */
const volatile bool tell_cgroups;
const volatile __u32 wanted_hierarchy;
const volatile __u64 wanted_cgroup; /* 0 for all */

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, WIRE_CGROUPS);
    __type(key, __u64);
    __type(value, struct wire_cgroups);
} cgroup_paths SEC(".maps");

/* One for the tick, and one for `describe_caller`, which a tick may interrupt. */
struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 2);
    __type(key, __u32);
    __type(value, struct wire_cgroups);
} cgroup_drafts SEC(".maps");

/* The head of a list that has the task's cgroup in each hierarchy. */
static __always_inline struct list_head *list_cgroups(struct task_struct *whole)
{
    struct task_struct___cgroups *task = (void *)whole;
    if (!bpf_core_field_exists(task->cgroups))
        return 0;
    struct css_set *set = BPF_CORE_READ(task, cgroups);
    return (void *)set + bpf_core_field_offset(set->cgrp_links);
}

/* NULL after the last. */
static __always_inline struct cgroup *next_cgroup(struct list_head *head, struct list_head **at)
{
    struct list_head *previous = *at;
    *at = BPF_CORE_READ(previous, next);
    if (!*at || *at == head)
        return 0;
    struct cgrp_cset_link *link = 0;
    link = (void *)*at - bpf_core_field_offset(link->cgrp_link);
    return BPF_CORE_READ(link, cgrp);
}

/* A cgroup begins with its `self`. */
static __always_inline struct cgroup *parent_of(struct cgroup *cgroup)
{
    return (void *)BPF_CORE_READ(cgroup, self.parent);
}

static __always_inline bool is_in_wanted_cgroup(struct task_struct *task)
{
    struct list_head *head = list_cgroups(task);
    struct list_head *at = head;
    struct cgroup *cgroup = 0;
    for (int i = 0; head && i < MAX_HIERARCHIES; i++) {
        cgroup = next_cgroup(head, &at);
        if (!cgroup || (__u32)BPF_CORE_READ(cgroup, root, hierarchy_id) == wanted_hierarchy)
            break;
    }
    for (int i = 0; cgroup && i < MAX_CGROUP_DEPTH; i++) {
        if (BPF_CORE_READ(cgroup, kn, id) == wanted_cgroup)
            return true;
        cgroup = parent_of(cgroup);
    }
    return false;
}

/* Serial numbers are never used again, as addresses are. */
static __always_inline __u64 find_cgroups_key(struct task_struct *task)
{
    struct list_head *head = list_cgroups(task);
    struct list_head *at = head;
    __u64 key = 0;
    for (int i = 0; head && i < MAX_HIERARCHIES; i++) {
        struct cgroup *cgroup = next_cgroup(head, &at);
        if (!cgroup)
            break;
        key = (key + BPF_CORE_READ(cgroup, self.serial_nr) + 1) * 0x9e3779b97f4a7c15;
    }
    return key | WIRE_CGROUPS_KEY;
}

static __always_inline __u64 hash_name(struct cgroup *cgroup)
{
    __u64 words[12] = {0};
    bpf_probe_read_kernel_str(words, sizeof(words), BPF_CORE_READ(cgroup, kn, name));
    __u64 hash = 0;
    for (int i = 0; i < 12; i++)
        hash = (hash + words[i]) * 0x9e3779b97f4a7c15;
    return hash;
}

/* Adds one name, or goes on to the next hierarchy. Global, so that it is verified only once. */
__noinline int describe_step(__u32 slot)
{
    struct wire_cgroups *draft = bpf_map_lookup_elem(&cgroup_drafts, &slot);
    if (!draft)
        return 0;
    struct cgroup *cgroup = (void *)draft->cgroup; /* NOLINT(performance-no-int-to-ptr) */
    if (!cgroup) {
        struct list_head *at = (void *)draft->link; /* NOLINT(performance-no-int-to-ptr) */
        cgroup = next_cgroup(list_cgroups(bpf_get_current_task_btf()), &at);
        draft->link = (__u64)at;
        draft->is_whole = !cgroup;
        if (!cgroup || !parent_of(cgroup))
            return cgroup != 0;
        /* In v1, most hierarchies have the same path. */
        __u64 leaf = hash_name(cgroup);
        if (leaf == draft->last_leaf)
            return 1;
        draft->last_leaf = leaf;
    }
    /* Read first: across a call the length is spilled, and Linux 6.1 forgets its bound. */
    const char *name = BPF_CORE_READ(cgroup, kn, name);
    __u64 length = draft->length;
    if (length > sizeof(draft->names) - WIRE_CGROUP_NAME)
        return 0;
    long size = bpf_probe_read_kernel_str(draft->names + length, WIRE_CGROUP_NAME, name);
    if (size <= 0 || size > WIRE_CGROUP_NAME)
        return 0;
    cgroup = parent_of(cgroup);
    bool is_top = !parent_of(cgroup);
    draft->names[length + size - 1] = is_top ? '\n' : '/';
    draft->length = length + size;
    draft->cgroup = is_top ? 0 : (__u64)cgroup;
    return 1;
}

static __always_inline void describe_cgroups(__u32 slot, __u64 key)
{
    __u32 index = slot;
    struct wire_cgroups *draft = bpf_map_lookup_elem(&cgroup_drafts, &index);
    if (!draft)
        return;
    draft->link = (__u64)list_cgroups(bpf_get_current_task_btf());
    draft->cgroup = draft->last_leaf = draft->length = draft->is_whole = 0;
    for (int i = 0; i < MAX_PATH_STEPS && describe_step(slot); i++)
        continue;
    bpf_map_update_elem(&cgroup_paths, &key, draft, BPF_ANY);
}

static __always_inline void note_cgroups(__u64 key)
{
    __u64 wanted = key;
    if (!bpf_map_lookup_elem(&cgroup_paths, &wanted))
        describe_cgroups(0, key);
}

/* Notes the cgroups of the thread that runs it, under the key 0. */
SEC("syscall")
int describe_caller(void *context __attribute__((unused)))
{
    if (tell_cgroups)
        describe_cgroups(1, 0);
    return 0;
}

/*
 * The interface of samplers. To add one: write its `struct sampler_type` in a folder of its own,
 * and list it in sampler.c. A sampler is for one thread at a time, except where noted.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "capture/context.h"
#include "capture/event_spec.h"
#include "capture/snapshot.h"
#include "capture/walker_type.h"

/* Each process's snapshots and events arrive in the order in which they happened. */
struct sampler_sink {
    void *context;
    void (*snapshot)(void *context, const struct snapshot *snapshot);
    void (*event)(void *context, const struct process_event *event);
    /* Samples that were due but not taken, and their weight. `pid` is 0 if we do not know. */
    void (*lost)(void *context, uint32_t pid, enum gauge gauge, uint64_t count, int64_t weight);
};

/* Hands the sink an event of this moment, of a kind that has no details. */
void sampler_sink_tell(const struct sampler_sink *sink, enum process_event_kind kind, uint32_t pid);

struct cgroup_filter {
    uint32_t hierarchy; /* its number in /proc/PID/cgroup */
    uint64_t id;        /* the inode of its folder; 0 lets everything through */
};

/* One process, while it has that image and those cgroups; or with `pid` 0, all in those cgroups. */
struct ignored_tasks {
    uint32_t pid;
    uint64_t image, cgroups;
};

struct sampler_options {
    int64_t period;  /* CPU time between samples */
    bool children;   /* follow the future descendants of targets */
    bool everything; /* every process in our PID namespace is a target */
    bool only_looks; /* mostly at blocked threads, so a debugger is no obstacle */
    bool waits;      /* sample time off the CPU too */
    bool may_poll;   /* it may leave mappings to be read from /proc, if that spares the targets */
    bool is_cpu_incidental;           /* only waits were asked for, so it may have a `least_tick` */
    int proc;                         /* borrowed, from procfs_open */
    const struct event_specs *events; /* borrowed, or NULL; to sample on as well */
    struct sampler_sink sink;
    size_t max_memory; /* of the whole process, or 0; buffers leave most of it for the rest */

    /* A sampler may disregard these, for its user then reads /proc and drops what it must. */
    bool tell_cgroups;           /* in each snapshot */
    bool may_ignore;             /* `ignore` will be called */
    struct cgroup_filter cgroup; /* sample only in it and beneath it */
};

struct sampler_counts {
    int64_t kernel_time; /* spent on our behalf, yet not in our own CPU time: in BPF, or a tracer */
    size_t kernel_bytes; /* held for us, yet not in our resident set: BPF maps, or a tracer */
    uint64_t unfollowed; /* new processes for which the table of targets had no room */
    uint64_t untracked_waits; /* likewise, for the table of threads */
};

enum blocked_outcome {
    BLOCKED_TAKEN,
    BLOCKED_RAN, /* it was on a CPU, or got one while it was being read */
    BLOCKED_GONE,
};

/* The first member of each sampler's own struct. */
struct sampler {
    const struct sampler_type *type;
    int64_t least_tick; /* CPU time is sampled no more often, whatever the period */
};

struct sampler_type {
    const char *name;
    MUST_USE struct error *(*create)(const struct sampler_options *options,
                                     struct sampler **sampler);
    void (*destroy)(struct sampler *sampler);

    /* Makes a process a target, with all its threads, and reports it as PROCESS_FOUND. */
    MUST_USE struct error *(*add)(struct sampler *sampler, uint32_t pid);
    bool (*has_targets)(struct sampler *sampler);
    /* Says where, from its thread pointer, a process keeps the running goroutine; 0 if nowhere. */
    void (*set_goroutine_slot)(struct sampler *sampler, uint32_t pid, int32_t offset);
    /* Has the context of the process's threads read at each sample, until it execs. */
    void (*set_context)(struct sampler *sampler, uint32_t pid, const struct context_setup *setup);
    /* Has a walker run at each of the process's samples, until it execs. NULL takes it away. */
    MUST_USE struct error *(*set_walker)(struct sampler *sampler, uint32_t pid,
                                         const struct walker_setup *setup);
    /* Tells the walkers that this code needs no more describing; or with 0, that all code does. */
    void (*set_known)(struct sampler *sampler, uint64_t code);

    /*
     * Only for a sampler that tells cgroups. The first appends the paths of a recent snapshot's
     * `cgroups`, or with 0 our own, as lines of /proc/PID/cgroup without numbers or controllers; it
     * is false if it cannot. The second stops sampling those tasks; NULL ends all such orders.
     */
    bool (*describe_cgroups)(struct sampler *sampler, uint64_t cgroups, struct strbuf *lines);
    void (*ignore)(struct sampler *sampler, const struct ignored_tasks *tasks);

    /* Starts or stops taking snapshots. Events are followed all the while. Thread-safe. */
    void (*set_running)(struct sampler *sampler, bool running);
    /* Changes the CPU time between samples. Each snapshot's weight says which it was taken at. */
    void (*set_period)(struct sampler *sampler, int64_t period);
    /* Sleeps until there is work that should not wait, or for `timeout`. Needs no lock. */
    void (*wait)(struct sampler *sampler, int64_t timeout);
    /* Ends a `wait` in another thread. */
    void (*interrupt)(struct sampler *sampler);
    /* Hands the sink all that has happened. */
    void (*drain)(struct sampler *sampler);
    /*
     * With `waits`: drains, and hands the sink what threads have so far of waits that have not
     * ended. `is_last` says that it is about to be stopped, so that nothing may be left for later,
     * nor counted after.
     */
    void (*settle)(struct sampler *sampler, bool is_last);
    /*
     * Hands the sink a snapshot of a target's thread if that is off the CPU, without stopping or
     * waking it. It works whether or not the sampler is running. Drain first.
     */
    MUST_USE struct error *(*snapshot_blocked)(struct sampler *sampler, uint32_t pid, uint32_t tid,
                                               enum blocked_outcome *outcome);
    /*
     * The kernel's function at `address`, valid until the next call; or empty. One thread may call
     * this while another drains.
     */
    struct span (*name_kernel_address)(struct sampler *sampler, uint64_t address);
    struct sampler_counts (*counts)(const struct sampler *sampler);
};

extern const struct sampler_type bpf_sampler_type, ptrace_sampler_type;

/* `name` is a sampler's, or "auto" for the best that works here, which says so if that is not bpf.
 */
MUST_USE struct error *sampler_create(const char *name, const struct sampler_options *options,
                                      struct sampler **sampler);

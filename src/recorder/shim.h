/*
 * The interface of a shim's reader. To add a shim: give it a kind in capture/shim/layout.h, have it
 * write through shims/outlet/, write its `struct shim_type`, and list that in listener.c.
 */
#pragma once

#include "base/map.h"
#include "capture/shim/channel.h"
#include "recorder/tally.h"

struct collector;

/* What the shims have taken together, which they may not do without limit. */
struct shim_usage {
    uint64_t window; /* changes with the tally, and so its ids do */
    size_t entries;  /* of that tally: stacks, tasks, and samples without a time */
    size_t timed;    /* its other samples */
    size_t threads;
};

/* One channel that we listen to. */
struct shim {
    const struct shim_type *type;
    void *state; /* the type's own */
    struct shim_channel *channel;
    struct shim_usage *usage;
    uint32_t pid;
    int64_t from;    /* when listening began */
    bool has_past;   /* false if all that it ever wrote is for us */
    uint64_t image;  /* see struct snapshot */
    int64_t seen_at; /* when its writer was last known to be there */
    bool was_gone;
    struct map tids; /* ours by its own, if they differ */
    int64_t next_listing;
};

enum hearing_kind {
    HEARING_USUAL,
    HEARING_SETTLES, /* a window ends at `time`, so nothing before that may be left for later */
    HEARING_ENDS,    /* the writer ended at `time` */
};

struct hearing {
    enum hearing_kind kind;
    int64_t time;
    bool is_last; /* there will be no other, so what is unread is lost */
    struct collector *collector;
    struct task task; /* has its process's cohort */
    const char *process;
    int64_t *allowance; /* see shim_channel_read */
};

struct shim_type {
    enum shim_kind kind;
    uint32_t version;
    /* Sets `state`. The lease has just been given. What it reads comes out of the allowance. */
    void (*create)(struct shim *shim, int64_t *allowance);
    void (*destroy)(struct shim *shim);
    /* Counts what is new in the collector's tally. False if the allowance ran out. */
    bool (*hear)(struct shim *shim, const struct hearing *hearing);
};

extern const struct shim_type markers_shim_type;

/* A thread's id in our namespace; 0 if it has ended before we could find that out. */
uint32_t shim_find_tid(struct shim *shim, int proc, uint32_t inner_tid);

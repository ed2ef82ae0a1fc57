/* One sample's native frames, and the managed frames that they run. */
#pragma once

#include "capture/report.h"
#include "capture/target_memory.h"
#include "runtimes/function.h"
#include "unwind/unwind.h"

/* How a frame's code was made. It is shown as the frame's module, or after it. */
enum code_tier {
    TIER_NONE,
#define TIER(name, text) TIER_##name,
#include "runtimes/tiers.def"
#undef TIER
};

/* Such as "[turbofan]"; empty for TIER_NONE. */
const char *code_tier_name(enum code_tier tier);

struct managed_frame {
    struct function *function; /* the trace is a user of it; NULL if it has no name */
    uint32_t line;
    /*
     * The native frame that runs it, which it is shown beneath. The number of native frames, if
     * that one was not reached.
     */
    uint32_t host;
    uint64_t anchor; /* see walker_add_anchor; 0 if none came after it */
    uint16_t flags;  /* from the walker */
    bool inlined;    /* into the next frame */
    uint8_t tier;
};

/* `{0}` is an empty one. */
struct trace {
    native_frame_vector native;           /* the leaf first */
    VECTOR(struct managed_frame) managed; /* likewise, so hosts never decrease */
    bool whole;                           /* neither kind is missing at the root */
    enum frame_kind kind;                 /* of the managed frames */
    uint64_t notes[REPORT_NOTES];         /* the walker's; 0 where it made none */
    /* For a runtime's `step` and `place`. */
    struct target_view memory; /* no older than the snapshot */
    const struct address_space *space;
    struct sampler *sampler; /* borrowed; may be NULL */
    struct span report;      /* what `step` has not yet taken of the walker's; empty if none ran */
    bool managed_cut;        /* the walker did not reach the root; `place` may know better */
    /*
     * A runtime sets this to the snapshot's time if it lost a name because code was freed before we
     * looked. For a while after, snapshots wait less.
     */
    int64_t late_at;
    /*
     * A runtime sets this to the snapshot's time if it needed the live process for code that was
     * new to it. For a while after, snapshots must not wait long.
     */
    int64_t learnt_at;
};

void trace_deinit(struct trace *trace);
/* Leaves it with no frames. */
void trace_clear(struct trace *trace);
/* Adds the next frame out, and a user to its function. */
void trace_add(struct trace *trace, struct managed_frame frame);
/* For `step`: the same, for a frame that the last native one runs. */
void trace_add_here(struct trace *trace, struct managed_frame frame);
/* Adds a label such as MARKER_GC, directly beneath that native frame and all else that it runs. */
void trace_insert(struct trace *trace, struct function *label, uint32_t host);
/* Keeps only that many managed frames, from the leaf. */
void trace_keep_managed(struct trace *trace, size_t count);

/* Has walker_is_known say yes to `code`, for as long as there is room; or with 0, to nothing. */
void trace_set_known(const struct trace *trace, uint64_t code);

/* The native frame, from `first` outwards, whose part of the stack holds `address`; or the count.
 */
uint32_t trace_find_host(const struct trace *trace, uint32_t first, uint64_t address);
/* For when outer managed frames are missing: drops the native frames that would hide the gap. */
void trace_cut(struct trace *trace);

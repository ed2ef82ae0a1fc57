/*
 * Samples counted by address, before anything has a name. Adding one is the hot path.
 *
 * `{0}` is an empty tally. It counts as a user of the modules, functions and JIT names that it
 * refers to, so adding to it and deiniting it need the recorder's lock; reading it does not.
 */
#pragma once

#include "profile/profile.h"
#include "recorder/jit_names.h"
#include "runtimes/function.h"
#include "unwind/unwind.h"

enum place_kind {
    PLACE_NATIVE,    /* its `address` is 1 if it is to be hidden, should it be machinery */
    PLACE_MANAGED,   /* its `address` is the line, PLACE_INLINED and the tier */
    PLACE_UNREAD,    /* a managed function without a name, whose `address` is its enum frame_kind */
    PLACE_NAMED,     /* generated code, whose `address` is its name in `names` */
    PLACE_GENERATED, /* generated code that had no name yet */
    PLACE_KERNEL,
    PLACE_UNKNOWN,
    PLACE_TRUNCATED,
    PLACE_LOST,
    PLACE_WAIT,   /* its `address` is the enum wait_reason */
    PLACE_MARKER, /* not code; its `address` is its name in `names` */
};

#define PLACE_INLINED (UINT64_C(1) << 32)
#define PLACE_TIER_SHIFT 40

/* A frame-to-be. Places and tasks have no padding, and are interned as bytes. */
struct place {
    uint64_t kind;
    union {
        const struct site *site;   /* PLACE_NATIVE */
        struct function *function; /* PLACE_MANAGED */
        struct jit_names *jit;     /* PLACE_GENERATED */
    };
    uint64_t address;
};

/* Who was running. */
struct task {
    uint32_t cohort, language; /* see cohorts.h; 0 without labels */
    uint32_t process, thread;  /* in `names` */
    uint32_t pid, tid;         /* 0 if they are not wanted */
    uint32_t build;            /* its id in `names` plus one; or 0 */
    uint32_t labels;           /* in `names`: a list (labels.h) of more sample labels; or 0 */
    uint32_t gauge;            /* enum gauge */
};

/* One step of the last stack that was added, from the root. */
struct trail_step {
    struct place place;
    uint32_t node;
};

struct tally_sample {
    uint32_t task, node;
    uint64_t count;
    int64_t weight; /* of them all */
    int64_t time;   /* monotonic; 0 unless it is a timeline's */
};

/* Of the samples that chance chose. */
struct weights {
    double sum, squares;
};

struct tally {
    struct interner names;
    struct interner tasks;
    struct interner places;
    VECTOR(struct stack) nodes; /* node N is at N - 1; its `frame` is a place */
    struct map node_ids;
    struct map sample_ids;
    struct map late_names; /* in `names`, by the id of a PLACE_GENERATED */
    VECTOR(struct tally_sample) samples;
    VECTOR(struct weights) weights; /* by task, as far as any has them */

    /* Samples in a row share most of their stack, which then needs no lookups. */
    VECTOR(struct trail_step) trail;
    size_t depth;
};

/* Leaves it empty and usable. */
void tally_deinit(struct tally *tally);

/* Fills in the task's two names. */
uint32_t tally_add_task(struct tally *tally, struct task task, const char *process,
                        const char *thread);

/* Asks once more for the names of generated code: some runtimes write them late, or only at exit.
 */
void tally_find_late_names(struct tally *tally);

void tally_branch(struct tally *tally, struct place place);

/* Adds the next frame, going from the root, to the stack that is being built. */
static inline void tally_push(struct tally *tally, struct place place)
{
    const struct place *last =
        tally->depth < tally->trail.count ? &tally->trail.items[tally->depth].place : NULL;
    if (!last || last->site != place.site || last->address != place.address ||
        last->kind != place.kind)
        tally_branch(tally, place);
    tally->depth++;
}

/*
 * Counts the stack that was built, which is `sample.node`, and begins a new one. Samples without a
 * time are merged.
 */
void tally_count(struct tally *tally, struct tally_sample sample);

/* Notes that chance chose a sample of that weight, for a gauge whose period varies. */
void tally_weigh(struct tally *tally, uint32_t task, int64_t weight);

static inline const struct place *tally_place(const struct tally *tally, uint32_t id)
{
    return (const void *)interner_get(&tally->places, id).data;
}

static inline const struct task *tally_task(const struct tally *tally, uint32_t id)
{
    return (const void *)interner_get(&tally->tasks, id).data;
}

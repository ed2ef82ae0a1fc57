/* From a snapshot to its user-space frames. Plain computation: it needs no process and no root. */
#pragma once

#include "unwind/walk.h"

enum {
    UNWIND_MAX_FRAMES = 16384,
};

struct native_frame {
    const struct site *site; /* NULL for generated code, and for an address in no mapping */
    uint64_t generated;      /* the address, if it is generated code; else 0 */
    uint64_t sp;             /* its part of the stack runs from here to the next frame's */
    bool guided;             /* the guide took the step from it */
};

typedef VECTOR(struct native_frame) native_frame_vector;

/* Knows the frames of a runtime's generated code. */
struct unwind_guide {
    void *context;
    /* Moves the walk to the frame's caller; or returns STEP_DECLINED, having changed nothing. */
    enum step (*step)(void *context, struct walk *walk);
    /* Code in a file that it knows too, by the file's addresses, wherever that is mapped. */
    const struct module *module;
    uint64_t start, end;
};

/*
 * Replaces the contents of `frames`, the leaf first. True if the last one is the thread's first
 * function; false if the stack goes on where we cannot follow it. `guide` may be NULL.
 */
bool unwind(const struct arch *arch, const struct address_space *space,
            const struct snapshot *snapshot, const struct unwind_guide *guide,
            native_frame_vector *frames);

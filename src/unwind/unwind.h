/* From a snapshot to its user-space frames. Plain computation: it needs no process and no root. */
#pragma once

#include "capture/snapshot.h"
#include "unwind/address_space.h"

enum {
    UNWIND_MAX_FRAMES = 4096,
};

struct native_frame {
    const struct site *site; /* NULL for generated code, and for an address in no mapping */
    uint64_t generated;      /* the address, if it is generated code; else 0 */
};

typedef VECTOR(struct native_frame) native_frame_vector;

/*
 * Replaces the contents of `frames`, the leaf first. True if the last one is the thread's first
 * function; false if the stack goes on where we cannot follow it.
 */
bool unwind(const struct arch *arch, const struct address_space *space,
            const struct snapshot *snapshot, native_frame_vector *frames);

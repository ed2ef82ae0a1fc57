/*
 * Telling a program's own functions from those through which any program waits: the kernel's, the C
 * library's, a runtime's and a standard library's. It goes by names, files and modules.
 */
#pragma once

#include "profile/profile.h"

/* How well a frame answers "who waited?". The innermost of the best in a stack does. */
enum standing {
    STANDING_MARKER,
    STANDING_KERNEL,
    STANDING_NATIVE_LIBRARY,
    STANDING_NATIVE,
    STANDING_MANAGED_LIBRARY,
    STANDING_MANAGED,
};

static inline bool standing_is_own(enum standing standing)
{
    return standing == STANDING_NATIVE || standing == STANDING_MANAGED;
}

/* Whether a thread that waits in this function is waiting for work. */
enum idleness {
    IDLE_NOT,
    IDLE_IN_A_LOOP, /* if it is near the root of its stack; deeper, it waits for a result */
    IDLE_ALWAYS,
};

struct frame_role {
    uint8_t standing;
    uint8_t idleness;
    bool is_managed;
    bool is_block; /* a part of the function that it is in */
    bool is_gap;   /* it stands for frames that are missing */
};

struct frame_role frame_role_of(const struct profile *profile, const struct frame *frame);
/* Whether it is any shared library, as opposed to a program. Pictures colour the two apart. */
bool module_is_library(struct span module);

/* What the reason for a wait is worked out from. BPF programs include this too. */
#pragma once

#include <linux/types.h>

#include "profile/wait_reason.h"

struct wait_call {
    __s64 number; /* of the system call; negative if the thread is in none that we know */
    __u64 arguments[4];
};

enum {
    WAIT_MAX_FILES = 16, /* of a set, that are looked at */
};

/* `mode` has no type if the inode is anonymous. */
static inline enum wait_reason wait_on_inode(__u32 mode, __u32 major)
{
    switch (mode >> 12 & 15) {
    case 0:
        return WAIT_EVENT;
    case 1:
        return WAIT_PIPE;
    case 2: /* Terminals, and other devices. */
        return major == 4 || major == 5 || (major >= 136 && major <= 143) ? WAIT_PIPE : WAIT_OTHER;
    case 12:
        return WAIT_NETWORK;
    default:
        return WAIT_DISK;
    }
}

static inline int wait_rank(enum wait_reason reason)
{
    if (reason == WAIT_NETWORK || reason == WAIT_PIPE)
        return reason == WAIT_NETWORK ? 3 : 2;
    return reason != WAIT_SLEEP;
}

/*
 * Of a wait on a set, which is WAIT_SLEEP while that is empty. An event loop has pipes and eventfds
 * to wake itself with, so a socket speaks for the set.
 */
static inline enum wait_reason wait_on_either(enum wait_reason set, enum wait_reason member)
{
    return wait_rank(member) > wait_rank(set) ? member : set;
}

/*
 * Decides which faults are said, so that neither a lasting one nor one that comes and goes floods
 * the log. Not thread-safe.
 */
#pragma once

#include "base/clock.h"

#define NOTICES_QUIET_TIME (600 * SECOND)

enum {
    NOTICES_AT_ONCE = 8
};

/* `{0}` has said nothing. */
struct notices {
    struct notice {
        uint64_t cause; /* 0 if unused */
        int64_t said_at;
        bool is_standing; /* not cleared since */
    } said[NOTICES_AT_ONCE];
};

/*
 * Whether to say this now. A cause is said once until it is cleared, and even then at most once in
 * the quiet time; and at most NOTICES_AT_ONCE causes are said in that time. Causes that differ only
 * in their digits are the same.
 */
bool notices_admit(struct notices *notices, const char *cause, int64_t now);
/* All is well again. Returns whether to say so, which is if a fault was said since the last time.
 */
bool notices_clear(struct notices *notices);

/* Bounds the profiles that wait while they cannot be delivered. */
#pragma once

#include "recorder/recorder.h"

struct backlog_limits {
    size_t profiles;
    size_t bytes;
};

#define BACKLOG_LIMITS ((struct backlog_limits){10000, MiB(64)})

struct backlog_losses {
    uint64_t samples;
    uint64_t empty_profiles;
};

/* The memory that one takes while it waits. */
size_t backlog_size_of(const struct service_profile *entry);

/*
 * Drops from `waiting`, which has the oldest first, until it is within the limits, and adds that to
 * `losses`. Any that is too large by itself goes first; then the empty ones, which only record idle
 * time; then the rest. Of each kind the oldest go first.
 */
void backlog_trim(service_profile_vector *waiting, struct backlog_limits limits,
                  struct backlog_losses *losses);

/*
 * The profiles that wait to be delivered: on disk, or in memory while the disk cannot take them.
 *
 * Invariants:
 * - A profile that was added is waiting, or was settled, or is counted as dropped.
 * - A file is never changed, and is deleted when its last profile is settled. So the next agent may
 *   offer a settled profile again, with the same key.
 * - Files stay within `max_size`, and memory within SPOOL_MEMORY_LIMIT but for the newest batch and
 *   the one being sent. The oldest batches make room.
 *
 * No fault of the disk is an error to the caller: it is said once, and worked around. Any thread
 * may add and count. Only one may take, settle and sync.
 */
#pragma once

#include "agent/spool_folder.h"

#define SPOOL_MEMORY_LIMIT MiB(8)

enum {
    SPOOL_MAX_BATCHES = 20000,
    SPOOL_MAX_DAMAGED = 16,
    SPOOL_BLOCK = 4096, /* a file's size counts in whole ones */
};

struct spool;

struct spool_options {
    struct spool_place place; /* borrowed; without a path, nothing goes to disk */
    uint64_t max_size;
};

struct spool_counts {
    uint64_t waiting_profiles;
    uint64_t waiting_bytes;
    uint64_t profiles_in_memory; /* of those waiting */
    /* For want of room, rejected for good, or in a damaged file whose header could be read. */
    uint64_t dropped_profiles;
    uint64_t dropped_samples;
    uint64_t damaged_files;
};

/* What is in the folder already waits too. */
struct spool *spool_create(const struct spool_options *options);
void spool_destroy(struct spool *spool);
DEFINE_POINTER_CLEANUP(struct spool, spool_destroy)

/* Takes a sealed batch, and leaves `batch` empty. On return, it outlives our process if it can. */
void spool_add(struct spool *spool, struct strbuf *batch);

enum spool_choice {
    SPOOL_ANY,
    SPOOL_FRESH, /* only from the batch that was added last */
};

/*
 * The next profile to send, or NULL. It is valid until spool_settle, which must follow. The newest
 * batch goes first, then the rest by age, and last those that have failed.
 */
const struct parcel *spool_take(struct spool *spool, enum spool_choice choice);

enum parcel_fate {
    PARCEL_DELIVERED,
    PARCEL_REJECTED,  /* dropped, and counted */
    PARCEL_POSTPONED, /* keeps its place */
    PARCEL_FAILED,    /* goes last, since it may itself be the cause */
};

void spool_settle(struct spool *spool, enum parcel_fate fate);

/* Makes the waiting files outlive a power cut, or as many as it can by that monotonic time. */
void spool_sync(struct spool *spool, int64_t deadline);
/* For the end: tries once more to write what is in memory, drops the rest, and says what waits. */
void spool_finish(struct spool *spool);

struct spool_counts spool_counts(struct spool *spool);

/*
 * A shim's side of its channel; capture/shim/layout.h describes that.
 *
 * Nothing here waits, takes a lock, calls malloc, is a cancellation point or changes errno, so it
 * may be used in a signal handler or an allocator. No index or size is taken from shared memory.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#include "capture/shim/layout.h"

/* One process's. If no channel could be made, it has a header that nobody sees, and no lanes. */
struct channel {
    struct shim_header *header;
    struct shim_shape shape;
    int fd;
    uint64_t inode;
    uint32_t hand; /* goes round the blocks in use */
    uint32_t blocks_used;
    uint8_t *is_lane_taken;
    int64_t *freed_at; /* of each block; 0 while a thread has it */
};

/* A shim has one, which is static. Set the first two fields. */
struct outlet {
    const char *name; /* begins with SHIM_FILE_PREFIX */
    struct shim_shape shape;
    struct channel **own;     /* in a page that any kind of fork empties */
    struct channel *previous; /* the last that this process, or an ancestor, has made */
    bool was_heard;           /* at the last fork */
};

/* One thread's place in a channel. */
struct lane {
    struct channel *channel;
    struct shim_lane *shared; /* NULL if there was no room */
    uint32_t index;
    struct shim_block *block; /* NULL if it has none */
    char *bytes;
    uint32_t used;
};

static inline int64_t outlet_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

struct channel *outlet_open(struct outlet *outlet);

/* Never NULL. It is another after a fork, whereupon threads must take lanes anew. */
static inline struct channel *outlet_channel(struct outlet *outlet)
{
    struct channel **own = __atomic_load_n(&outlet->own, __ATOMIC_ACQUIRE);
    struct channel *channel = own ? __atomic_load_n(own, __ATOMIC_ACQUIRE) : NULL;
    return __builtin_expect(channel != NULL, 1) ? channel : outlet_open(outlet);
}

/* For the child of a fork. `is_in_use` says that a signal's handler forked in the middle of a call.
 */
void outlet_leave_parent(struct outlet *outlet, bool is_in_use);
/* Says that the program ends, or unloads the shim. Other threads may still use the channel. */
void outlet_note_exit(struct outlet *outlet);

static inline int64_t channel_lease(const struct channel *channel)
{
    return __atomic_load_n(&channel->header->lease, __ATOMIC_ACQUIRE);
}

/* The time if somebody listens. Else 0, and then no clock was read, except to find that out. */
static inline int64_t channel_time_if_heard(const struct channel *channel)
{
    int64_t lease = channel_lease(channel);
    if (__builtin_expect(lease <= SHIM_LEASE_LAPSED, 1))
        return 0;
    int64_t now = outlet_clock();
    bool has_lapsed = now > lease && __atomic_compare_exchange_n(
                                         &channel->header->lease, &lease, SHIM_LEASE_LAPSED, false,
                                         __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
    return has_lapsed ? 0 : now;
}

static inline void channel_count(const struct channel *channel, unsigned counter, uint64_t amount)
{
    if (channel_lease(channel) != SHIM_LEASE_NEVER)
        __atomic_fetch_add(&channel->header->counters[counter], amount, __ATOMIC_RELAXED);
}

/* The lane's state is as its last thread left it. */
struct lane lane_take(struct channel *channel);
void lane_release(struct lane *lane);

/* Put these around each change of the state, and the records that go with it. */
static inline void lane_begin_change(struct lane *lane)
{
    __atomic_store_n(&lane->shared->revision, lane->shared->revision + 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

static inline void lane_end_change(struct lane *lane)
{
    __atomic_store_n(&lane->shared->revision, lane->shared->revision + 1, __ATOMIC_RELEASE);
}

static inline bool lane_has_room(const struct lane *lane, size_t size)
{
    return lane->block && size <= lane->channel->shape.block_size - lane->used;
}

/* Gives up its block for an empty one. False if none was to be had. */
bool lane_next_block(struct lane *lane, int64_t now);

/* There must be room. Listeners see nothing of it until lane_publish. */
static inline void lane_add(struct lane *lane, const void *bytes, size_t size)
{
    __builtin_memcpy(lane->bytes + lane->used, bytes, size);
    lane->used += (uint32_t)size;
}

static inline void lane_publish(struct lane *lane)
{
    __atomic_store_n(&lane->block->used, lane->used, __ATOMIC_RELEASE);
}

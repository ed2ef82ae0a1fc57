/*
 * A channel: the memory through which a shim in a target hands records to whoever listens. Both
 * sides include this: shims/outlet/ writes it, and channel.c reads it.
 *
 * It is a sealed memfd, which holds a header, a table of blocks, the lanes, and the blocks. Each
 * thread has a lane, and fills one block at a time with records. The writer never waits and knows
 * of no reader: it reuses a block once that is older than a lease, or when there is no other. So
 * any number may listen, and each finds out for itself what it has missed. For that a lane holds
 * its thread's state, whose meaning is the shim's own, as is that of the records.
 *
 * The process holds an open file description's lock on it, which ends with the program.
 * Times are of the writer's CLOCK_MONOTONIC.
 */
#pragma once

#include <stdint.h>

#define SHIM_MAGIC UINT64_C(0x7265646c6f6d7301)
#define SHIM_FILE_PREFIX "smolder-" /* of the memfd's name */
/* A file that holds a shim has this section, so that no other process need be searched. */
#define SHIM_SECTION ".smolder_shim"
/* Names an abstract socket, to which a new channel's descriptor is sent with one byte. */
#define SHIM_DOOR_VARIABLE "SMOLDER_LISTENER"

#define SHIM_LEASE_TIME INT64_C(3000000000)
#define SHIM_LEASE_NEVER 0
#define SHIM_LEASE_LAPSED 1 /* the writer's note that the time has passed */

enum {
    SHIM_LAYOUT_VERSION = 1,
    SHIM_HEADER_SIZE = 4096,
    SHIM_COUNTERS = 8,
    SHIM_NAME_SIZE = 16,
};

enum shim_kind {
    SHIM_MARKERS = 1,
};

/* Sizes are multiples of 8. */
struct shim_shape {
    uint32_t kind;
    uint32_t version; /* of that kind's records and states */
    uint32_t lane_count, lane_size;
    uint32_t block_count, block_size;
};

struct shim_header {
    uint64_t magic; /* written last; it and the next field are the same in every version */
    uint32_t layout_version;
    struct shim_shape shape;
    uint32_t pid; /* in its own namespace */
    char program[SHIM_NAME_SIZE];
    int64_t created;
    uint32_t was_expected; /* it took a lease for itself, knowing that somebody listens */

    /* Records are written until `lease`, and have been since `granted`. Listeners renew these. */
    _Alignas(64) int64_t lease;
    int64_t granted;

    _Alignas(64) uint64_t last_ticket;
    uint32_t blocks_used, lanes_used; /* the rest have never been touched */
    int64_t ended;                    /* 0 unless the program has called exit */
    uint64_t counters[SHIM_COUNTERS]; /* the shim's own */
};

struct shim_block {
    _Alignas(32) uint64_t ticket; /* rises with each block that is begun; 0 between two uses */
    uint32_t lane;
    uint32_t used; /* bytes of whole records */
};

struct shim_lane {
    uint64_t revision; /* odd while the state is being changed */
    char state[];
};

static inline uint64_t shim_lane_offset(const struct shim_shape *shape, uint32_t lane)
{
    return SHIM_HEADER_SIZE + shape->block_count * sizeof(struct shim_block) +
           (uint64_t)lane * shape->lane_size;
}

/* That of `block_count` is the size of the file. */
static inline uint64_t shim_block_offset(const struct shim_shape *shape, uint32_t block)
{
    return shim_lane_offset(shape, shape->lane_count) + (uint64_t)block * shape->block_size;
}

/*
 * The listener's side of a channel (layout.h). The target may write anything there at any moment,
 * so each field is loaded once and checked, and records are copied out before they are looked at.
 * All times here are on our own clock.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"
#include "capture/shim/layout.h"

enum {
    SHIM_MAX_LANES = 4096,
    SHIM_MAX_BLOCKS = 2048,
    SHIM_MAX_PIECE = 1 << 20, /* bytes of a lane or a block */
};

struct block_mark {
    uint64_t ticket;
    uint32_t read;
};

struct shim_channel {
    int fd;
    uint64_t inode;
    struct shim_header *header; /* mapped, with the table of blocks */
    int64_t clock_offset;       /* its time less ours, which differ across time namespaces */
    VECTOR(struct block_mark) marks;

    /* As the header had them when it was opened. */
    struct shim_shape shape;
    uint32_t inner_pid;
    char program[SHIM_NAME_SIZE];
    int64_t created;
    bool was_expected;
};

/* Unlike fstat, it never asks a file system, which might not answer. */
bool fd_is_memfd(int fd);

/*
 * Opens the memfd `fd` anew; that may be O_PATH. `pid` is its writer, which may have ended. The
 * error is ERROR_NOT_FOUND if the channel is not ready yet.
 */
MUST_USE struct error *shim_channel_open(int proc, uint32_t pid, int fd,
                                         struct shim_channel **channel);
void shim_channel_destroy(struct shim_channel *channel);
DEFINE_POINTER_CLEANUP(struct shim_channel, shim_channel_destroy)

/* Has it write records for the next SHIM_LEASE_TIME. */
void shim_channel_renew(struct shim_channel *channel);
/* Since when it has been writing them without a break. */
int64_t shim_channel_granted(const struct shim_channel *channel);
/* False once its program has ended, or made way for another. */
bool shim_channel_has_writer(const struct shim_channel *channel);
/* When its program called exit; or 0. */
int64_t shim_channel_ended(const struct shim_channel *channel);
uint64_t shim_channel_counter(const struct shim_channel *channel, unsigned counter);

/* A time of the writer's, on our clock; 0 if it is none. */
int64_t shim_time(int64_t time, int64_t clock_offset);

uint32_t shim_channel_lanes(const struct shim_channel *channel);
/* Replaces `state`. False if the lane's thread was in the midst of changing it. */
bool shim_channel_read_state(const struct shim_channel *channel, uint32_t lane,
                             struct strbuf *state);

typedef void shim_records_function(void *context, uint32_t lane, struct span records);

/*
 * Hands on the records that are new, each lane's in order. Blocks that were reused in the meantime
 * are simply missing. It subtracts the bytes from `allowance`, and is false if that ran out first.
 */
bool shim_channel_read(struct shim_channel *channel, int64_t *allowance,
                       shim_records_function *take, void *context);
/* Passes over all that has been written. */
void shim_channel_skip(struct shim_channel *channel);

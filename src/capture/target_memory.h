/* Reads a live process's memory, without stopping it. It may change, or go, at any moment. */
#pragma once

#include "base/strbuf.h"

/* False unless all of it was read. */
bool target_read(uint32_t pid, uint64_t address, void *to, size_t size);

enum {
    TARGET_MAX_GATHERED = 256,
};

/*
 * Reads `size` bytes from each of up to TARGET_MAX_GATHERED addresses into the array `to`, with one
 * system call. Returns how many were read before the first that could not be.
 */
size_t target_gather(uint32_t pid, const uint64_t *addresses, size_t count, void *to, size_t size);

/* Spares system calls by keeping what was read lately. `{0}` is an empty one. */
struct target_cache {
    struct cached_line *lines;
};

void target_cache_deinit(struct target_cache *cache);

/*
 * A process's memory, as it was at some time after `since`. So one read serves every snapshot that
 * was waiting when it was made. Like a cursor's, a read that fails gives zeros and sets `failed`.
 */
struct target_view {
    struct target_cache *cache;
    uint32_t pid;
    int64_t since; /* CLOCK_MONOTONIC */
    bool failed;
};

bool view_read(struct target_view *view, uint64_t address, void *to, size_t size);
/* An unsigned number of one to eight bytes. */
uint64_t view_uint(struct target_view *view, uint64_t address, size_t size);
/* Appends `size` bytes, or nothing. The caller bounds `size`. */
bool view_add(struct target_view *view, uint64_t address, size_t size, struct strbuf *out);
/* Appends a C string; or nothing, if it has no end within `limit` bytes. */
bool view_add_string(struct target_view *view, uint64_t address, size_t limit, struct strbuf *out);

static inline uint64_t view_u64(struct target_view *view, uint64_t address)
{
    return view_uint(view, address, sizeof(uint64_t));
}

static inline uint32_t view_u32(struct target_view *view, uint64_t address)
{
    return (uint32_t)view_uint(view, address, sizeof(uint32_t));
}

static inline uint16_t view_u16(struct target_view *view, uint64_t address)
{
    return (uint16_t)view_uint(view, address, sizeof(uint16_t));
}

static inline uint8_t view_u8(struct target_view *view, uint64_t address)
{
    return (uint8_t)view_uint(view, address, sizeof(uint8_t));
}

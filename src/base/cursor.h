/*
 * The bounds-checked reader that every foreign byte passes through.
 *
 * Failure is sticky: a read past the end marks the cursor as failed, remembers where, and yields
 * zeros from then on. So a parser reads a whole structure, then checks `failed` once. A failed
 * cursor has nothing left, which ends every `while (cursor_left(...))` loop.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct cursor {
    const uint8_t *origin; /* offsets count from here, in sub-cursors too */
    const uint8_t *at;     /* after a failure, the place of the fault */
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_of(struct span bytes)
{
    const uint8_t *start = (const uint8_t *)(bytes.data ? bytes.data : "");
    return (struct cursor){start, start, start + bytes.length, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline size_t cursor_offset(const struct cursor *cursor)
{
    return (size_t)(cursor->at - cursor->origin);
}

/* Also for faults that only the parser can see. */
static inline void cursor_fail(struct cursor *cursor)
{
    cursor->end = cursor->at;
    cursor->failed = true;
}

/* The next `length` bytes, or an empty span on failure. */
static inline struct span cursor_bytes(struct cursor *cursor, uint64_t length)
{
    if (UNLIKELY(length > cursor_left(cursor))) {
        cursor_fail(cursor);
        length = 0;
    }
    struct span bytes = {(const char *)cursor->at, length};
    cursor->at += length;
    return bytes;
}

static inline void cursor_skip(struct cursor *cursor, uint64_t length)
{
    cursor_bytes(cursor, length);
}

/* Copies the next `size` bytes, which need not be aligned; zeros on failure. */
static inline void cursor_read(struct cursor *cursor, void *destination, size_t size)
{
    struct span bytes = cursor_bytes(cursor, size);
    if (LIKELY(bytes.length == size))
        memcpy(destination, bytes.data, size);
    else
        memset(destination, 0, size);
}

/* A cursor over the next `length` bytes, which `cursor` skips. If they are not there both fail. */
static inline struct cursor cursor_sub(struct cursor *cursor, uint64_t length)
{
    const uint8_t *start = cursor->at;
    cursor_skip(cursor, length);
    return (struct cursor){cursor->origin, start, cursor->at, cursor->failed};
}

/* A cursor over `bytes` that starts at `offset`; failed if that is beyond them. */
static inline struct cursor cursor_at(struct span bytes, uint64_t offset)
{
    struct cursor cursor = cursor_of(bytes);
    cursor_skip(&cursor, offset);
    return cursor;
}

/* A little-endian number of `size` bytes, at most 8. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "only little-endian hosts");
    uint64_t value = 0;
    if (UNLIKELY(size > cursor_left(cursor) || size > sizeof(value))) {
        cursor_fail(cursor);
        return 0;
    }
    memcpy(&value, cursor->at, size);
    cursor->at += size;
    return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    return cursor_uint(cursor, 8);
}

uint64_t cursor_long_uleb(struct cursor *cursor);

/* Unsigned LEB128, which is also protobuf's varint. More than ten bytes is a failure. */
static inline uint64_t cursor_uleb(struct cursor *cursor)
{
    if (LIKELY(cursor->at < cursor->end && *cursor->at < 0x80))
        return *cursor->at++;
    return cursor_long_uleb(cursor);
}

int64_t cursor_sleb(struct cursor *cursor);
/* A string that ends in a NUL, which is skipped and left out of the length. */
struct span cursor_string(struct cursor *cursor);
/* NULL, or after a failure an ERROR_INPUT: "WHAT is cut short or damaged at byte N". */
MUST_USE struct error *cursor_check(const struct cursor *cursor, const char *what);

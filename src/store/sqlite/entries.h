/* The stored form of one profile of one type: a sorted vector of (labels, stack, value). */
#pragma once

#include "store/sqlite/blob.h"

/* The key is a dictionary's label set and stack number, so it sorts by labels first. */
struct entry {
    uint64_t key;
    int64_t value;
};

typedef VECTOR(struct entry) entry_vector;

static inline uint64_t entry_key(uint32_t labels, uint32_t stack)
{
    return (uint64_t)labels << 32 | stack;
}

static inline uint32_t entry_key_labels(uint64_t key)
{
    return (uint32_t)(key >> 32);
}

static inline uint32_t entry_key_stack(uint64_t key)
{
    return (uint32_t)key;
}

/*
 * Divides the values by their greatest common divisor, and returns it. That turns CPU times into
 * the small counts that they came from.
 */
int64_t entries_reduce(entry_vector *entries);
/* The keys must be strictly ascending. */
void entries_encode(const entry_vector *entries, struct strbuf *out);
/* Replaces the contents of `entries`. */
MUST_USE struct error *entries_decode(struct span bytes, entry_vector *entries);

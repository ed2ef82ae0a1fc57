/*
 * Finds items by content when the items live elsewhere, usually in a vector: it keeps only each
 * item's hash and id. `{0}` is an empty one. To intern:
 *
 *     struct id_probe probe = id_index_probe(&index, hash);
 *     for (uint32_t id; id_index_next(&index, &probe, &id);)
 *         if (equal(items[id], wanted))
 *             return id;
 *     id_index_add(&index, &probe, new_id);
 */
#pragma once

#include "base/hash.h"

struct id_slot {
    uint32_t hash;
    uint32_t id_plus_one;
};

struct id_index {
    struct id_slot *slots;
    size_t capacity;
    size_t count;
};

struct id_probe {
    uint32_t hash;
    size_t position;
};

/* Leaves it empty and usable. */
void id_index_deinit(struct id_index *index);

static inline struct id_probe id_index_probe(const struct id_index *index, uint64_t hash)
{
    return (struct id_probe){(uint32_t)hash, (uint32_t)hash & (index->capacity - 1)};
}

/* The next id that was added with the probe's hash. */
static inline bool id_index_next(const struct id_index *index, struct id_probe *probe, uint32_t *id)
{
    if (UNLIKELY(!index->capacity))
        return false;
    while (index->slots[probe->position].id_plus_one) {
        struct id_slot slot = index->slots[probe->position];
        probe->position = (probe->position + 1) & (index->capacity - 1);
        if (slot.hash == probe->hash) {
            *id = slot.id_plus_one - 1;
            return true;
        }
    }
    return false;
}

/*
 * In a large table each lookup waits for memory twice: for the slot, then for the item. Whoever has
 * many lookups to make can overlap the waits, by calling these two for a batch of them first.
 */
enum {
    ID_INDEX_BATCH = 32,
};

static inline void id_index_prefetch(const struct id_index *index, uint64_t hash)
{
    if (index->capacity)
        __builtin_prefetch(&index->slots[id_index_probe(index, hash).position]);
}

/* The id that the lookup will most likely find, or 0. */
static inline uint32_t id_index_guess(const struct id_index *index, uint64_t hash)
{
    struct id_probe probe = id_index_probe(index, hash);
    uint32_t id;
    return id_index_next(index, &probe, &id) ? id : 0;
}

/* Adds an id under the probe's hash. */
void id_index_add(struct id_index *index, const struct id_probe *probe, uint32_t id);

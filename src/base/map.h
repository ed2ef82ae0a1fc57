/* A hash map from 64-bit keys to numbers or pointers. `{0}` is an empty one. Any key is allowed. */
#pragma once

#include "base/hash.h"

struct map_entry {
    uint64_t key;
    union {
        uint64_t value;
        void *pointer;
    };
};

struct map {
    struct map_entry *entries; /* `capacity` slots, where key 0 means free; then one for key 0 */
    size_t capacity;
    size_t count;
    bool has_zero;
};

/* Leaves it empty and usable. */
void map_deinit(struct map *map);

/* The entry, valid until the map next changes, or NULL. */
static inline struct map_entry *map_find(const struct map *map, uint64_t key)
{
    if (UNLIKELY(!key || !map->capacity))
        return map->has_zero ? &map->entries[map->capacity] : NULL;
    size_t mask = map->capacity - 1;
    for (size_t i = hash_u64(key) & mask; map->entries[i].key; i = (i + 1) & mask) {
        if (map->entries[i].key == key)
            return &map->entries[i];
    }
    return NULL;
}

/* The key's pointer, or NULL. */
static inline void *map_get(const struct map *map, uint64_t key)
{
    const struct map_entry *entry = map_find(map, key);
    return entry ? entry->pointer : NULL;
}

/* Finds the entry, or adds it with the value 0. */
struct map_entry *map_put(struct map *map, uint64_t key);
void map_remove(struct map *map, uint64_t key);

/* The entry after `previous` (NULL for the first), in no particular order. */
struct map_entry *map_next(const struct map *map, const struct map_entry *previous);
/* The body must not add or remove entries. */
#define map_for_each(entry, map) \
    for (struct map_entry *entry = map_next(map, NULL); entry; entry = map_next(map, entry))

#include "base/map.h"

#include "base/alloc.h"

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

/* The key's slot, or the free one where it belongs. */
static struct map_entry *slot_for(const struct map *map, uint64_t key)
{
    if (!key)
        return &map->entries[map->capacity];
    size_t mask = map->capacity - 1;
    size_t i = hash_u64(key) & mask;
    while (map->entries[i].key && map->entries[i].key != key)
        i = (i + 1) & mask;
    return &map->entries[i];
}

static void grow(struct map *map)
{
    struct map old = *map;
    map->capacity = MAX(old.capacity * 2, 16);
    map->entries = xcalloc(map->capacity + 1, sizeof(*map->entries));
    map_for_each(entry, &old)
        *slot_for(map, entry->key) = *entry;
    free(old.entries);
}

struct map_entry *map_put(struct map *map, uint64_t key)
{
    if (map->count >= map->capacity / 8 * 5)
        grow(map);
    struct map_entry *entry = slot_for(map, key);
    if (key ? !entry->key : !map->has_zero) {
        *entry = (struct map_entry){.key = key};
        map->has_zero |= !key;
        map->count++;
    }
    return entry;
}

void map_remove(struct map *map, uint64_t key)
{
    struct map_entry *entry = map_find(map, key);
    if (!entry)
        return;
    map->count--;
    if (!key) {
        map->has_zero = false;
        return;
    }
    /* Pull later entries of the run back over the gap, so that no tombstone is needed. */
    size_t mask = map->capacity - 1;
    size_t gap = (size_t)(entry - map->entries);
    for (size_t i = (gap + 1) & mask; map->entries[i].key; i = (i + 1) & mask) {
        size_t home = hash_u64(map->entries[i].key) & mask;
        if (((i - home) & mask) >= ((i - gap) & mask)) {
            map->entries[gap] = map->entries[i];
            gap = i;
        }
    }
    map->entries[gap].key = 0;
}

struct map_entry *map_next(const struct map *map, const struct map_entry *previous)
{
    size_t i = previous ? (size_t)(previous - map->entries) + 1 : 0;
    for (; i < map->capacity; i++) {
        if (map->entries[i].key)
            return &map->entries[i];
    }
    return i == map->capacity && map->has_zero ? &map->entries[i] : NULL;
}

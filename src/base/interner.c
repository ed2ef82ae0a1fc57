#include "base/interner.h"

void interner_deinit(struct interner *interner)
{
    arena_deinit(&interner->arena);
    vector_deinit(&interner->spans);
    id_index_deinit(&interner->index);
}

static bool find(const struct interner *interner, struct span bytes, uint64_t hash,
                 struct id_probe *probe, uint32_t *id)
{
    if (!bytes.length) {
        *id = 0;
        return true;
    }
    *probe = id_index_probe(&interner->index, hash);
    for (uint32_t candidate; id_index_next(&interner->index, probe, &candidate);) {
        if (span_equal(interner->spans.items[candidate - 1], bytes)) {
            *id = candidate;
            return true;
        }
    }
    return false;
}

bool interner_find(const struct interner *interner, struct span bytes, uint32_t *id)
{
    struct id_probe probe;
    return find(interner, bytes, hash_bytes(bytes.data, bytes.length), &probe, id);
}

static uint32_t add(struct interner *interner, struct span bytes, uint64_t hash)
{
    struct id_probe probe;
    uint32_t id;
    if (find(interner, bytes, hash, &probe, &id))
        return id;
    bytes.data = arena_copy(&interner->arena, bytes.data, bytes.length);
    vector_push(&interner->spans, bytes);
    id = (uint32_t)interner->spans.count;
    id_index_add(&interner->index, &probe, id);
    return id;
}

uint32_t interner_add(struct interner *interner, struct span bytes)
{
    return add(interner, bytes, hash_bytes(bytes.data, bytes.length));
}

void interner_add_many(struct interner *interner, const struct span *items, size_t count,
                       uint32_t *ids)
{
    for (size_t first = 0; first < count; first += ID_INDEX_BATCH) {
        size_t end = MIN(count, first + ID_INDEX_BATCH);
        uint64_t hashes[ID_INDEX_BATCH];
        for (size_t i = first; i < end; i++) {
            hashes[i - first] = hash_bytes(items[i].data, items[i].length);
            id_index_prefetch(&interner->index, hashes[i - first]);
        }
        for (size_t i = first; i < end; i++)
            ids[i] = id_index_guess(&interner->index, hashes[i - first]);
        for (size_t i = first; i < end; i++)
            __builtin_prefetch(interner_get(interner, ids[i]).data);
        for (size_t i = first; i < end; i++)
            ids[i] = add(interner, items[i], hashes[i - first]);
    }
}

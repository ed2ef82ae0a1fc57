#include "base/interner.h"

void interner_deinit(struct interner *interner)
{
    arena_deinit(&interner->arena);
    vector_deinit(&interner->spans);
    id_index_deinit(&interner->index);
}

static bool find(const struct interner *interner, struct span bytes, struct id_probe *probe,
                 uint32_t *id)
{
    if (!bytes.length) {
        *id = 0;
        return true;
    }
    *probe = id_index_probe(&interner->index, hash_bytes(bytes.data, bytes.length));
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
    return find(interner, bytes, &probe, id);
}

uint32_t interner_add(struct interner *interner, struct span bytes)
{
    struct id_probe probe;
    uint32_t id;
    if (find(interner, bytes, &probe, &id))
        return id;
    bytes.data = arena_copy(&interner->arena, bytes.data, bytes.length);
    vector_push(&interner->spans, bytes);
    id = (uint32_t)interner->spans.count;
    id_index_add(&interner->index, &probe, id);
    return id;
}

#include "base/id_index.h"

#include "base/alloc.h"

void id_index_deinit(struct id_index *index)
{
    free(index->slots);
    *index = (struct id_index){0};
}

static void place(struct id_index *index, struct id_slot slot)
{
    size_t mask = index->capacity - 1;
    size_t i = slot.hash & mask;
    while (index->slots[i].id_plus_one)
        i = (i + 1) & mask;
    index->slots[i] = slot;
}

static void grow(struct id_index *index)
{
    struct id_index old = *index;
    index->capacity = MAX(old.capacity * 2, 16);
    index->slots = xcalloc(index->capacity, sizeof(*index->slots));
    for (size_t i = 0; i < old.capacity; i++) {
        if (old.slots[i].id_plus_one)
            place(index, old.slots[i]);
    }
    free(old.slots);
}

void id_index_add(struct id_index *index, const struct id_probe *probe, uint32_t id)
{
    if (index->count >= index->capacity / 8 * 5)
        grow(index);
    place(index, (struct id_slot){probe->hash, id + 1});
    index->count++;
}

#include "unwind/address_space.h"

#include "base/search.h"

static void hold(const struct mapping *mapping)
{
    if (mapping->module)
        mapping->module->users++;
}

static void release(const struct mapping *mapping)
{
    if (mapping->module)
        mapping->module->users--;
}

void address_space_deinit(struct address_space *space)
{
    vector_for_each(mapping, &space->mappings)
        release(mapping);
    vector_deinit(&space->mappings);
}

/* The position of the first mapping that ends after `address`. */
static size_t search(const struct address_space *space, uint64_t address)
{
    return COUNT_LEADING(i, space->mappings.count, space->mappings.items[i].end <= address);
}

void address_space_map(struct address_space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end)
        return;
    vector_reserve(&space->mappings, 2);
    struct mapping *items = space->mappings.items;
    size_t count = space->mappings.count;
    size_t first = search(space, mapping.start);
    size_t last = first;
    while (last < count && items[last].start < mapping.end)
        last++;

    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < last && items[first].start < mapping.start) {
        pieces[piece_count] = items[first];
        pieces[piece_count++].end = mapping.start;
    }
    pieces[piece_count++] = mapping;
    if (first < last && items[last - 1].end > mapping.end) {
        pieces[piece_count] = items[last - 1];
        pieces[piece_count++].start = mapping.end;
    }
    for (size_t i = 0; i < piece_count; i++)
        hold(&pieces[i]);
    for (size_t i = first; i < last; i++)
        release(&items[i]);
    memmove(items + first + piece_count, items + last, (count - last) * sizeof(*items));
    memcpy(items + first, pieces, piece_count * sizeof(*items));
    space->mappings.count = count - (last - first) + piece_count;
}

void address_space_copy(const struct address_space *space, struct address_space *copy)
{
    vector_append(&copy->mappings, space->mappings.items, space->mappings.count);
    vector_for_each(mapping, &copy->mappings)
        hold(mapping);
}

const struct mapping *address_space_find(const struct address_space *space, uint64_t address)
{
    size_t i = search(space, address);
    bool found = i < space->mappings.count && space->mappings.items[i].start <= address;
    return found ? &space->mappings.items[i] : NULL;
}

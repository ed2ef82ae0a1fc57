#include "binary/range_index.h"

#include "base/search.h"

void range_index_deinit(struct range_index *index)
{
    vector_deinit(&index->ranges);
}

void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value)
{
    if (start < end && index->ranges.count < RANGE_LIMIT)
        vector_push(&index->ranges, (struct range){start, end, value});
}

static void sort_by_byte(const struct range *from, size_t count, unsigned shift, struct range *to)
{
    size_t places[256 + 1] = {0};
    for (size_t i = 0; i < count; i++)
        places[(uint8_t)(from[i].start >> shift) + 1]++;
    for (size_t i = 1; i < 256; i++)
        places[i] += places[i - 1];
    for (size_t i = 0; i < count; i++)
        to[places[(uint8_t)(from[i].start >> shift)]++] = from[i];
}

/* A radix sort: stable, and few bytes differ among the addresses of one file. */
static void sort_by_start(struct range *ranges, size_t count)
{
    uint64_t differing = 0;
    bool sorted = true;
    for (size_t i = 1; i < count; i++) {
        differing |= ranges[i].start ^ ranges[0].start;
        sorted = sorted && ranges[i - 1].start <= ranges[i].start;
    }
    if (sorted)
        return;
    CLEANUP(freep) struct range *spare = xreallocarray(NULL, count, sizeof(*spare));
    struct range *current = ranges;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        if (!(uint8_t)(differing >> shift))
            continue;
        struct range *other = current == ranges ? spare : ranges;
        sort_by_byte(current, count, shift, other);
        current = other;
    }
    if (current != ranges)
        memcpy(ranges, current, count * sizeof(*ranges));
}

/* Both `candidate` and the result are one more than an index, with 0 for none. */
static uint32_t first_holding(const struct range *ranges, uint32_t candidate, uint64_t address)
{
    while (candidate && ranges[candidate - 1].end <= address)
        candidate = ranges[candidate - 1].outer;
    return candidate;
}

void range_index_sort(struct range_index *index)
{
    struct range *ranges = index->ranges.items;
    sort_by_start(ranges, index->ranges.count);
    for (uint32_t i = 0; i < index->ranges.count; i++)
        ranges[i].outer = first_holding(ranges, i, ranges[i].start);
}

const struct range *range_index_find(const struct range_index *index, uint64_t address)
{
    const struct range *ranges = index->ranges.items;
    size_t after = COUNT_LEADING(i, index->ranges.count, ranges[i].start <= address);
    uint32_t found = first_holding(ranges, (uint32_t)after, address);
    return found ? &ranges[found - 1] : NULL;
}

const struct range *range_index_find_next(const struct range_index *index,
                                          const struct range *previous, uint64_t address)
{
    uint32_t found = first_holding(index->ranges.items, previous->outer, address);
    return found ? &index->ranges.items[found - 1] : NULL;
}

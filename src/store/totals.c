#include "store/totals.h"

#include <math.h>

/* A sample without labels has its stack's number for a key, and those are dense. */
#define SMALL_KEYS (1 << 20)

void totals_deinit(struct totals *totals)
{
    vector_deinit(&totals->list);
    map_deinit(&totals->places);
    vector_deinit(&totals->small_places);
}

static size_t add_total(struct totals *totals, uint64_t key)
{
    vector_push(&totals->list, (struct total){.key = key});
    return totals->list.count;
}

struct total *totals_at(struct totals *totals, uint64_t key)
{
    if (key < SMALL_KEYS) {
        if (key >= totals->small_places.count)
            vector_resize(&totals->small_places, key + 1);
        uint32_t *place = &totals->small_places.items[key];
        if (!*place)
            *place = (uint32_t)add_total(totals, key);
        return &totals->list.items[*place - 1];
    }
    struct map_entry *place = map_put(&totals->places, key);
    if (!place->value)
        place->value = add_total(totals, key);
    return &totals->list.items[place->value - 1];
}

void total_add(struct total *total, int64_t value, int64_t divisor, double weight)
{
    if (UNLIKELY(weight < 1)) {
        double share = (double)value * weight / (double)divisor;
        value_add(&total->whole, (int64_t)floor(share));
        total->fraction += share - floor(share);
        return;
    }
    if (divisor == 1) {
        value_add(&total->whole, value);
        return;
    }
    int64_t remainder = value % divisor;
    bool borrows = remainder < 0;
    value_add(&total->whole, value / divisor - borrows);
    total->fraction += (double)(remainder + borrows * divisor) / (double)divisor;
}

static int compare_fractions(const void *left, const void *right)
{
    const struct total *a = *(struct total *const *)left;
    const struct total *b = *(struct total *const *)right;
    return a->fraction != b->fraction ? COMPARE(b->fraction, a->fraction) : COMPARE(a, b);
}

void totals_round(struct totals *totals)
{
    CLEANUP(vector_deinit) VECTOR(struct total *) uneven = {0};
    double left_over = 0;
    vector_for_each(total, &totals->list) {
        double units = floor(total->fraction);
        value_add(&total->whole, (int64_t)units);
        total->fraction -= units;
        left_over += total->fraction;
        if (total->fraction > 0)
            vector_push(&uneven, total);
    }
    vector_sort(&uneven, compare_fractions);
    size_t raised = (size_t)llround(left_over);
    for (size_t i = 0; i < uneven.count; i++) {
        value_add(&uneven.items[i]->whole, i < raised);
        uneven.items[i]->fraction = 0;
    }
}

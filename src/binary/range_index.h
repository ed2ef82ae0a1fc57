/* Finds the ranges, which may overlap, that hold an address. `{0}` is an empty one. */
#pragma once

#include "base/vector.h"

#define RANGE_LIMIT (UINT32_C(1) << 23)

struct range {
    uint64_t start, end;
    uint32_t value;
    uint32_t outer; /* one more than the index of the last earlier range that holds `start` */
};

struct range_index {
    VECTOR(struct range) ranges;
};

/* Leaves it empty and usable. */
void range_index_deinit(struct range_index *index);
/* Ignores an empty range, and any beyond RANGE_LIMIT. */
void range_index_add(struct range_index *index, uint64_t start, uint64_t end, uint32_t value);
/* Call this between adding and finding. Takes linear time. */
void range_index_sort(struct range_index *index);

/* The range that starts nearest below the address; of equals, the last one added. Or NULL. */
const struct range *range_index_find(const struct range_index *index, uint64_t address);
/* The next range in that order, or NULL. */
const struct range *range_index_find_next(const struct range_index *index,
                                          const struct range *previous, uint64_t address);

/* Binary search, of anything that can be indexed. */
#pragma once

#include <stddef.h>

/*
 * How many of the first `count` indexes meet `condition`, an expression of `index`, given that all
 * which do come first. That is also the first index which does not, or `count`:
 *
 *     size_t after = COUNT_LEADING(i, rows.count, rows.items[i].start <= address);
 *     const struct row *holder = after ? &rows.items[after - 1] : NULL;
 *
 * `count` is evaluated once. Even if the order is broken, as in a damaged file, `index` stays below
 * `count`, and the index before the result, if there is one, has met the condition.
 */
#define COUNT_LEADING(index, count, condition)        \
    ({                                                \
        size_t low_ = 0;                              \
        for (size_t high_ = (count); low_ < high_;) { \
            size_t index = low_ + (high_ - low_) / 2; \
            if (condition)                            \
                low_ = index + 1;                     \
            else                                      \
                high_ = index;                        \
        }                                             \
        low_;                                         \
    })

/*
 * Growing arrays of any type: `VECTOR(int) numbers = {0};`. Growth moves the items, so hold
 * indexes, not pointers. The macros evaluate their vector argument more than once.
 */
#pragma once

#include "base/alloc.h"

#define VECTOR(type)     \
    struct {             \
        type *items;     \
        size_t count;    \
        size_t capacity; \
    }

typedef VECTOR(uint32_t) u32_vector;
typedef VECTOR(uint64_t) u64_vector;
typedef VECTOR(int64_t) i64_vector;
typedef VECTOR(const char *) text_vector;

RETURNS_MEMORY void *vector_grow(void *items, size_t item_size, size_t needed, size_t *capacity);

/* For `CLEANUP(vector_deinit)`; takes a pointer to any vector and leaves it empty. */
static inline void vector_deinit(void *vector)
{
    VECTOR(void) any;
    memcpy(&any, vector, sizeof(any));
    free(any.items);
    memset(vector, 0, sizeof(any));
}

#define vector_item_size(vector) sizeof(__typeof__(*(vector)->items))

/* Makes room for `extra` more items. */
#define vector_reserve(vector, extra)                                                         \
    do {                                                                                      \
        size_t needed_ = (vector)->count + (extra);                                           \
        if (UNLIKELY(needed_ > (vector)->capacity || !(vector)->items))                       \
            (vector)->items = vector_grow((vector)->items, vector_item_size(vector), needed_, \
                                          &(vector)->capacity);                               \
    } while (0)

#define vector_push(vector, ...)                              \
    do {                                                      \
        __typeof__(*(vector)->items) pushed_ = (__VA_ARGS__); \
        vector_reserve(vector, 1);                            \
        (vector)->items[(vector)->count++] = pushed_;         \
    } while (0)

/* `source` must not point into the vector. */
#define vector_append(vector, source, length)                   \
    do {                                                        \
        size_t appended_ = (length);                            \
        vector_reserve(vector, appended_);                      \
        if (appended_)                                          \
            memcpy((vector)->items + (vector)->count, (source), \
                   appended_ * vector_item_size(vector));       \
        (vector)->count += appended_;                           \
    } while (0)

/* Sets the count; new items are zero. */
#define vector_resize(vector, length)                                        \
    do {                                                                     \
        size_t resized_ = (length);                                          \
        if (resized_ > (vector)->count) {                                    \
            vector_reserve(vector, resized_ - (vector)->count);              \
            memset((vector)->items + (vector)->count, 0,                     \
                   (resized_ - (vector)->count) * vector_item_size(vector)); \
        }                                                                    \
        (vector)->count = resized_;                                          \
    } while (0)

#define vector_last(vector) ((vector)->items[(vector)->count - 1])

#define vector_sort(vector, compare)                                                    \
    do {                                                                                \
        if ((vector)->count > 1)                                                        \
            qsort((vector)->items, (vector)->count, vector_item_size(vector), compare); \
    } while (0)

/* Declares `item` as a pointer to each item in turn. The body must not grow the vector. */
#define vector_for_each(item, vector)                                                          \
    for (__auto_type item = (vector)->items; item && item < (vector)->items + (vector)->count; \
         item++)

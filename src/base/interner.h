/*
 * Gives each distinct run of bytes a dense id, in order of first sight. `{0}` is an empty one. Id 0
 * is always the empty string. The copies never move, end in a NUL and are aligned to 8 bytes, so
 * arrays of padding-free structs can be interned too.
 */
#pragma once

#include "base/arena.h"
#include "base/id_index.h"
#include "base/span.h"
#include "base/vector.h"

struct interner {
    struct arena arena;
    VECTOR(struct span) spans; /* id N is at N - 1 */
    struct id_index index;
};

/* Leaves it empty and usable. */
void interner_deinit(struct interner *interner);
uint32_t interner_add(struct interner *interner, struct span bytes);
/* The same for each in turn, but quicker. */
void interner_add_many(struct interner *interner, const struct span *items, size_t count,
                       uint32_t *ids);
bool interner_find(const struct interner *interner, struct span bytes, uint32_t *id);

/* One more than the largest id. */
static inline size_t interner_count(const struct interner *interner)
{
    return interner->spans.count + 1;
}

static inline struct span interner_get(const struct interner *interner, uint32_t id)
{
    return id ? interner->spans.items[id - 1] : (struct span){"", 0};
}

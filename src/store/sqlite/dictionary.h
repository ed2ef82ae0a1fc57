/*
 * The strings, frames, stacks and sample-label sets that a service's vectors refer to. It only
 * grows, so it is stored as a row of blocks, each with what was new since the one before.
 *
 * Most nodes of the stack tree are only callers. Those that end a sample's stack also get a dense
 * "stack number", in order of first sight, which keeps the gaps in a vector small.
 */
#pragma once

#include "base/strbuf.h"
#include "profile/profile.h"

/* The length of each table. */
struct dictionary_extent {
    size_t strings, frames, nodes, stacks, label_sets;
};

/* `{0}` is an empty one. */
struct dictionary {
    struct profile tables; /* without types or samples */
    u32_vector nodes;      /* stack number N is the node at N - 1; number 0 is the empty stack */
    struct map numbers;    /* the reverse */
};

void dictionary_deinit(struct dictionary *dictionary);
/* The bytes of memory that it takes. */
size_t dictionary_size(const struct dictionary *dictionary);
struct dictionary_extent dictionary_extent(const struct dictionary *dictionary);

/* The stack number of a node in `tables`, which is given one if it has none. */
uint32_t dictionary_number_stack(struct dictionary *dictionary, uint32_t node);

/* `number` must be at most `nodes.count`. */
static inline uint32_t dictionary_stack_node(const struct dictionary *dictionary, uint32_t number)
{
    return number ? dictionary->nodes.items[number - 1] : 0;
}

/* Appends a block of all that was added after `since`; or nothing, if nothing was. */
void dictionary_encode(const struct dictionary *dictionary, struct dictionary_extent since,
                       struct strbuf *block);
/* Adds the next block. After a failure the dictionary is good only for dictionary_deinit. */
MUST_USE struct error *dictionary_decode(struct dictionary *dictionary, struct span block);

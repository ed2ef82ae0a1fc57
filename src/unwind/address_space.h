/* Where one process has code. `{0}` is an empty one. Each mapping counts as a user of its module.
 */
#pragma once

#include "unwind/module.h"

struct mapping {
    uint64_t start, end;
    uint64_t bias;         /* an address here, less this, is the module's own */
    struct module *module; /* NULL for generated code */
};

struct address_space {
    VECTOR(struct mapping) mappings; /* sorted and disjoint */
};

/* Leaves it empty and usable. */
void address_space_deinit(struct address_space *space);
/* Replaces whatever the mapping overlaps. */
void address_space_map(struct address_space *space, struct mapping mapping);
/* `copy` must be empty. */
void address_space_copy(const struct address_space *space, struct address_space *copy);
/* Valid until the space next changes; or NULL. */
const struct mapping *address_space_find(const struct address_space *space, uint64_t address);

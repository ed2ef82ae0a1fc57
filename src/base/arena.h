/* Many small allocations that never move and are freed together. `{0}` is an empty arena. */
#pragma once

#include "base/alloc.h"

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t left;
    size_t size; /* bytes taken from malloc */
};

/* Uninitialised, and aligned to 8 bytes. */
RETURNS_MEMORY void *arena_alloc(struct arena *arena, size_t size);
/* Copies `length` bytes and adds a NUL. */
RETURNS_MEMORY char *arena_copy(struct arena *arena, const void *bytes, size_t length);
/* Leaves it empty and usable. */
void arena_deinit(struct arena *arena);

#include "base/arena.h"

struct arena_block {
    struct arena_block *previous;
    uint64_t data[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + 7) & ~(size_t)7;
    if (size > arena->left || !arena->next) {
        /* Blocks grow with the arena, so that a small one stays small. */
        size_t usual = MIN(MAX(arena->size, KiB(1)), KiB(256));
        size_t capacity = MAX(size, usual);
        struct arena_block *block = xmalloc(sizeof(*block) + capacity);
        block->previous = arena->blocks;
        *arena = (struct arena){block, (char *)block->data, capacity, arena->size + capacity};
    }
    void *memory = arena->next;
    arena->next += size;
    arena->left -= size;
    return memory;
}

char *arena_copy(struct arena *arena, const void *bytes, size_t length)
{
    char *copy = arena_alloc(arena, length + 1);
    if (length)
        memcpy(copy, bytes, length);
    copy[length] = '\0';
    return copy;
}

void arena_deinit(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;
        arena->blocks = block->previous;
        free(block);
    }
    *arena = (struct arena){0};
}

#include "base/vector.h"

void *vector_grow(void *items, size_t item_size, size_t needed, size_t *capacity)
{
    *capacity = MAX(needed, *capacity + *capacity / 2 + 8);
    return xreallocarray(items, *capacity, item_size);
}

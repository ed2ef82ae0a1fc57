#include "unwind/walk.h"

bool walk_search_memory(struct walk *walk, uint64_t address, size_t size, uint64_t *value)
{
    /* A walk mostly moves on to the next piece, so start from where it is. */
    size_t count = walk->snapshot->copy_count;
    for (size_t tried = 0, i = walk->copy; tried < count; tried++, i = i + 1 < count ? i + 1 : 0) {
        const struct memory_copy *copy = &walk->snapshot->copies[i];
        uint64_t offset = address - copy->address;
        if (offset < copy->bytes.length && copy->bytes.length - offset >= size) {
            *value = 0;
            memcpy(value, copy->bytes.data + offset, size);
            walk->copy = i;
            return true;
        }
    }
    return false;
}

struct return_point walk_examine(const struct walk *walk, uint64_t return_address)
{
    return_address &= ~walk->signature_bits;
    struct return_point point = {address_space_find(walk->space, return_address - 1)};
    if (point.mapping && point.mapping->module) {
        uint64_t address = return_address - point.mapping->bias;
        point.site = module_site(point.mapping->module, address - 1);
        point.call = module_find_call(point.mapping->module, address);
    }
    return point;
}

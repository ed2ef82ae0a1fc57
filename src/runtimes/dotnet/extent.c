#include "runtimes/dotnet/extent.h"

#include "base/alloc.h"
#include "capture/target_memory.h"

enum {
    PAGE = 4096,
};

void paged_image_init(struct paged_image *image, uint32_t pid, uint64_t address, size_t size)
{
    *image = (struct paged_image){
        pid, address, size, xmalloc(size + 1), xcalloc(size / PAGE + 2, sizeof(bool)), size / PAGE};
}

struct paged_image paged_image_of(struct span bytes)
{
    return (struct paged_image){.size = bytes.length, .data = (char *)bytes.data};
}

void paged_image_deinit(struct paged_image *image)
{
    if (image->present)
        free(image->data);
    free(image->present);
    *image = (struct paged_image){0};
}

static bool copy_pages(struct paged_image *image, size_t offset, size_t size)
{
    size_t skew = image->address % PAGE;
    for (size_t page = (offset + skew) / PAGE; page * PAGE < offset + skew + size; page++) {
        if (image->present[page])
            continue;
        size_t start = MAX(page * PAGE, skew) - skew;
        size_t end = MIN((page + 1) * PAGE - skew, image->size);
        if (!target_read(image->pid, image->address + start, image->data + start, end - start))
            return false;
        image->present[page] = true;
        image->copied += PAGE;
    }
    return true;
}

struct extent extent_part(struct extent extent, uint64_t offset, uint64_t size)
{
    if (offset > extent.size || size > extent.size - offset)
        return (struct extent){0};
    return (struct extent){extent.image, extent.offset + offset, size};
}

struct cursor extent_at(struct extent extent, uint64_t offset, uint64_t size)
{
    struct extent part = extent_part(extent, offset, size);
    if (part.image && (!part.image->present || copy_pages(part.image, part.offset, part.size)))
        return cursor_of((struct span){part.image->data + part.offset, part.size});
    struct cursor failed = cursor_of(span_of(""));
    cursor_fail(&failed);
    return failed;
}

struct cursor extent_from(struct extent extent, uint64_t offset, uint64_t most)
{
    return extent_at(extent, offset, MIN(most, extent.size - offset));
}

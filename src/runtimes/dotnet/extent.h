/* Parts of an image that lies in a process, of which only the pages that are asked for are copied.
 */
#pragma once

#include "base/cursor.h"

struct paged_image {
    uint32_t pid;
    uint64_t address;
    size_t size;
    char *data;    /* room for all of it */
    bool *present; /* for each of the process's pages; NULL if all are */
    size_t copied; /* bytes */
};

void paged_image_init(struct paged_image *image, uint32_t pid, uint64_t address, size_t size);
/* For bytes of our own, which it borrows. */
struct paged_image paged_image_of(struct span bytes);
/* Accepts `{0}`. */
void paged_image_deinit(struct paged_image *image);

/* `{0}` is an empty one. Cursors over it are valid as long as the image, which must not move. */
struct extent {
    struct paged_image *image;
    size_t offset, size;
};

static inline struct extent extent_of(struct paged_image *image)
{
    return (struct extent){image, 0, image->size};
}

/* Empty unless all of it lies within `extent`. */
struct extent extent_part(struct extent extent, uint64_t offset, uint64_t size);
/* A cursor over those bytes; failed if they are out of bounds, or cannot be read. */
struct cursor extent_at(struct extent extent, uint64_t offset, uint64_t size);
/* The same, but over fewer bytes if the extent ends first. */
struct cursor extent_from(struct extent extent, uint64_t offset, uint64_t most);

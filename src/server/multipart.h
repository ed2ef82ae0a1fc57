/* Reads multipart/form-data (RFC 7578) in place. */
#pragma once

#include "base/error.h"
#include "base/span.h"
#include "base/vector.h"

#define MULTIPART_MAX_PARTS 16

struct part {
    struct span name;
    struct span content;
};

typedef VECTOR(struct part) part_vector;

/* `content_type` gives the boundary. Appends the parts; a name that repeats is a fault. */
MUST_USE struct error *multipart_read(const char *content_type, struct span body,
                                      part_vector *parts);
/* NULL if there is none. */
const struct part *multipart_find(const part_vector *parts, const char *name);

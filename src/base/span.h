/* A borrowed run of bytes: text or binary, not NUL-terminated. */
#pragma once

#include "base/macros.h"

struct span {
    const char *data;
    size_t length;
};

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.length == b.length && (!a.length || memcmp(a.data, b.data, a.length) == 0);
}

/* Orders by bytes, as strcmp does. */
static inline int span_compare(struct span a, struct span b)
{
    size_t common = MIN(a.length, b.length);
    int order = common ? memcmp(a.data, b.data, common) : 0;
    return order ? order : COMPARE(a.length, b.length);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_starts_with(struct span span, const char *prefix)
{
    size_t length = strlen(prefix);
    return span.length >= length && span_is((struct span){span.data, length}, prefix);
}

static inline bool span_ends_with(struct span span, const char *suffix)
{
    size_t length = strlen(suffix);
    return span.length >= length &&
           span_is((struct span){span.data + span.length - length, length}, suffix);
}

/* Cuts the part before the next `separator`, or all that is left, off `rest`. False at the end. */
static inline bool span_split(struct span *rest, char separator, struct span *part)
{
    if (!rest->length)
        return false;
    const char *found = memchr(rest->data, separator, rest->length);
    *part = (struct span){rest->data, found ? (size_t)(found - rest->data) : rest->length};
    size_t taken = part->length + (found != NULL);
    *rest = (struct span){rest->data + taken, rest->length - taken};
    return true;
}

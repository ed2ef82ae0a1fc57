/*
 * A growing buffer of bytes. `{0}` is an empty one. Once anything was added, a NUL follows the
 * contents; `data` is NULL before that, so read it through strbuf_text or strbuf_span.
 */
#pragma once

#include <stdarg.h>

#include "base/span.h"

struct strbuf {
    char *data;
    size_t length;
    size_t capacity;
};

/* Leaves it empty and usable. */
void strbuf_deinit(struct strbuf *buffer);
/* Hands the contents to the caller, who frees them, and leaves the buffer empty. Never NULL. */
MUST_USE char *strbuf_detach(struct strbuf *buffer);

void strbuf_grow(struct strbuf *buffer, size_t extra);

/* Returns room for `extra` more bytes. Write there, then call strbuf_set_length. */
static inline char *strbuf_reserve(struct strbuf *buffer, size_t extra)
{
    if (UNLIKELY(buffer->capacity - buffer->length <= extra))
        strbuf_grow(buffer, extra);
    return buffer->data + buffer->length;
}

/* Shortens the contents, or extends them over bytes written into reserved room. */
static inline void strbuf_set_length(struct strbuf *buffer, size_t length)
{
    buffer->length = length;
    if (buffer->data)
        buffer->data[length] = '\0';
}

static inline void strbuf_add(struct strbuf *buffer, const void *bytes, size_t length)
{
    char *room = strbuf_reserve(buffer, length);
    if (length)
        memcpy(room, bytes, length);
    strbuf_set_length(buffer, buffer->length + length);
}

static inline void strbuf_add_char(struct strbuf *buffer, char byte)
{
    strbuf_add(buffer, &byte, 1);
}

static inline void strbuf_add_text(struct strbuf *buffer, const char *text)
{
    strbuf_add(buffer, text, strlen(text));
}

static inline void strbuf_add_span(struct strbuf *buffer, struct span span)
{
    strbuf_add(buffer, span.data, span.length);
}

PRINTF_LIKE(2, 3) void strbuf_printf(struct strbuf *buffer, const char *format, ...);
PRINTF_LIKE(2, 0) void strbuf_vprintf(struct strbuf *buffer, const char *format, va_list arguments);

/* Both are valid until the buffer next changes. */
static inline const char *strbuf_text(const struct strbuf *buffer)
{
    return buffer->data ? buffer->data : "";
}

static inline struct span strbuf_span(const struct strbuf *buffer)
{
    return (struct span){strbuf_text(buffer), buffer->length};
}

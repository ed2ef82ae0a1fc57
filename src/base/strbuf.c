#include "base/strbuf.h"

#include "base/alloc.h"

void strbuf_deinit(struct strbuf *buffer)
{
    free(buffer->data);
    *buffer = (struct strbuf){0};
}

char *strbuf_detach(struct strbuf *buffer)
{
    char *data = buffer->data ? buffer->data : xstrdup("");
    *buffer = (struct strbuf){0};
    return data;
}

void strbuf_grow(struct strbuf *buffer, size_t extra)
{
    size_t needed;
    if (__builtin_add_overflow(buffer->length + 1, extra, &needed))
        needed = SIZE_MAX;
    buffer->capacity = MAX(needed, buffer->capacity + buffer->capacity / 2 + 64);
    buffer->data = xreallocarray(buffer->data, buffer->capacity, 1);
    buffer->data[buffer->length] = '\0';
}

void strbuf_vprintf(struct strbuf *buffer, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    char *room = strbuf_reserve(buffer, 64);
    size_t available = buffer->capacity - buffer->length;
    int written = vsnprintf(room, available, format, arguments);
    size_t length = written < 0 ? 0 : (size_t)written;
    if (length >= available)
        vsnprintf(strbuf_reserve(buffer, length), length + 1, format, again);
    va_end(again);
    strbuf_set_length(buffer, buffer->length + length);
}

void strbuf_printf(struct strbuf *buffer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(buffer, format, arguments);
    va_end(arguments);
}

#include "base/cursor.h"

static uint64_t read_leb(struct cursor *cursor, unsigned *bits)
{
    uint64_t value = 0;
    const uint8_t *at = cursor->at;
    for (unsigned shift = 0; shift < 64 && at < cursor->end; shift += 7) {
        uint8_t byte = *at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            cursor->at = at;
            *bits = shift + 7;
            return value;
        }
    }
    cursor_fail(cursor);
    *bits = 64;
    return 0;
}

uint64_t cursor_long_uleb(struct cursor *cursor)
{
    unsigned bits;
    return read_leb(cursor, &bits);
}

int64_t cursor_sleb(struct cursor *cursor)
{
    unsigned bits;
    uint64_t value = read_leb(cursor, &bits);
    if (bits < 64 && value >> (bits - 1))
        value |= UINT64_MAX << bits;
    return (int64_t)value;
}

struct span cursor_string(struct cursor *cursor)
{
    const uint8_t *nul = memchr(cursor->at, 0, cursor_left(cursor));
    if (!nul) {
        cursor_fail(cursor);
        return span_of("");
    }
    struct span text = cursor_bytes(cursor, (uint64_t)(nul - cursor->at));
    cursor_skip(cursor, 1);
    return text;
}

struct error *cursor_check(const struct cursor *cursor, const char *what)
{
    if (!cursor->failed)
        return NULL;
    return error_create(ERROR_INPUT, "%s is cut short or damaged at byte %zu", what,
                        cursor_offset(cursor));
}

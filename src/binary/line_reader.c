#include "binary/line_reader.h"

#include <errno.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"

struct error *line_reader_read(struct line_reader *reader,
                               void (*visit)(void *context, struct span line), void *context)
{
    CLEANUP(freep) char *buffer = xmalloc(LINE_LENGTH_LIMIT);
    /* A partial line is carried over, because reading /proc from an earlier offset starts afresh.
     */
    for (size_t held = 0;;) {
        ssize_t got = pread(reader->fd, buffer + held, LINE_LENGTH_LIMIT - held,
                            (off_t)(reader->offset + held));
        if (got < 0 && errno == EINTR)
            continue;
        if (got <= 0)
            return got ? error_from_errno(errno, "cannot read") : NULL;
        if (reader->offset >= reader->size_limit)
            return error_create(ERROR_TOO_LARGE, "only the first %s are read",
                                format_size((int64_t)reader->size_limit).text);

        const char *at = buffer;
        const char *end = buffer + held + got;
        for (const char *newline; (newline = memchr(at, '\n', (size_t)(end - at)));) {
            if (!reader->in_long_line)
                visit(context, (struct span){at, (size_t)(newline - at)});
            reader->in_long_line = false;
            at = newline + 1;
        }
        if ((size_t)(end - at) == LINE_LENGTH_LIMIT) {
            reader->in_long_line = true;
            at = end;
        }
        reader->offset += (size_t)(at - buffer);
        held = (size_t)(end - at);
        memmove(buffer, at, held);
    }
}

/* One more than each digit's value. A branch on digit or letter would be mispredicted often. */
// clang-format off
static const uint8_t hex_digits[UINT8_MAX + 1] = {
    ['0'] = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10,
    ['A'] = 11, 12, 13, 14, 15, 16,
    ['a'] = 11, 12, 13, 14, 15, 16,
};
// clang-format on

bool line_take_hex(struct span *line, uint64_t *value)
{
    struct span digits;
    if (!span_split(line, ' ', &digits))
        return false;
    size_t start = span_starts_with(digits, "0x") ? 2 : 0;
    uint64_t number = 0;
    for (size_t i = start; i < digits.length; i++) {
        int digit = hex_digits[(uint8_t)digits.data[i]] - 1;
        if (digit < 0)
            return false;
        number = number << 4 | (uint64_t)digit;
    }
    *value = number;
    return digits.length > start && digits.length - start <= 16;
}

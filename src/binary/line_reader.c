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

static int hex_digit(char character)
{
    if (character >= '0' && character <= '9')
        return character - '0';
    int lower = character | 0x20;
    return lower >= 'a' && lower <= 'f' ? lower - 'a' + 10 : -1;
}

bool line_take_hex(struct span *line, uint64_t *value)
{
    struct span digits;
    if (!span_split(line, ' ', &digits))
        return false;
    size_t start = span_starts_with(digits, "0x") ? 2 : 0;
    *value = 0;
    for (size_t i = start; i < digits.length; i++) {
        int digit = hex_digit(digits.data[i]);
        if (digit < 0)
            return false;
        *value = *value << 4 | (uint64_t)digit;
    }
    return digits.length > start && digits.length - start <= 16;
}

/* Streams the text files that list symbols, which may still be growing. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Longer lines are skipped. */
#define LINE_LENGTH_LIMIT KiB(64)

/* Set the first two fields. */
struct line_reader {
    int fd;
    uint64_t size_limit;
    uint64_t offset; /* of the first byte that was not consumed */
    bool in_long_line;
};

/* Visits each whole line that is new since the last call, without its newline. */
MUST_USE struct error *line_reader_read(struct line_reader *reader,
                                        void (*visit)(void *context, struct span line),
                                        void *context);

/* Takes a hexadecimal number, with or without "0x", and the space after it off `line`. */
bool line_take_hex(struct span *line, uint64_t *value);

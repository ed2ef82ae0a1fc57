/* The encodings of V8's tables. The bytes are foreign. */
#pragma once

#include "base/span.h"
#include "base/vector.h"

/* A place in a script, and the inlined function that it belongs to. */
struct v8_position {
    int32_t in_script; /* in UTF-16 units; or -1 */
    int32_t inlining;  /* or -1, for the function that was compiled */
};

struct v8_position v8_unpack_position(uint64_t packed);

/* It holds from `offset`, in bytecode or instructions, up to the next one's. */
struct v8_position_entry {
    uint32_t offset;
    struct v8_position position;
};

typedef VECTOR(struct v8_position_entry) v8_position_vector;

/* Reads a table of source positions. False if it is damaged. */
bool v8_parse_positions(struct span table, unsigned flag_bits, v8_position_vector *entries);

/*
 * Reads the table of Sparkplug code, which gives the length of each bytecode's instructions.
 * `sizes` is V8's own table of the sizes of bytecodes. An entry's `in_script` is an offset in
 * `bytecode`. False if these do not fit together.
 */
bool v8_parse_baseline(struct span table, struct span bytecode, struct span sizes,
                       v8_position_vector *entries);

/* When running code is deoptimized, each return to it is diverted to an exit. These are offsets. */
struct v8_exit {
    uint32_t diverted, original;
};

typedef VECTOR(struct v8_exit) v8_exit_vector;

/* Reads the exits from a table of safepoints, which has its count at `count_at`. */
bool v8_parse_exits(struct span table, uint32_t count_at, bool is_maglev, uint32_t code_size,
                    v8_exit_vector *exits);

/* Finds where a script's lines begin, a piece at a time. `{0}` is a new one. */
struct v8_lines {
    u32_vector starts; /* of all but the first */
    uint32_t length;
    bool after_return;
};

void v8_lines_add(struct v8_lines *lines, const uint16_t *units, size_t count);
/* Both count from 0. */
void v8_lines_find(const struct v8_lines *lines, uint32_t position, uint32_t *line,
                   uint32_t *column);

/*
 * A translation tells the deoptimizer which frames to build at some point of optimized code. Maglev
 * in V8 13.6 keeps no source positions, so there these are all that says what was inlined where.
 */
#pragma once

#include "base/span.h"
#include "base/vector.h"

struct v8_translated_frame {
    uint32_t literal;        /* the index of its function */
    int32_t bytecode_offset; /* negative at a function's entry, and in a builtin */
};

typedef VECTOR(struct v8_translated_frame) v8_translated_vector;

/* Appends the frames of the one at `offset`, the outermost first. False if it is damaged. */
bool v8_parse_translation(struct span table, uint32_t offset, v8_translated_vector *frames);

/* What every source of names yields for an address. */
#pragma once

#include "base/vector.h"

/* An address that claims more inlined frames than this gets only its real function. */
#define INLINE_DEPTH_LIMIT 256

struct source_frame {
    const char *function; /* demangled; NULL if only the line is known */
    const char *file;     /* NULL if unknown */
    uint32_t line;        /* 0 if unknown */
    uint32_t start_line;  /* of the function; 0 if unknown */
};

typedef VECTOR(struct source_frame) source_frame_vector;

/* One function's values by source line; with the text, as far as the request lets it be read. */
#pragma once

#include "analysis/subject.h"

/* clang-format off */
#define LINES_PARAMETERS(X) \
    SUBJECT_PARAMETERS(X) \
    X("limit", limit, TEXT, "N", "Only the N costliest lines (default: all)") \
    X("context", context, TEXT, "N", "Lines of source around each, up to 20 (default: 2; in JSON, 0)")
/* clang-format on */

/* What grew and what shrank between two profiles, as a table or as a flame graph. */
#pragma once

#include "analysis/analysis.h"

/* clang-format off */
#define DIFF_PARAMETERS(X) \
    NORMALIZE_PARAMETER(X) \
    X("limit", limit, TEXT, "N", "List this many; 0 lists all (default: 30)") \
    X("format", format, TEXT, "svg|html", "Draw a flame graph instead")
/* clang-format on */

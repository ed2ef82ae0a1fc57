/* What grew and what shrank between two profiles, as a table or as a flame graph. */
#pragma once

#include "analysis/analysis.h"

/* clang-format off */
#define DIFF_PARAMETERS(X) \
    NORMALIZE_PARAMETER(X) \
    X("limit", limit, TEXT, "N", "List this many; 0 lists all (default: 30; tree: 4096)") \
    X("format", format, TEXT, "svg|html|tree", "Draw a flame graph instead, or give it as JSON") \
    X("path", path, TEXT, "A;B", "Start the graph from this path, or from this function") \
    X("invert", invert, SWITCH, NULL, "Put the graph's leaves at the top")
/* clang-format on */

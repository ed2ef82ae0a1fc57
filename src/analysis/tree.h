/* The flame graph as a tree. profile/call_tree.h builds it and writes its JSON. */
#pragma once

#include "analysis/analysis.h"

/* clang-format off */
#define TREE_PARAMETERS(X) \
    X("invert", invert, SWITCH, NULL, "Put leaves at the top, and callers below them") \
    X("path", path, TEXT, "A;B", "Start from this path") \
    X("limit", limit, TEXT, "N", "Keep the N largest; 0 keeps all (default: 40; JSON: 4096)")
/* clang-format on */

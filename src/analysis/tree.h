/* The flame graph as a tree. profile/call_tree.h builds it and writes its JSON. */
#pragma once

#include "analysis/analysis.h"
#include "profile/call_tree.h"

/* clang-format off */
#define TREE_PARAMETERS(X) \
    X("invert", invert, SWITCH, NULL, "Put leaves at the top, and callers below them") \
    X("path", path, TEXT, "A;B", "Start from this path, or from this function") \
    X("limit", limit, TEXT, "N", "Keep the N largest; 0 keeps all (default: 40; JSON: 4096)") \
    X("recursion", recursion, TEXT, "fold|keep", "What to do with cycles (default: fold; JSON: keep)")
/* clang-format on */

/*
 * For analyses that show trees: sets the options that suit the rendering. `limit` and
 * `fold_recursion` hold their defaults, which the request may override.
 */
MUST_USE struct error *tree_read_options(const struct analysis_request *request,
                                         struct call_tree_options *options);

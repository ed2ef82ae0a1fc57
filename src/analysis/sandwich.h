/* One function's callers and callees, as two trees that start from its outermost calls. */
#pragma once

#include "analysis/subject.h"

/* clang-format off */
#define SANDWICH_PARAMETERS(X) \
    SUBJECT_PARAMETERS(X) \
    X("limit", limit, TEXT, "N", "The size of each tree; 0 keeps all (default: 20; JSON: 2048)") \
    X("recursion", recursion, TEXT, "fold|keep", "What to do with cycles of calls (default: fold)")
/* clang-format on */

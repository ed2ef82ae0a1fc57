/* The costliest spans, traces or names of spans, by the labels of profile/recorded.h. */
#pragma once

#include "analysis/analysis.h"

/* clang-format off */
#define SPANS_PARAMETERS(X) \
    X("limit", limit, TEXT, "N", "List this many; 0 lists all (default: 20)") \
    X("by", by, TEXT, "span|trace|name", "What a row is (default: span)")
/* clang-format on */

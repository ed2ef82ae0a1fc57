/* What each thread did, and when. lanes.h sums it up. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/lanes.h"

/* clang-format off */
#define TIMELINE_PARAMETERS(X) \
    X("width", width, TEXT, "N", "How many columns, up to 4096 (default: 60; JSON: 500)") \
    X("limit", limit, TEXT, "N", "Keep the N threads that ran longest (default: 20; JSON: 64)")
/* clang-format on */

void timeline_add_text(const struct lanes *lanes, enum rendering rendering, struct strbuf *out);

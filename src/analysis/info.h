/* What a profile holds, and how much of it can be trusted. */
#pragma once

#include "analysis/analysis.h"

/* clang-format off */
#define INFO_PARAMETERS(X) \
    X("limit", limit, TEXT, "N", "List N modules, and N values a label; 0 lists all (default: 5)")
/* clang-format on */

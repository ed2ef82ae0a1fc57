/* A gate: whether any function grew by more than a threshold, and by more than noise. */
#pragma once

#include "analysis/analysis.h"

/* clang-format off */
#define CHECK_PARAMETERS(X) \
    X("threshold", threshold, TEXT, "PERCENT", "Of BASE's total (default: 5%)") \
    NORMALIZE_PARAMETER(X)
/* clang-format on */

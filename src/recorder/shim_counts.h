/* What has come from the libraries in targets, and what has not. */
#pragma once

#include "base/macros.h"

struct shim_counts {
#define SHIM_COUNT(field, metric, words, help) uint64_t field;
#include "recorder/shim_counts.def"
#undef SHIM_COUNT
};

static inline bool shim_counts_any(const struct shim_counts *counts)
{
    return memcmp(counts, &(struct shim_counts){0}, sizeof(*counts)) != 0;
}

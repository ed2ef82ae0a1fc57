/* Loading the samples that a call is about. */
#pragma once

#include "mcp/call.h"

/* `{0}` is an empty one. It must not be copied. */
struct samples {
    struct scope scope;
    struct store_loan loan;
    struct profile storage;
    const struct profile *filtered;
};

void samples_deinit(struct samples *samples);
/* Introduces and merges the scope, which has been read. */
MUST_USE struct error *samples_load(struct call *call, const char *role, struct samples *samples);
/* Filters `count` of them alike. That nothing is left of any is an error. */
MUST_USE struct error *samples_filter(struct call *call, struct samples *samples, size_t count);

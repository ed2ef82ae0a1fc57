/* The one function that `sandwich` or `lines` is about. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/table.h"

/* clang-format off */
#define SUBJECT_PARAMETERS(X) \
    X("function", function, TEXT, "NAME", "Its name, or a part that no other name has")
/* clang-format on */

struct subject {
    const char *asked;
    uint32_t name_id; /* string */
    struct span name;
    int64_t self; /* both as `top` has them */
    int64_t total;
    struct wait_totals waits; /* a part of its self */
};

MUST_USE struct error *subject_check(const struct analysis_request *request);
/* Fails as function_find does. */
MUST_USE struct error *subject_find(const struct analysis_request *request,
                                    const struct profile *profile, size_t column,
                                    struct subject *subject);

/* Both begin an answer: with the whole profile's total, and then the function's. */
void subject_add_text(const struct subject *subject, const struct table *table);
void subject_add_json(const struct subject *subject, const struct measure *measure, int64_t total,
                      struct json_writer *json);

/* A gate: whether any function grew by more than a threshold, and by more than noise. */
#pragma once

#include "analysis/analysis.h"
#include "profile/short_name.h"

/* clang-format off */
#define CHECK_PARAMETERS(X) \
    X("threshold", threshold, TEXT, "PERCENT", "Of BASE's total (default: 5%)") \
    X("all-waits", all_waits, SWITCH, NULL, "Judge waiting for work, and for a CPU, too") \
    NORMALIZE_PARAMETER(X)
/* clang-format on */

struct check_verdict {
    bool failed;
    bool is_uniform;    /* what was named only kept its share of a larger whole */
    bool lacks_samples; /* noise could hide a growth of the threshold */
    /* As a share of BASE's total: that of the largest regression; if none stands out, the whole's.
     */
    double growth;
    /* In text: a function, shortened, that grew beyond noise but not the threshold. Or "".
     */
    char lesser[2 * LONGEST_PLAIN_NAME];
};

/*
 * Its `pair`. Threads wait longer for work when the code gets faster, and longer for a CPU when the
 * machine is busier. So those waits are left out, unless the request says otherwise.
 */
MUST_USE struct error *check_pair(const struct analysis_request *request,
                                  const struct profile *base, const struct profile *new,
                                  struct analysis_sides *sides);
/* Its `compare`, for a caller that ranks several answers. */
MUST_USE struct error *check_judge(const struct analysis_request *request,
                                   const struct comparison *comparison, struct strbuf *out,
                                   struct check_verdict *verdict);

/* Where the values are: self and total by function, file, line or module. */
#pragma once

#include "analysis/analysis.h"
#include "profile/measure.h"

/* clang-format off */
#define TOP_PARAMETERS(X) \
    X("limit", limit, TEXT, "N", "List this many; 0 lists all (default: 30)") \
    X("by", by, TEXT, "function|file|line|module", "What a row is (default: function)")
/* clang-format on */

enum top_grouping {
    TOP_BY_FUNCTION,
    TOP_BY_FILE,
    TOP_BY_LINE,
    TOP_BY_MODULE,
};

struct top_row {
    struct span name;
    struct span function; /* by line only */
    uint32_t frame;       /* of those in the row, the one with the largest total */
    int64_t self;
    int64_t total; /* counts a sample once, however often the row occurs in its stack */
};

struct top {
    const struct profile *profile; /* borrowed */
    struct measure measure;
    enum top_grouping by;
    int64_t total;
    int64_t no_stack;            /* the part of the total that is in no row */
    VECTOR(struct top_row) rows; /* all of them, by self, then total, then name */
    struct arena names;
};

/* `top` must be zeroed. */
void top_build(const struct profile *profile, size_t column, enum top_grouping by, struct top *top);
void top_deinit(struct top *top);

/* Both show the first `limit` rows, or all if it is 0. */
void top_write_json(const struct top *top, size_t limit, struct strbuf *out);
void top_write_text(const struct top *top, size_t limit, bool coloured, struct strbuf *out);

/* Where the values are: self and total by function, file, line or module. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/ratios.h"
#include "profile/waiting.h"

/* clang-format off */
#define TOP_PARAMETERS(X) \
    X("limit", limit, TEXT, "N", "List this many; 0 lists all (default: 30)") \
    X("by", by, TEXT, "function|file|line|module", "What a row is (default: function)") \
    X("sort", sort, TEXT, "self|total|name", "The order of the rows (default: self)") \
    X("match", match, TEXT, "RE", "List only rows whose name matches; shares stay the same")
/* clang-format on */

enum top_grouping {
    TOP_BY_FUNCTION,
    TOP_BY_FILE,
    TOP_BY_LINE,
    TOP_BY_MODULE,
    TOP_GROUPING_COUNT,
};

/* "function", "file" and so on. */
const char *top_grouping_name(enum top_grouping by);

struct top_settings {
    size_t limit;
    enum top_grouping by;
};

MUST_USE struct error *top_read_settings(const struct analysis_request *request,
                                         struct top_settings *settings);

struct top_row {
    struct span name;
    struct span function; /* by line only */
    uint32_t frame;       /* of those in the row, the one with the largest total */
    uint32_t id;          /* the same for each column of a profile, and below its count of frames */
    int64_t self;
    int64_t total;             /* counts a sample once, however often the row occurs in its stack */
    struct wait_totals *waits; /* the part of its self for which it was the waiter; or NULL */
};

struct top {
    const struct profile *profile; /* borrowed */
    struct measure measure;
    enum top_grouping by;
    int64_t total;
    int64_t no_stack;            /* the part of the total that is in no row */
    VECTOR(struct top_row) rows; /* all of them, by self, then total, then name */
    struct arena names;
    struct wait_totals waits; /* of all the rows */

    /* See top_ratios.h. */
    struct ratios ratios;
    struct row_counts *ratio_counts;
    bool is_by_total; /* the text shows those of the rows' totals */
};

/* `top` must be zeroed. */
void top_build(const struct profile *profile, size_t column, enum top_grouping by, struct top *top);
void top_deinit(struct top *top);
/* Puts the rows in their order, and drops those that have no value. */
void top_sort(struct top *top);

/* These show the first `limit` rows, or all if it is 0. */
void top_add_json_members(const struct top *top, size_t limit, struct json_writer *json);
void top_write_json(const struct top *top, size_t limit, struct strbuf *out);
void top_write_text(const struct top *top, size_t limit, enum rendering rendering,
                    struct strbuf *out);

/* A total, or a function's part of it, over time. docs/querying.md has the parameters. */
#pragma once

#include "profile/measure.h"
#include "query/scope.h"

enum {
    CHART_MAX_STEPS = 2000,
    CHART_MAX_KEPT_GROUPS = 50,
};

struct chart_point {
    const char *group; /* the label's value, or ""; NULL for the groups beyond the limit */
    int64_t time;
    int64_t value;
    int64_t duration; /* the sum of its profiles' */
    int64_t self;     /* for a function alone */
};

/* `{0}` is an empty one. */
struct chart {
    struct scope scope;
    struct filter_request filter;
    int64_t start; /* of the first step; before the range if the steps are aligned */
    int64_t step;
    const char *group_by; /* or NULL */
    text_vector kept;     /* under a limit, the largest groups */
    size_t others;        /* the groups that share the last series */
    char *function;       /* its whole name, or NULL */
    struct series_list list;
    const char *unit; /* as stored */
    struct measure measure;
    VECTOR(struct chart_point) points; /* by group, then time */
};

/*
 * Lengthens `step` to a multiple of the profiles' duration. A step that holds now one profile of a
 * series and now two would make a steady load zigzag.
 */
int64_t chart_fit_step(const struct series_list *list, int64_t range, int64_t step);

/* `chart` needs its deinit in any case. */
MUST_USE struct error *chart_build(const struct question *question, struct chart *chart);
void chart_deinit(struct chart *chart);
/* Appends one object. */
void chart_write_json(const struct chart *chart, struct strbuf *out);
/* Both steps in one. */
MUST_USE struct error *chart_answer(const struct question *question, struct strbuf *out);

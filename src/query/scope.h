/* The parameters that choose profiles and filter them, and their defaults. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/selector.h"
#include "analysis/span_choice.h"
#include "query/question.h"

/* `{0}` is an empty one. It points into itself, so it must not be copied. */
struct scope {
    struct selector selector, where;
    const char *selector_text; /* or NULL */
    struct span_choice choice;
    const char *id; /* the choice's, or NULL */
    struct store_query query;
};

enum scope_default {
    SCOPE_RECENT_CPU, /* the type `cpu`, in the hour before `to`, which is now */
    SCOPE_RECENT,     /* every type, in that hour */
    SCOPE_UNTIL_NOW,
    SCOPE_EVERYTHING,
};

/*
 * Reads `query`, `type`, `from` and `to`. `scope` needs its deinit even after a failure. With
 * `trace` or `span`, a time that is not given is that of the id's profiles, wherever in the store
 * they are; and it fails as id_search does.
 */
MUST_USE struct error *scope_read(const struct question *question, enum scope_default fallback,
                                  struct scope *scope);
/*
 * The same for a side of a comparison. What BASE is not told by `base`, `base_from` and `base_to`,
 * it takes from NEW. A side with no times is its latest hour with data.
 */
MUST_USE struct error *scope_read_side(const struct question *question, enum side side,
                                       struct scope *scope);
void scope_deinit(struct scope *scope);
/* Refuses a parameter that is neither a scope's nor in `others`, which ends with NULL. */
MUST_USE struct error *scope_check_parameters(const struct question *question,
                                              const char *const *others);

/* The names of the filters' parameters, for such a list. */
#define FILTER_NAMES                                                                 \
    "where", "trace", "span", "hide_idle", "focus", "ignore", "hide", "hide_native", \
        "hide_kernel", "hide_inlined"
/* Reads and checks them. */
MUST_USE struct error *scope_read_filter(const struct question *question,
                                         struct filter_request *filter);

/* Fills a zeroed request from all the parameters that are not a scope's, and checks it. */
MUST_USE struct error *scope_read_analysis(const struct question *question,
                                           const struct analysis *analysis,
                                           struct analysis_request *request);

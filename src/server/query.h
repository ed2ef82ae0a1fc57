/* The routes that answer from a merge of stored profiles, and the parameters that select them. */
#pragma once

#include "analysis/analysis.h"
#include "analysis/selector.h"
#include "server/http.h"

/* `{0}` is an empty one. It points into itself, so it must not be copied. */
struct scope {
    struct selector selector, where;
    struct store_query query;
};

enum scope_default {
    SCOPE_RECENT_CPU, /* the type `cpu`, in the hour before `to`, which is now */
    SCOPE_RECENT,     /* every type, in that hour */
    SCOPE_UNTIL_NOW,
    SCOPE_EVERYTHING,
};

/* Reads `query`, `type`, `from` and `to`. `scope` needs its deinit even after a failure. */
MUST_USE struct error *scope_read(const struct request *request, enum scope_default fallback,
                                  struct scope *scope);
void scope_deinit(struct scope *scope);
/* Refuses a parameter that is neither a scope's nor in `others`, which ends with NULL. */
MUST_USE struct error *scope_check_parameters(const struct request *request,
                                              const char *const *others);

/* The names of the filters' parameters, for such a list. */
#define FILTER_NAMES \
    "where", "focus", "ignore", "hide", "hide_native", "hide_kernel", "hide_inlined"
/* Reads and checks them. */
MUST_USE struct error *scope_read_filter(const struct request *request,
                                         struct filter_request *filter);

/* The analysis that is served at this path, or NULL. */
const struct analysis *analysis_at_path(const char *path);

/* For a path that analysis_at_path knows. */
MUST_USE struct error *handle_analysis(const struct request *request, struct response *response);
MUST_USE struct error *handle_export(const struct request *request, struct response *response);

/* What the querier's methods share: their arguments, and our series under Pyroscope's names. */
#pragma once

#include "analysis/selector.h"
#include "base/pb_json.h"
#include "store/store.h"

#define LABEL_PROFILE_TYPE "__profile_type__"

enum {
    CALL_FORMAT_FLAME_GRAPH = 1,
    CALL_FORMAT_PPROF = 4,
    CALL_AGGREGATION_AVERAGE = 1,
};

/* The arguments of any method. One that was not sent is 0, "" or empty. */
struct call {
    struct store *store;
    int64_t from;
    int64_t to;
    const char *type_id;
    const char *name;
    text_vector selectors; /* a series must match one of them, if there are any */
    text_vector keys;      /* of the labels to group by */
    text_vector span_ids;
    text_vector trace_ids;
    text_vector call_site; /* functions' names, the root first */
    int64_t limit;         /* on nodes or series */
    int64_t format;
    int64_t aggregation;
    double step; /* seconds */
    struct arena arena;
};

/* Tells the fields by their names in `message`. `call` needs its deinit even after a failure. */
MUST_USE struct error *call_read(struct span bytes, const struct pb_member *message,
                                 struct call *call);
void querier_call_deinit(struct call *call);

/* Appends "name:sample_type:sample_unit:period_type:period_unit", always in five parts. */
void type_id_add(const char *type, const char *unit, struct strbuf *out);

/*
 * Lists the series that the call selects, under their labels as Pyroscope has them: sorted, with
 * `service_name`, `__name__` and LABEL_PROFILE_TYPE. Each has points if `step` is not 0.
 */
MUST_USE struct error *call_list(const struct call *call, int64_t step, struct series_list *list);
/* Merges the profiles that the call selects into `result`, which must be empty. */
MUST_USE struct error *call_merge(const struct call *call, struct profile *result);

/* The methods. Each appends its response's message. */
typedef struct error *querier_method(const struct call *call, struct strbuf *out);
querier_method querier_profile_types, querier_label_names, querier_label_values, querier_series,
    querier_select_series, querier_merge_stacks, querier_merge_profile;

/* Every service's cost over a range, with where and as what it runs. No stacks are read. */
#pragma once

#include "query/versions.h"

enum {
    OVERVIEW_MAX_SERVICES = 500,
    OVERVIEW_MAX_NAMES = 20, /* of a service's hosts, and of its versions, in JSON */
    OVERVIEW_STEPS = 60,     /* at most, before the range is widened to the grid */
};

struct overview_point {
    int64_t value;
    bool has_profile;
};

struct overview_service {
    const char *name;
    const char *type, *unit; /* as stored; see measure_of_stored */
    int64_t total;           /* as a merge has it */
    size_t unlike_series;    /* of that type, but in a unit that cannot be added: left out */
    int64_t last_seen;
    text_vector types, languages, hosts;
    version_vector versions;              /* those seen in the range */
    VECTOR(struct overview_point) points; /* one for each step */
    struct series_run series;
};

/* `{0}` is an empty one. */
struct overview {
    /*
     * The points' grid: the query's range, widened to start at a multiple of the step and end on a
     * second, so that points stay put. Every figure is of the query's own range, so the first and
     * the last point may be partial.
     */
    int64_t from, to, step;
    int64_t cpu;                              /* in nanoseconds; of the omitted too */
    VECTOR(struct overview_service) services; /* by the rank of their types, then costliest first */
    size_t omitted;
    struct series_list storage, history;
};

/*
 * A query without a type gives each service its default one, if the store keeps that, or else its
 * main one. It needs its deinit in any case.
 */
MUST_USE struct error *overview_build(struct store *store, const struct store_query *query,
                                      struct overview *overview);
void overview_deinit(struct overview *overview);
/* Appends one object. */
void overview_write_json(const struct overview *overview, struct strbuf *out);

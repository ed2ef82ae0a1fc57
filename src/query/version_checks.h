/* What changed: `check`, run between each service's two newest versions. */
#pragma once

#include "analysis/check.h"
#include "query/versions.h"

/* Each costs two merges of an hour. Those whose versions changed last are taken. */
#define USUAL_VERSION_CHECKS 50
#define MAX_VERSION_CHECKS 500

struct version_check {
    const char *service;
    const char *type;
    struct version sides[SIDE_COUNT];
    size_t replicas[SIDE_COUNT]; /* the series that were seen in each side's hour */
    struct error *error; /* why it could not be checked; or NULL, and then the rest is set */
    struct check_verdict verdict;
    bool began_later;     /* it failed, but NEW's first hour has not half of that growth */
    struct strbuf answer; /* check's */
};

/* `{0}` is an empty one. */
struct version_checks {
    /* Those that failed, then those that passed, each by growth; then those with an error. */
    VECTOR(struct version_check) checks;
    size_t single_version; /* services with one version, or none */
    size_t omitted;
    struct series_list storage;
};

/*
 * Takes the services that have a profile in the query's range; the older version may lie before
 * it. A query without a type gives each its main one. `request` has the rendering, check's
 * parameters, and as its limit how many to check. `checks` needs its deinit in any case.
 */
MUST_USE struct error *version_checks_run(struct store *store, const struct store_query *query,
                                          const struct analysis_request *request,
                                          struct version_checks *checks);
void version_checks_deinit(struct version_checks *checks);
/* Appends one object, of checks that were rendered as JSON. */
void version_checks_write_json(const struct version_checks *checks, struct strbuf *out);

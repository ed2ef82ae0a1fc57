/*
 * The values of the label `version`, the newest first.
 *
 * Those that still run come first, the latest to begin at the top, so a canary is newer than what
 * runs beside it. Those that began together go by name, as version numbers. Those that stopped
 * follow, the latest to stop at the top, so after a rollback the old version is the newest again.
 */
#pragma once

#include "base/clock.h"
#include "query/series_run.h"

/* A version still runs if it was seen this near to the latest profile of any. */
#define VERSION_RUNNING_SLACK (120 * SECOND)
/* Versions began together if they did so this near to the latest of them. */
#define VERSION_START_SLACK (60 * SECOND)

struct version {
    const char *name;
    int64_t first_seen, last_seen;
    int64_t from, to; /* its latest hour with data, in whole seconds' worth of nanoseconds */
};

typedef VECTOR(struct version) version_vector;

/*
 * Fills an empty vector, which borrows from the run, with the versions seen since then. The run
 * should cover all time, or a version seems to begin with the range. Series without a version are
 * left out.
 */
void versions_find(struct series_run run, int64_t since, version_vector *versions);

/* `{0}` is an empty one. */
struct version_list {
    version_vector versions;
    struct series_list storage;
};

/* The query's `from` leaves out the versions that had stopped, and changes no other's times. */
MUST_USE struct error *version_list_build(struct store *store, const struct store_query *query,
                                          struct version_list *list);
void version_list_deinit(struct version_list *list);
/* Appends one object. */
void version_list_write_json(const struct version_list *list, struct strbuf *out);

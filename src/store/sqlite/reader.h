/*
 * Answers queries. Each runs on one snapshot of the database, and they share no connection, lock or
 * dictionary with the writer. A few run at once and the rest wait, which bounds their memory.
 */
#pragma once

#include "store/backend.h"

struct readers;

struct readers *readers_create(const char *path, size_t cache_limit);
/* Accepts NULL. */
void readers_destroy(struct readers *readers);

/* Waits for the queries in progress, and holds new ones back until readers_resume. */
void readers_pause(struct readers *readers);
void readers_resume(struct readers *readers);

/* Thread-safe. */
MUST_USE struct error *readers_merge(struct readers *readers, const struct store_query *query,
                                     struct profile *result);
MUST_USE struct error *readers_list(struct readers *readers, const struct store_query *query,
                                    int64_t step, struct series_list *list);
MUST_USE struct error *readers_outline(struct readers *readers, struct store_outline *outline);

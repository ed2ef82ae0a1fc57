/*
 * Adds uploads, in groups that share one commit and so one sync. It has no thread of its own: of
 * the callers that are waiting, one writes for all.
 */
#pragma once

#include "store/backend.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_store.h"

struct writer;

/* Also brings the database to the current format. */
MUST_USE struct error *writer_create(const char *path, struct sqlite_store_limits limits,
                                     struct writer **writer);
/* Accepts NULL. */
void writer_destroy(struct writer *writer);

/* Thread-safe. */
MUST_USE struct error *writer_add(struct writer *writer, const struct checked_upload *upload);

/* It has the connection alone, and must leave no transaction open. */
typedef struct error *writer_task(struct database *database, void *context);
/* Runs a task between two groups of uploads, on any of the callers' threads. Thread-safe. */
MUST_USE struct error *writer_run(struct writer *writer, writer_task *task, void *context);

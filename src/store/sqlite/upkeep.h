/* Drops what has passed the store's limits, and keeps its log short, between groups of uploads. */
#pragma once

#include "store/sqlite/reader.h"
#include "store/sqlite/writer.h"

struct upkeep;

/* Starts a thread, with every signal blocked, unless `limits.upkeep_interval` is 0. */
MUST_USE struct error *upkeep_create(struct writer *writer, struct readers *readers,
                                     const char *path, struct sqlite_store_limits limits,
                                     struct upkeep **upkeep);
/* Waits only for the step in progress. Accepts NULL. */
void upkeep_destroy(struct upkeep *upkeep);

/* Does all that is due now. Thread-safe. */
MUST_USE struct error *upkeep_run(struct upkeep *upkeep);
/* Wakes the thread early if uploads have made the log long. Thread-safe. */
void upkeep_note_upload(struct upkeep *upkeep);

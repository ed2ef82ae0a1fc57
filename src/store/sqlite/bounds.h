/*
 * Keeps the database within its limits on age, size and series: refuses what would not last, and
 * drops what is oldest. Every function takes the writer's connection.
 *
 * Invariants, which hold after every step:
 * - All that belongs to one instant goes in one transaction, so no upload is ever seen in part.
 * - A receipt lasts as long as its profile, and a series as long as its last one.
 * - A dictionary is sealed when it loses its first profile, or it would never fall out of use.
 */
#pragma once

#include "store/backend.h"
#include "store/sqlite/database.h"
#include "store/sqlite/sqlite_store.h"

/* The size of the log at which it is folded into the database. It may grow to twice that. */
int64_t bounds_log_size(const struct sqlite_store_limits *limits);
/* The bytes that the database's rows take. Without a limit on that it skips the work, and says 0.
 */
MUST_USE struct error *bounds_measure(struct database *database,
                                      const struct sqlite_store_limits *limits, int64_t *size);
/* The time before which nothing would last: it has expired, or the store is nearly full. */
MUST_USE struct error *bounds_find_horizon(struct database *database,
                                           const struct sqlite_store_limits *limits, int64_t *time);

/* Refuses uploads while they would take the space that dropping old data needs. */
MUST_USE struct error *bounds_check_disk(const char *path);
/* Refuses a chain of uploads that is too old or has too many new series. It changes nothing. */
MUST_USE struct error *bounds_admit(struct database *database,
                                    const struct sqlite_store_limits *limits,
                                    const struct checked_upload *uploads);
/* Refuses a transaction that has grown the database, from `before`, by more than could be kept. */
MUST_USE struct error *bounds_check_growth(struct database *database,
                                           const struct sqlite_store_limits *limits,
                                           int64_t before);

/* Drops a little of what is over a limit, in one transaction, and says whether there was any. */
MUST_USE struct error *bounds_trim(struct database *database,
                                   const struct sqlite_store_limits *limits, bool *trimmed);
/* Takes a few such steps if the database is too large, so that uploads cannot outrun trimming. */
MUST_USE struct error *bounds_make_room(struct database *database,
                                        const struct sqlite_store_limits *limits);

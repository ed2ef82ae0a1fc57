/* The embedded store: one SQLite database in a folder. docs/store.md describes its format. */
#pragma once

#include "store/store.h"

/* Any store may be opened with any limits. */
struct sqlite_store_limits {
    /* In bytes of memory. */
    size_t dictionary; /* one that outgrows this is sealed, and its service starts another */
    size_t cache;      /* of idle dictionaries: once for uploads and once for queries */

    /* For these, 0 is no limit. An upload that would be dropped at once is refused instead. */
    int64_t retention; /* older profiles are dropped */
    int64_t disk;      /* the oldest profiles are dropped to keep the folder within these bytes */
    int64_t series;    /* an upload that would make more is refused */

    int64_t upkeep_interval; /* how often a thread calls sqlite_store_trim; 0 for never */
};

#define SQLITE_STORE_LIMITS ((struct sqlite_store_limits){.dictionary = MiB(64), .cache = MiB(128)})
/* Less leaves no room beside the empty tables and the log. */
#define SQLITE_STORE_MIN_DISK 1000000

/*
 * Creates the folder, for its owner alone, and the database, if they are missing. Refuses a folder
 * that is open already, in this process or another, and a format newer than ours.
 */
MUST_USE struct error *sqlite_store_open(const char *folder, struct sqlite_store_limits limits,
                                         struct store **store);

/* Drops all that is past the limits and frees its space, in steps that let uploads through. */
MUST_USE struct error *sqlite_store_trim(struct store *store);

/* The embedded store: one SQLite database in a folder. docs/store.md describes its format. */
#pragma once

#include "store/store.h"

/* In bytes of memory. Any store may be opened with any limits. */
struct sqlite_store_limits {
    size_t dictionary; /* one that outgrows this is sealed, and its service starts another */
    size_t cache;      /* of idle dictionaries: once for uploads and once for queries */
};

#define SQLITE_STORE_LIMITS ((struct sqlite_store_limits){MiB(64), MiB(128)})

/*
 * Creates the folder, for its owner alone, and the database, if they are missing. Refuses a folder
 * that is open already, in this process or another, and a format newer than ours.
 */
MUST_USE struct error *sqlite_store_open(const char *folder, struct sqlite_store_limits limits,
                                         struct store **store);

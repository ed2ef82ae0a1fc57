/*
 * A store for a few files, which lasts as long as the process. It keeps every promise of store.h
 * but durability, takes profiles of any time, and drops nothing.
 *
 * Each profile is kept whole and apart. So one that is given up is not copied, and a query for just
 * one of them borrows it as it lies; but many alike take far more room than in SQLite.
 */
#pragma once

#include "store/store.h"

/* It has no limit until it is given one. */
struct store *memory_store_create(void);
/* From now on, uploads may add this many bytes together. One that would add more is refused. */
void memory_store_limit(struct store *store, size_t room);

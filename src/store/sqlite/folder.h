/* The folder that holds a store. */
#pragma once

#include "base/error.h"

/* Creates it and its parents, for their owner alone, if they are missing. */
MUST_USE struct error *folder_create(const char *folder);
/* Makes the names in it durable. */
MUST_USE struct error *folder_sync(const char *folder);
/* Fails if it is locked already. The lock lasts until `lock` is closed, however that happens. */
MUST_USE struct error *folder_lock(const char *folder, int *lock);
/* The absolute path of its database, which need not exist. The caller frees it. */
MUST_USE struct error *folder_find_database(const char *folder, char **path);

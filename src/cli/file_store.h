/* Profile files as a store, for the commands that answer from files as a server would. */
#pragma once

#include "store/store.h"

/* What uploads may add to the files, in bytes of memory. */
#define FILE_STORE_ROOM MiB(1024)

/*
 * Reads each SOURCE into a new memory store, as a service that is named for its file, at its own
 * start or else the file's modification time. No sources means the default file, and a selector is
 * ERROR_USAGE. What the readers skipped is reported on standard error.
 */
MUST_USE struct error *file_store_open(const text_vector *sources, struct store **store);

/* Downloads from the servers in DEBUGINFOD_URLS, through elfutils' client and its cache. */
#pragma once

#include "base/span.h"

/*
 * A descriptor of the debug file with that build id, and its path, which the caller frees; or -1.
 * Does nothing unless DEBUGINFOD_URLS is set. Thread-safe.
 */
int debuginfod_fetch(struct span build_id, char **path);

/* Copies a store, whether or not a server has it open. */
#pragma once

#include "base/error.h"

/*
 * Makes `destination`, which must be missing or hold no store, a store with all that was committed
 * to the one in `folder` at one moment. The copy gets its name only once it is whole and synced.
 */
MUST_USE struct error *sqlite_store_back_up(const char *folder, const char *destination);

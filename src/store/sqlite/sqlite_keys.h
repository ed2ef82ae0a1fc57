/*
 * The embedded store's keys: keys.db in its folder. It is a database of its own, so that revoking a
 * key never waits for the uploads that it is meant to stop.
 */
#pragma once

#include "store/keys.h"

/* Touches nothing: the folder and the database are created with the first key. */
struct key_store *sqlite_keys_open(const char *folder);
/* Adds the keys of one folder to another. A key that is there already is left as it is. */
MUST_USE struct error *sqlite_keys_copy(const char *from, const char *to);

/* Keys given as `ROLE KEY` lines. Blank lines, and those that start with #, are skipped. */
#pragma once

#include "store/keys.h"

/* Set `path`, and leave the rest zero. */
struct keys_file {
    const char *path;
    key_vector keys;      /* without names */
    struct key_hash seen; /* of the text, or of the failure to read it */
    bool is_stream;       /* such as a pipe, which can be read only once */
};

/*
 * Brings `keys` up to date. What cannot be read gives no key, so a slip never keeps alive a key
 * that was taken out. A fault is returned only when it is new, and never quotes the file.
 */
MUST_USE struct error *keys_file_refresh(struct keys_file *file);
void keys_file_deinit(struct keys_file *file);

/*
 * The names of native code, for every module that is still mapped. If the process grows beyond a
 * mark while tables are being read, those that were used longest ago are unloaded.
 *
 * For one thread at a time.
 */
#pragma once

#include "recorder/native_names.h"
#include "recorder/tally.h"

/* `{0}` is an empty one, without a mark. */
struct name_cache {
    size_t mark; /* of the process's resident size */
    uint64_t unloads;

    struct map by_module; /* each entry counts as a user of its module */
    int64_t checked_at;
    size_t next_mark; /* higher than `mark` if unloading did not reach that */
    /* With no tables loaded, if that was tried in this window. One module always has room above. */
    size_t bare_size;
};

/* These two change the users of modules, so they need the recorder's lock. */
void name_cache_deinit(struct name_cache *cache);
/* Holds the modules that `tally` needs, and lets go of those that no process maps any more. */
void name_cache_prepare(struct name_cache *cache, const struct tally *tally);

/* For a site of that tally whose module has a binary. Valid until the next prepare or clear. */
const struct source_frame_list *name_cache_frames(struct name_cache *cache,
                                                  const struct site *site);
const char *name_cache_symbol(struct name_cache *cache, const struct site *site);
/* Frees all tables and names. */
void name_cache_clear(struct name_cache *cache);

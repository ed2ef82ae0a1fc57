/*
 * Dictionaries kept in memory between uses. A thread borrows one at a time and has it alone. When
 * the idle ones take more than the limit, those unused for longest are dropped. Thread-safe.
 */
#pragma once

#include <pthread.h>

#include "store/sqlite/blob.h"
#include "store/sqlite/database.h"
#include "store/sqlite/dictionary.h"

struct cached_dictionary {
    struct dictionary dictionary;
    int64_t id;
    int64_t last_block; /* the id of the newest block in it */

    struct dictionary_cache *cache;
    bool borrowed;
    size_t size; /* when it was last returned */
};

struct dictionary_cache {
    pthread_mutex_t lock;
    pthread_cond_t returned;
    VECTOR(struct cached_dictionary *) entries; /* the last to be returned is last */
    size_t limit;
};

void dictionary_cache_init(struct dictionary_cache *cache, size_t limit);
/* For both, none may be borrowed. */
void dictionary_cache_clear(struct dictionary_cache *cache);
void dictionary_cache_deinit(struct dictionary_cache *cache);

/* Waits until it is free, and adds the blocks that `database` has and it lacks. */
MUST_USE struct error *dictionary_borrow(struct dictionary_cache *cache, struct database *database,
                                         int64_t id, struct cached_dictionary **borrowed);
void dictionary_return(struct cached_dictionary *borrowed);
DEFINE_POINTER_CLEANUP(struct cached_dictionary, dictionary_return)

/* Stores what was added after `since`, if anything was, as a block. */
MUST_USE struct error *dictionary_store_growth(struct cached_dictionary *borrowed,
                                               struct dictionary_extent since,
                                               struct database *database, struct packer *packer);

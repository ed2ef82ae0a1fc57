/*
 * Finds and opens the files that processes map, and shares one module among all that map the same
 * one. A file is used only if its build id or inode is the one that the kernel reported.
 */
#pragma once

#include "capture/snapshot.h"
#include "unwind/address_space.h"

struct module_cache {
    int proc;           /* borrowed */
    struct map modules; /* by a hash of identity and path */
};

typedef VECTOR(struct arena) arena_vector;

/* No module may have users left. */
void module_cache_deinit(struct module_cache *cache);
/* Closes modules that nothing has used for a while. Call it regularly. */
void module_cache_trim(struct module_cache *cache, int64_t now);
void module_cache_release_pages(struct module_cache *cache);
/*
 * Closes every module without a user, and has the rest forget their sites. A tally may still refer
 * to those, so their memory goes to `retired`, for the caller to free.
 */
void module_cache_forget(struct module_cache *cache, arena_vector *retired);

/* If the process has gone, its file is looked for in the root folder of `parent`, then in ours. */
struct mapping module_cache_map(struct module_cache *cache, uint32_t pid, uint32_t parent,
                                const struct code_mapping *code);

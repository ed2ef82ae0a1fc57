#include "recorder/name_cache.h"

#include <malloc.h>

#include "base/clock.h"
#include "base/resident.h"
#include "binary/allowance.h"

#define CHECK_INTERVAL (500 * MICROSECOND)

enum {
    /* In one window. Tables that are pushed out by their own growth would never stop loading. */
    MOST_OVERFLOWS = 2,
};

struct cached {
    struct module *module;
    struct native_names names;
    int64_t last_used; /* its tables */
    int overflows;
};

static void let_go(struct cached *cached)
{
    native_names_deinit(&cached->names);
    cached->module->users--;
    free(cached);
}

void name_cache_deinit(struct name_cache *cache)
{
    map_for_each(entry, &cache->by_module)
        let_go(entry->pointer);
    map_deinit(&cache->by_module);
}

static void let_go_of_unmapped(struct name_cache *cache)
{
    struct map kept = {0};
    map_for_each(entry, &cache->by_module) {
        struct cached *cached = entry->pointer;
        cached->overflows = 0;
        if (cached->module->users > 1)
            map_put(&kept, entry->key)->pointer = cached;
        else
            let_go(cached);
    }
    map_deinit(&cache->by_module);
    cache->by_module = kept;
}

void name_cache_prepare(struct name_cache *cache, const struct tally *tally)
{
    let_go_of_unmapped(cache);
    cache->next_mark = cache->mark;
    cache->bare_size = 0;
    CLEANUP(map_deinit) struct map seen = {0};
    for (uint32_t id = 1; id < interner_count(&tally->places); id++) {
        const struct place *place = tally_place(tally, id);
        struct module *module = place->kind == PLACE_NATIVE ? place->site->module : NULL;
        if (!module || !module->binary || map_put(&seen, (uintptr_t)module)->value++)
            continue;
        struct cached *cached = map_get(&cache->by_module, (uintptr_t)module);
        if (!cached) {
            cached = xmalloc(sizeof(*cached));
            *cached = (struct cached){module, {module->binary}};
            map_put(&cache->by_module, (uintptr_t)module)->pointer = cached;
            module->users++;
        } else if (!binary_is_intact(module->binary)) {
            native_names_deinit(&cached->names);
        }
    }
}

static struct cached *find_stalest(const struct name_cache *cache, const struct cached *spared)
{
    struct cached *stalest = NULL;
    map_for_each(entry, &cache->by_module) {
        struct cached *cached = entry->pointer;
        if (cached != spared && cached->names.symbolizer &&
            (!stalest || cached->last_used < stalest->last_used))
            stalest = cached;
    }
    return stalest;
}

static size_t trimmed_size(void)
{
    malloc_trim(0);
    return resident_size();
}

static size_t unload(struct name_cache *cache, struct cached *cached)
{
    native_names_unload(&cached->names);
    cache->unloads++;
    return trimmed_size();
}

static void make_room(struct name_cache *cache, struct cached *in_use)
{
    /* A file's pages are the cheapest to get back. */
    map_for_each(entry, &cache->by_module)
        binary_release_pages(((struct cached *)entry->pointer)->module->binary);
    size_t size = trimmed_size();
    for (struct cached *cached; size > cache->mark && (cached = find_stalest(cache, in_use));)
        size = unload(cache, cached);
    if (size > MAX(cache->mark, cache->bare_size) + allowance_get() &&
        !in_use->names.symbols_only) {
        size_t before = size;
        size = cache->bare_size = unload(cache, in_use);
        /* If others took the memory, this one is not to blame. */
        in_use->overflows += before > size + allowance_get() / 2;
    }
    if (in_use->overflows == MOST_OVERFLOWS) {
        in_use->names.symbols_only = true;
        binary_say_too_large(in_use->module->binary);
    }
    cache->next_mark = MAX(cache->mark, size + allowance_get() / 4);
}

/* Only a lookup that reads much can take much memory, and reading much takes time. */
static void note_lookup(struct name_cache *cache, struct cached *cached)
{
    cached->last_used = clock_monotonic();
    if (!cache->mark || cached->last_used - cache->checked_at < CHECK_INTERVAL)
        return;
    cache->checked_at = cached->last_used;
    if (resident_size() > cache->next_mark)
        make_room(cache, cached);
}

const struct source_frame_list *name_cache_frames(struct name_cache *cache, const struct site *site)
{
    struct cached *cached = map_get(&cache->by_module, (uintptr_t)site->module);
    uint64_t before = cached->names.lookups;
    const struct source_frame_list *frames = native_names_frames(&cached->names, site);
    if (cached->names.lookups != before)
        note_lookup(cache, cached);
    return frames;
}

const char *name_cache_symbol(struct name_cache *cache, const struct site *site)
{
    struct cached *cached = map_get(&cache->by_module, (uintptr_t)site->module);
    uint64_t before = cached->names.lookups;
    const char *symbol = native_names_symbol(&cached->names, site);
    if (cached->names.lookups != before)
        note_lookup(cache, cached);
    return symbol;
}

void name_cache_clear(struct name_cache *cache)
{
    map_for_each(entry, &cache->by_module) {
        struct cached *cached = entry->pointer;
        cache->unloads += cached->names.symbolizer != NULL;
        native_names_deinit(&cached->names);
    }
}

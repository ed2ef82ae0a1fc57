#include "store/sqlite/dictionary_cache.h"

void dictionary_cache_init(struct dictionary_cache *cache, size_t limit)
{
    *cache = (struct dictionary_cache){.limit = limit};
    pthread_mutex_init(&cache->lock, NULL);
    pthread_cond_init(&cache->returned, NULL);
}

static struct cached_dictionary *take_out(struct dictionary_cache *cache, size_t index)
{
    struct cached_dictionary **items = cache->entries.items;
    struct cached_dictionary *entry = items[index];
    cache->entries.count--;
    memmove(items + index, items + index + 1,
            (cache->entries.count - index) * vector_item_size(&cache->entries));
    return entry;
}

static void drop(struct dictionary_cache *cache, size_t index)
{
    struct cached_dictionary *entry = take_out(cache, index);
    dictionary_deinit(&entry->dictionary);
    free(entry);
}

void dictionary_cache_clear(struct dictionary_cache *cache)
{
    while (cache->entries.count)
        drop(cache, cache->entries.count - 1);
}

void dictionary_cache_deinit(struct dictionary_cache *cache)
{
    dictionary_cache_clear(cache);
    vector_deinit(&cache->entries);
    pthread_cond_destroy(&cache->returned);
    pthread_mutex_destroy(&cache->lock);
}

/* Its index, where an empty one is added if there is none. */
static size_t find_or_add(struct dictionary_cache *cache, int64_t id)
{
    for (size_t i = cache->entries.count; i--;) {
        if (cache->entries.items[i]->id == id)
            return i;
    }
    struct cached_dictionary *entry = xmalloc(sizeof(*entry));
    *entry = (struct cached_dictionary){.id = id, .cache = cache};
    vector_push(&cache->entries, entry);
    return cache->entries.count - 1;
}

static struct error *catch_up(struct cached_dictionary *entry, struct database *database)
{
    CLEANUP(packer_deinit) struct packer packer = {0};
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT id, data FROM blocks WHERE dictionary = ? AND id > ? ORDER BY id",
                    SQL_INT(entry->id), SQL_INT(entry->last_block));
    while (rows_next(&rows)) {
        struct span block;
        TRY(packer_unpack(&packer, rows_bytes(&rows, 1), &block));
        TRY(dictionary_decode(&entry->dictionary, block));
        entry->last_block = rows_int(&rows, 0);
    }
    return rows_check(&rows);
}

struct error *dictionary_borrow(struct dictionary_cache *cache, struct database *database,
                                int64_t id, struct cached_dictionary **borrowed)
{
    pthread_mutex_lock(&cache->lock);
    struct cached_dictionary *entry;
    for (;;) {
        size_t index = find_or_add(cache, id);
        entry = cache->entries.items[index];
        if (!entry->borrowed)
            break;
        pthread_cond_wait(&cache->returned, &cache->lock);
    }
    entry->borrowed = true;
    pthread_mutex_unlock(&cache->lock);

    struct error *error = catch_up(entry, database);
    if (error) {
        dictionary_deinit(&entry->dictionary);
        entry->last_block = 0;
        dictionary_return(entry);
        return error;
    }
    *borrowed = entry;
    return NULL;
}

/* Spares the newest whatever its size: it is the likeliest to be wanted next. */
static void shrink(struct dictionary_cache *cache)
{
    size_t kept = 0;
    for (size_t i = cache->entries.count; i--;) {
        const struct cached_dictionary *entry = cache->entries.items[i];
        if (entry->borrowed)
            continue;
        kept += entry->size;
        if (kept > cache->limit && i + 1 < cache->entries.count)
            drop(cache, i);
    }
}

void dictionary_return(struct cached_dictionary *borrowed)
{
    struct dictionary_cache *cache = borrowed->cache;
    pthread_mutex_lock(&cache->lock);
    borrowed->borrowed = false;
    borrowed->size = dictionary_size(&borrowed->dictionary);
    vector_push(&cache->entries, take_out(cache, find_or_add(cache, borrowed->id)));
    shrink(cache);
    pthread_cond_broadcast(&cache->returned);
    pthread_mutex_unlock(&cache->lock);
}

struct error *dictionary_store_growth(struct cached_dictionary *borrowed,
                                      struct dictionary_extent since, struct database *database,
                                      struct packer *packer)
{
    CLEANUP(strbuf_deinit) struct strbuf block = {0};
    dictionary_encode(&borrowed->dictionary, since, &block);
    if (!block.length)
        return NULL;
    struct span packed;
    TRY(packer_pack(packer, strbuf_span(&block), &packed));
    TRY(database_run(database, "INSERT INTO blocks (dictionary, data) VALUES (?, ?)",
                     SQL_INT(borrowed->id), SQL_BLOB(packed)));
    borrowed->last_block = database_last_id(database);
    return NULL;
}

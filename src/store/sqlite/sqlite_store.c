#include "store/sqlite/sqlite_store.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "store/sqlite/folder.h"
#include "store/sqlite/reader.h"
#include "store/sqlite/upkeep.h"
#include "store/sqlite/writer.h"

struct sqlite_store {
    struct store base;
    int lock;
    struct writer *writer;
    struct readers *readers;
    struct upkeep *upkeep;
};

static struct sqlite_store *sqlite_store_of(struct store *store)
{
    return (struct sqlite_store *)store;
}

static struct error *add(struct store *store, const struct checked_upload *upload)
{
    TRY(writer_add(sqlite_store_of(store)->writer, upload));
    upkeep_note_upload(sqlite_store_of(store)->upkeep);
    return NULL;
}

static struct error *merge(struct store *store, const struct store_query *query,
                           struct profile *result)
{
    return readers_merge(sqlite_store_of(store)->readers, query, result);
}

static struct error *list(struct store *store, const struct store_query *query, int64_t step,
                          struct series_list *series)
{
    return readers_list(sqlite_store_of(store)->readers, query, step, series);
}

static struct error *outline(struct store *store, struct store_outline *result)
{
    return readers_outline(sqlite_store_of(store)->readers, result);
}

static void close_store(struct store *base)
{
    struct sqlite_store *store = sqlite_store_of(base);
    upkeep_destroy(store->upkeep);
    /* The writer goes last: only it can fold the log into the database and remove it. */
    readers_destroy(store->readers);
    writer_destroy(store->writer);
    closep(&store->lock);
    free(store);
}

static const struct store_operations operations = {
    .add = add,
    .merge = merge,
    .list = list,
    .outline = outline,
    .close = close_store,
};

/* SQLite would make it readable by all, and gives its log the same mode. */
static struct error *create_database_file(const char *path)
{
    CLEANUP(closep) int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? error_from_errno(errno, "cannot open %s", path) : NULL;
}

static struct error *open_parts(struct sqlite_store *store, const char *folder,
                                struct sqlite_store_limits limits)
{
    TRY(folder_create(folder));
    TRY(folder_lock(folder, &store->lock));
    CLEANUP(freep) char *path = NULL;
    TRY(folder_find_database(folder, &path));
    TRY(create_database_file(path));
    TRY(writer_create(path, limits, &store->writer));
    store->readers = readers_create(path, limits.cache);
    return upkeep_create(store->writer, store->readers, path, limits, &store->upkeep);
}

struct error *sqlite_store_open(const char *folder, struct sqlite_store_limits limits,
                                struct store **store)
{
    if (!*folder)
        return error_create(ERROR_USAGE, "the name of the store's folder is empty");
    struct sqlite_store *opened = xmalloc(sizeof(*opened));
    *opened = (struct sqlite_store){.base = {&operations}, .lock = -1};
    struct error *error = open_parts(opened, folder, limits);
    if (error) {
        close_store(&opened->base);
        return error_wrap(error, "cannot open the store in %s", folder);
    }
    *store = &opened->base;
    return NULL;
}

struct error *sqlite_store_trim(struct store *store)
{
    return upkeep_run(sqlite_store_of(store)->upkeep);
}

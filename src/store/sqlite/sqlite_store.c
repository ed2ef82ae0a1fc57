#include "store/sqlite/sqlite_store.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "store/sqlite/reader.h"
#include "store/sqlite/writer.h"

struct sqlite_store {
    struct store base;
    int lock;
    struct writer *writer;
    struct readers *readers;
};

static struct sqlite_store *sqlite_store_of(struct store *store)
{
    return (struct sqlite_store *)store;
}

static struct error *add(struct store *store, const struct checked_upload *upload)
{
    return writer_add(sqlite_store_of(store)->writer, upload);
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

static void close_store(struct store *base)
{
    struct sqlite_store *store = sqlite_store_of(base);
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
    .close = close_store,
};

static struct error *create_folders(const char *folder)
{
    size_t length = strlen(folder);
    for (size_t end = 1; end <= length; end++) {
        if (folder[end] && folder[end] != '/')
            continue;
        CLEANUP(freep) char *part = xmemdup(folder, end);
        if (mkdir(part, 0700) != 0 && errno != EEXIST)
            return error_from_errno(errno, "cannot create %s", part);
    }
    return NULL;
}

static struct error *open_private(const char *path, int *fd)
{
    *fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return *fd < 0 ? error_from_errno(errno, "cannot open %s", path) : NULL;
}

/* The kernel drops the lock when we end, however that happens. */
static struct error *lock_folder(const char *folder, int *lock)
{
    CLEANUP(freep) char *path = xasprintf("%s/lock", folder);
    TRY(open_private(path, lock));
    if (flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return NULL;
    if (errno == EWOULDBLOCK)
        return error_create(ERROR_SYSTEM,
                            "another server is using it; stop that one, or give another --data");
    return error_from_errno(errno, "cannot lock %s", path);
}

/* SQLite would make it readable by all, and gives its log the same mode. */
static struct error *create_database_file(const char *path)
{
    CLEANUP(closep) int fd = -1;
    return open_private(path, &fd);
}

static struct error *open_parts(struct sqlite_store *store, const char *folder,
                                struct sqlite_store_limits limits)
{
    TRY(create_folders(folder));
    TRY(lock_folder(folder, &store->lock));
    /* An absolute path cannot be mistaken for a URI, and survives a change of directory. */
    CLEANUP(freep) char *absolute = realpath(folder, NULL);
    if (!absolute)
        return error_from_errno(errno, "cannot resolve the path");
    CLEANUP(freep) char *path = xasprintf("%s/smolder.db", absolute);
    TRY(create_database_file(path));
    TRY(writer_create(path, limits, &store->writer));
    store->readers = readers_create(path, limits.cache);
    return NULL;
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

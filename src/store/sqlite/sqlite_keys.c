#include "store/sqlite/sqlite_keys.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"
#include "store/sqlite/database.h"
#include "store/sqlite/folder.h"

enum {
    FORMAT_VERSION = 1
};

static const char schema[] = "CREATE TABLE IF NOT EXISTS keys ("
                             "  name TEXT PRIMARY KEY, role TEXT NOT NULL, hash BLOB NOT NULL,"
                             "  created INTEGER NOT NULL);"
                             "PRAGMA user_version = 1";

/* Each call opens the file afresh, so it sees one that was made or restored meanwhile. */
struct sqlite_keys {
    struct key_store base;
    char *folder;
    char *path;
};

static struct sqlite_keys *sqlite_keys_of(struct key_store *store)
{
    return (struct sqlite_keys *)store;
}

static struct error *open_database(const char *path, struct database *database, bool *has_table)
{
    struct stat status;
    *has_table = false;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? NULL : error_from_errno(errno, "cannot open it");
    TRY(database_open(path, true, database));
    int64_t version = 0;
    TRY(database_run_values(database, "PRAGMA user_version", NULL, &version));
    if (version > FORMAT_VERSION)
        return error_create(ERROR_UNSUPPORTED,
                            "it has format version %" PRId64 "; use a newer Smolder", version);
    *has_table = version > 0;
    return NULL;
}

static struct error *create_file(const struct sqlite_keys *keys)
{
    TRY(folder_create(keys->folder));
    CLEANUP(closep) int fd = open(keys->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return errno == EEXIST ? NULL : error_from_errno(errno, "cannot create it");
    /* A server that runs as the folder's owner must be able to read what `sudo` made. */
    struct stat folder;
    if (geteuid() == 0 &&
        (stat(keys->folder, &folder) != 0 || fchown(fd, folder.st_uid, folder.st_gid) != 0))
        return error_from_errno(errno, "cannot give it to the folder's owner");
    return NULL;
}

static struct error *insert(const struct sqlite_keys *keys, const struct key *key)
{
    TRY(create_file(keys));
    CLEANUP(database_close) struct database database = {0};
    bool has_table;
    TRY(open_database(keys->path, &database, &has_table));
    TRY(database_script(&database, "PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE"));
    if (!has_table)
        TRY(database_script(&database, schema));
    int64_t count = 0;
    TRY(database_run_values(&database, "SELECT count(*) FROM keys", NULL, &count));
    if (count >= KEYS_MAX)
        return error_create(ERROR_TOO_LARGE, "there are %d keys, which is the limit", KEYS_MAX);
    int64_t added = 0;
    struct span hash = {(const char *)key->hash.bytes, sizeof(key->hash.bytes)};
    TRY(database_get(&database, &added,
                     "INSERT OR IGNORE INTO keys VALUES (?, ?, ?, ?) RETURNING 1",
                     SQL_TEXT(key->name), SQL_TEXT(role_name(key->role)), SQL_BLOB(hash),
                     SQL_INT(key->created)));
    if (!added)
        return error_create(ERROR_INPUT, "there is a key named \"%s\" already", key->name);
    return database_script(&database, "COMMIT");
}

static struct error *select_all(const char *path, key_vector *keys)
{
    CLEANUP(database_close) struct database database = {0};
    bool has_table;
    TRY(open_database(path, &database, &has_table));
    if (!has_table)
        return NULL;
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select_values(&database, "SELECT name, role, hash, created FROM keys ORDER BY rowid",
                           NULL, &rows);
    while (rows_next(&rows)) {
        struct key key = {.created = rows_int(&rows, 3)};
        struct span name = rows_bytes(&rows, 0);
        struct span hash = rows_bytes(&rows, 2);
        if (name.length > KEY_MAX_NAME || hash.length != sizeof(key.hash.bytes) ||
            !role_parse(rows_bytes(&rows, 1), &key.role))
            return error_damaged("a key makes no sense");
        memcpy(key.name, name.data, name.length);
        memcpy(key.hash.bytes, hash.data, hash.length);
        vector_push(keys, key);
    }
    return rows_check(&rows);
}

static struct error *delete_named(const char *path, const char *name)
{
    CLEANUP(database_close) struct database database = {0};
    bool has_table;
    TRY(open_database(path, &database, &has_table));
    int64_t deleted = 0;
    if (has_table) {
        TRY(database_script(&database, "PRAGMA synchronous = EXTRA"));
        TRY(database_get(&database, &deleted, "DELETE FROM keys WHERE name = ? RETURNING 1",
                         SQL_TEXT(name)));
    }
    return deleted ? NULL : error_create(ERROR_NOT_FOUND, "there is no key named \"%s\"", name);
}

static struct error *add(struct key_store *store, const struct key *key)
{
    const struct sqlite_keys *keys = sqlite_keys_of(store);
    return error_wrap(insert(keys, key), "%s", keys->path);
}

static struct error *list(struct key_store *store, key_vector *keys)
{
    const char *path = sqlite_keys_of(store)->path;
    return error_wrap(select_all(path, keys), "%s", path);
}

static struct error *revoke_key(struct key_store *store, const char *name)
{
    const char *path = sqlite_keys_of(store)->path;
    return error_wrap(delete_named(path, name), "%s", path);
}

static void close_keys(struct key_store *store)
{
    struct sqlite_keys *keys = sqlite_keys_of(store);
    free(keys->folder);
    free(keys->path);
    free(keys);
}

static const struct key_store_operations operations = {
    .add = add,
    .list = list,
    .revoke = revoke_key,
    .close = close_keys,
};

struct key_store *sqlite_keys_open(const char *folder)
{
    struct sqlite_keys *keys = xmalloc(sizeof(*keys));
    /* With "./" before it, a path cannot be mistaken for a URI. */
    char *path = xasprintf("%s%s/keys.db", *folder == '/' ? "" : "./", folder);
    *keys = (struct sqlite_keys){{&operations}, xstrdup(folder), path};
    return &keys->base;
}

static bool has_key(const key_vector *keys, const struct key *wanted)
{
    vector_for_each(key, keys) {
        if (key_hash_equal(&key->hash, &wanted->hash))
            return true;
    }
    return false;
}

struct error *sqlite_keys_copy(const char *from, const char *to)
{
    CLEANUP(key_store_closep) struct key_store *source = sqlite_keys_open(from);
    CLEANUP(key_store_closep) struct key_store *destination = sqlite_keys_open(to);
    CLEANUP(vector_deinit) key_vector keys = {0};
    CLEANUP(vector_deinit) key_vector present = {0};
    TRY(list(source, &keys));
    TRY(list(destination, &present));
    vector_for_each(key, &keys) {
        if (!has_key(&present, key))
            TRY(add(destination, key));
    }
    return NULL;
}

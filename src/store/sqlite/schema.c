#include "store/sqlite/schema.h"

#include <inttypes.h>

#include "base/alloc.h"

enum {
    APPLICATION_ID = 0x536d6c64 /* "Smld" */
};

/*
 * Step N takes a database from version N to N + 1; a new one is version 0. A released step never
 * changes. Anything that an older release would misread, in the tables or in a blob, needs a new
 * one.
 */
static const char *const steps[] = {
    "CREATE TABLE series ("
    "  id INTEGER PRIMARY KEY, type TEXT NOT NULL, unit TEXT NOT NULL, labels BLOB NOT NULL,"
    "  UNIQUE (type, unit, labels));"
    /* Caches know dictionaries by id, and their newest block by id, so no id may come again. */
    "CREATE TABLE dictionaries ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, service TEXT NOT NULL,"
    "  first_time INTEGER NOT NULL, last_time INTEGER NOT NULL, sealed INTEGER NOT NULL,"
    "  newest INTEGER NOT NULL);"
    "CREATE INDEX dictionaries_by_service ON dictionaries (service, sealed, last_time);"
    "CREATE TABLE blocks ("
    "  id INTEGER PRIMARY KEY AUTOINCREMENT, dictionary INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE INDEX blocks_by_dictionary ON blocks (dictionary);"
    "CREATE TABLE vectors (id INTEGER PRIMARY KEY, data BLOB NOT NULL);"
    "CREATE TABLE profiles ("
    "  series INTEGER NOT NULL, time INTEGER NOT NULL, vector INTEGER NOT NULL,"
    "  dictionary INTEGER NOT NULL, scale INTEGER NOT NULL, total INTEGER NOT NULL,"
    "  duration INTEGER NOT NULL, period INTEGER NOT NULL,"
    "  PRIMARY KEY (series, time, vector)) WITHOUT ROWID;"
    "CREATE TABLE rollups ("
    "  id INTEGER PRIMARY KEY, series INTEGER NOT NULL, first_time INTEGER NOT NULL,"
    "  last_time INTEGER NOT NULL, lacks_ids INTEGER NOT NULL, dictionary INTEGER NOT NULL,"
    "  scale INTEGER NOT NULL, profiles INTEGER NOT NULL, total INTEGER NOT NULL,"
    "  duration INTEGER NOT NULL, period INTEGER NOT NULL, first_seen INTEGER NOT NULL,"
    "  last_seen INTEGER NOT NULL, end_time INTEGER NOT NULL, data BLOB NOT NULL);"
    "CREATE INDEX rollups_by_span ON rollups (series, first_time, last_time DESC, lacks_ids);"
    "CREATE INDEX profiles_by_time ON profiles (time);"
    "CREATE TABLE receipts ("
    "  service TEXT NOT NULL, key TEXT NOT NULL, time INTEGER NOT NULL,"
    "  PRIMARY KEY (service, key)) WITHOUT ROWID;"
    "CREATE INDEX receipts_by_time ON receipts (time);",

    /* The index of span_index.h. What is there already stays out of it, and is searched slowly. */
    "ALTER TABLE dictionaries ADD COLUMN is_indexed INTEGER NOT NULL DEFAULT 0;"
    "CREATE TABLE id_lists ("
    "  id INTEGER PRIMARY KEY, time INTEGER NOT NULL, dictionary INTEGER NOT NULL,"
    "  weight INTEGER NOT NULL, hashes BLOB NOT NULL);"
    "CREATE TABLE id_runs ("
    "  id INTEGER PRIMARY KEY, first_time INTEGER NOT NULL, last_time INTEGER NOT NULL,"
    "  uploads BLOB NOT NULL);"
    "CREATE INDEX id_runs_by_time ON id_runs (last_time, first_time);"
    "CREATE TABLE id_pages (id INTEGER PRIMARY KEY, data BLOB NOT NULL);",
};

static struct error *read_version(struct database *database, size_t *version)
{
    int64_t application = 0;
    int64_t number = 0;
    int64_t tables = 0;
    TRY(database_run_values(database, "PRAGMA application_id", NULL, &application));
    TRY(database_run_values(database, "PRAGMA user_version", NULL, &number));
    TRY(database_run_values(database, "SELECT count(*) FROM sqlite_master", NULL, &tables));
    bool is_new = !application && !number && !tables;
    if (!is_new && (application != APPLICATION_ID || number < 1))
        return error_create(ERROR_INPUT, "its database is not Smolder's");
    if ((uint64_t)number > ARRAY_SIZE(steps))
        return error_create(ERROR_UNSUPPORTED,
                            "it has format version %" PRId64 ", and Smolder " SMOLDER_VERSION
                            " reads only up to version %zu; use a newer Smolder",
                            number, ARRAY_SIZE(steps));
    *version = (size_t)number;
    return NULL;
}

static struct error *upgrade(struct database *database, size_t version)
{
    TRY(database_script(database, "BEGIN IMMEDIATE"));
    for (; version < ARRAY_SIZE(steps); version++)
        TRY(database_script(database, steps[version]));
    CLEANUP(freep)
    char *finish = xasprintf("PRAGMA application_id = %d; PRAGMA user_version = %zu; COMMIT",
                             APPLICATION_ID, version);
    return database_script(database, finish);
}

struct error *schema_check(struct database *database)
{
    size_t version = 0;
    TRY(read_version(database, &version));
    return version ? NULL : error_create(ERROR_INPUT, "its database is empty");
}

struct error *schema_prepare(struct database *database)
{
    size_t version = 0;
    TRY(read_version(database, &version));
    /*
     * These two can be chosen only at the start. A page holds several vectors with little waste,
     * and the pages of deleted rows can be given back without copying the database.
     */
    if (!version)
        TRY(database_script(database, "PRAGMA page_size = 8192; PRAGMA auto_vacuum = INCREMENTAL"));
    TRY(database_script(database, "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"));
    return version < ARRAY_SIZE(steps) ? upgrade(database, version) : NULL;
}

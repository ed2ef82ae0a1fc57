#include "store/sqlite/database.h"

#include <inttypes.h>
#include <sqlite3.h>

#include "base/alloc.h"

#define DAMAGED "the store is damaged: "

/* Only another program, such as a backup, can hold a lock that we have to wait for. */
enum {
    BUSY_TIMEOUT_MS = 5000
};

struct error *error_damaged(const char *what)
{
    return error_create(ERROR_SYSTEM, DAMAGED "%s", what);
}

bool error_is_damage(const struct error *error)
{
    return error && span_starts_with(span_of(error->message), DAMAGED);
}

static struct error *last_error(const struct database *database)
{
    const char *message = sqlite3_errmsg(database->handle);
    int code = sqlite3_errcode(database->handle);
    if (code == SQLITE_CORRUPT)
        return error_damaged(message);
    int number = sqlite3_system_errno(database->handle);
    struct error *error = (code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && number
                              ? error_from_errno(number, "SQLite: %s", message)
                              : error_create(ERROR_SYSTEM, "SQLite: %s", message);
    error->kind = ERROR_SYSTEM;
    return error;
}

struct error *database_open(const char *path, bool writable, struct database *database)
{
    int flags = SQLITE_OPEN_NOMUTEX | (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY);
    if (sqlite3_open_v2(path, &database->handle, flags, NULL) != SQLITE_OK) {
        struct error *error = last_error(database);
        database_close(database);
        return error;
    }
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    return NULL;
}

void database_close(struct database *database)
{
    map_for_each(entry, &database->statements)
        sqlite3_finalize(entry->pointer);
    map_deinit(&database->statements);
    sqlite3_close(MOVE(database->handle));
}

struct error *database_script(struct database *database, const char *sql)
{
    bool done = sqlite3_exec(database->handle, sql, NULL, NULL, NULL) == SQLITE_OK;
    return done ? NULL : last_error(database);
}

void database_roll_back(struct database *database)
{
    if (!sqlite3_get_autocommit(database->handle))
        error_destroy(database_script(database, "ROLLBACK"));
}

struct error *database_limit_log(struct database *database, int64_t size)
{
    int64_t page_size = 1;
    TRY(database_run_values(database, "PRAGMA page_size", NULL, &page_size));
    CLEANUP(freep)
    char *sql =
        xasprintf("PRAGMA wal_autocheckpoint = %" PRId64 "; PRAGMA journal_size_limit = %" PRId64,
                  MAX(size / page_size, 1), 2 * size);
    return database_script(database, sql);
}

struct error *database_empty_log(struct database *database, bool *emptied)
{
    sqlite3_busy_timeout(database->handle, 0);
    int status =
        sqlite3_wal_checkpoint_v2(database->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    struct error *error =
        status == SQLITE_OK || status == SQLITE_BUSY ? NULL : last_error(database);
    sqlite3_busy_timeout(database->handle, BUSY_TIMEOUT_MS);
    *emptied = status == SQLITE_OK;
    return error;
}

static int bind(sqlite3_stmt *statement, int index, struct sql_value value)
{
    if (value.kind == SQL_KIND_INT)
        return sqlite3_bind_int64(statement, index, value.number);
    if (value.kind == SQL_KIND_TEXT)
        return sqlite3_bind_text64(statement, index, value.bytes.data, value.bytes.length,
                                   SQLITE_STATIC, SQLITE_UTF8);
    return sqlite3_bind_blob64(statement, index, value.bytes.data, value.bytes.length,
                               SQLITE_STATIC);
}

void database_select_values(struct database *database, const char *sql,
                            const struct sql_value *values, struct rows *rows)
{
    struct map_entry *compiled = map_put(&database->statements, (uintptr_t)sql);
    *rows = (struct rows){database, compiled->pointer, SQLITE_OK};
    if (!rows->statement)
        rows->status = sqlite3_prepare_v3(database->handle, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                          &rows->statement, NULL);
    compiled->pointer = rows->statement;
    for (int i = 0; values && values[i].kind != SQL_KIND_END && rows->status == SQLITE_OK; i++)
        rows->status = bind(rows->statement, i + 1, values[i]);
}

struct error *database_run_values(struct database *database, const char *sql,
                                  const struct sql_value *values, int64_t *number)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select_values(database, sql, values, &rows);
    while (rows_next(&rows)) {
        if (number)
            *number = rows_int(&rows, 0);
    }
    return rows_check(&rows);
}

int64_t database_last_id(const struct database *database)
{
    return sqlite3_last_insert_rowid(database->handle);
}

bool rows_next(struct rows *rows)
{
    if (rows->status == SQLITE_OK || rows->status == SQLITE_ROW)
        rows->status = sqlite3_step(rows->statement);
    return rows->status == SQLITE_ROW;
}

int64_t rows_int(const struct rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

struct span rows_bytes(const struct rows *rows, int column)
{
    const char *data = sqlite3_column_blob(rows->statement, column);
    return data ? (struct span){data, (size_t)sqlite3_column_bytes(rows->statement, column)}
                : span_of("");
}

struct error *rows_check(const struct rows *rows)
{
    bool fine = rows->status == SQLITE_ROW || rows->status == SQLITE_DONE;
    return fine ? NULL : last_error(rows->database);
}

void rows_deinit(struct rows *rows)
{
    sqlite3_reset(MOVE(rows->statement));
}

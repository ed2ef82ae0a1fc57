/*
 * One SQLite connection, for one thread at a time. Values reach SQL only as bound parameters:
 *
 *     CLEANUP(rows_deinit) struct rows rows = {0};
 *     database_select(database, &rows, "SELECT a FROM t WHERE b = ?", SQL_INT(b));
 *     while (rows_next(&rows))
 *         use(rows_int(&rows, 0));
 *     TRY(rows_check(&rows));
 *
 * Statements are compiled once and found again by their address, so they must be literals. Every
 * failure is an ERROR_SYSTEM.
 */
#pragma once

#include "base/error.h"
#include "base/map.h"
#include "base/span.h"

/* `{0}` is a closed one. */
struct database {
    struct sqlite3 *handle;
    struct map statements;
};

struct sql_value {
    enum {
        SQL_KIND_END,
        SQL_KIND_INT,
        SQL_KIND_TEXT,
        SQL_KIND_BLOB,
    } kind;
    int64_t number;
    struct span bytes; /* borrowed for as long as the statement runs */
};

#define SQL_INT(value) ((struct sql_value){SQL_KIND_INT, .number = (value)})
#define SQL_TEXT(text) ((struct sql_value){SQL_KIND_TEXT, .bytes = span_of(text)})
#define SQL_BLOB(span) ((struct sql_value){SQL_KIND_BLOB, .bytes = (span)})
#define SQL_VALUES(...) ((const struct sql_value[]){__VA_ARGS__, {SQL_KIND_END}})

/* A statement in progress. A failure ends the rows, and is kept for rows_check. */
struct rows {
    struct database *database;
    struct sqlite3_stmt *statement;
    int status;
};

/* The file must exist. */
MUST_USE struct error *database_open(const char *path, bool writable, struct database *database);
void database_close(struct database *database);

/* Runs any number of statements that have no parameters. */
MUST_USE struct error *database_script(struct database *database, const char *sql);
/* Ends the transaction, if there is one, without its changes. */
void database_roll_back(struct database *database);

/* Has the log folded into the database when it reaches `size`, and then cut to twice that. */
MUST_USE struct error *database_limit_log(struct database *database, int64_t size);
/* Folds the log in and empties it, unless a reader needs it. It waits for none. */
MUST_USE struct error *database_empty_log(struct database *database, bool *emptied);

void database_select_values(struct database *database, const char *sql,
                            const struct sql_value *values, struct rows *rows);
#define database_select(database, rows, sql, ...) \
    database_select_values(database, sql, SQL_VALUES(__VA_ARGS__), rows)

/*
 * Runs a statement to its end. If it yields a row and `number` is not NULL, that is set to the
 * first column; else it is left alone.
 */
MUST_USE struct error *database_run_values(struct database *database, const char *sql,
                                           const struct sql_value *values, int64_t *number);
#define database_run(database, sql, ...) \
    database_run_values(database, sql, SQL_VALUES(__VA_ARGS__), NULL)
#define database_get(database, number, sql, ...) \
    database_run_values(database, sql, SQL_VALUES(__VA_ARGS__), number)

/* The id of the row that was last inserted. */
int64_t database_last_id(const struct database *database);

bool rows_next(struct rows *rows);
int64_t rows_int(const struct rows *rows, int column);
/* Of a text or a blob; valid until the next row. */
struct span rows_bytes(const struct rows *rows, int column);
MUST_USE struct error *rows_check(const struct rows *rows);
void rows_deinit(struct rows *rows);

/* "the store is damaged: WHAT" */
RETURNS_ERROR struct error *error_damaged(const char *what);
/* Whether error_damaged made it, so that no retry will help. Accepts NULL. */
bool error_is_damage(const struct error *error);

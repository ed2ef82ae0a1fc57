#include "store/sqlite/bounds.h"

#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/units.h"
#include "store/sqlite/blob.h"

/* What one transaction drops at most, unless a single instant or block is more. */
#define STEP_SIZE ((int64_t)MiB(1))
enum {
    STEP_ROWS = 256,
    STEPS_PER_COMMIT = 8,
};

#define MAX_LOG_SIZE ((int64_t)MiB(8))
#define MAX_DISK_RESERVE ((uint64_t)MiB(32))

int64_t bounds_log_size(const struct sqlite_store_limits *limits)
{
    return limits->disk ? MIN(limits->disk / 16, MAX_LOG_SIZE) : MAX_LOG_SIZE;
}

/* The rest of the limit is for the log, and for the uploads that come before the next step. */
static int64_t room_for_rows(const struct sqlite_store_limits *limits)
{
    return limits->disk ? limits->disk - 4 * bounds_log_size(limits) : INT64_MAX;
}

static int64_t step_size(const struct sqlite_store_limits *limits)
{
    return MIN(room_for_rows(limits) / 32, STEP_SIZE);
}

static int64_t earliest_kept(const struct sqlite_store_limits *limits)
{
    return limits->retention ? clock_wall() - limits->retention : 0;
}

struct error *bounds_measure(struct database *database, const struct sqlite_store_limits *limits,
                             int64_t *size)
{
    int64_t pages = 0;
    int64_t free_pages = 0;
    int64_t page_size = 0;
    if (limits->disk) {
        TRY(database_run_values(database, "PRAGMA page_count", NULL, &pages));
        TRY(database_run_values(database, "PRAGMA freelist_count", NULL, &free_pages));
        TRY(database_run_values(database, "PRAGMA page_size", NULL, &page_size));
    }
    *size = (pages - free_pages) * page_size;
    return NULL;
}

/* INT64_MAX if there is no profile. */
static struct error *find_oldest(struct database *database, int64_t *time)
{
    *time = INT64_MAX;
    return database_run_values(database, "SELECT time FROM profiles ORDER BY time LIMIT 1", NULL,
                               time);
}

struct error *bounds_find_horizon(struct database *database,
                                  const struct sqlite_store_limits *limits, int64_t *time)
{
    int64_t size = 0;
    int64_t oldest = INT64_MAX;
    TRY(bounds_measure(database, limits, &size));
    if (size >= room_for_rows(limits) / 8 * 7)
        TRY(find_oldest(database, &oldest));
    /* Profiles dated in the future must not shut out those of the present. */
    *time = MAX(earliest_kept(limits), oldest <= clock_wall() ? oldest : 0);
    return NULL;
}

/* Refusing. */

struct error *bounds_check_disk(const char *path)
{
    struct statvfs disk;
    /* Where the free space is unknown, a write that fails will tell. */
    if (statvfs(path, &disk) != 0)
        return NULL;
    uint64_t reserve = MIN(disk.f_blocks * disk.f_frsize / 8, MAX_DISK_RESERVE);
    if (disk.f_bavail * disk.f_frsize >= reserve)
        return NULL;
    return error_create(ERROR_SYSTEM,
                        "the disk is full: less than %s is free; free some space, or lower "
                        "--retention or --max-disk",
                        format_size((int64_t)reserve).text);
}

static struct error *check_age(struct database *database, const struct sqlite_store_limits *limits,
                               int64_t time)
{
    int64_t horizon = 0;
    TRY(bounds_find_horizon(database, limits, &horizon));
    if (time >= horizon)
        return NULL;
    bool is_expired = time < earliest_kept(limits);
    return error_create(ERROR_USAGE,
                        "its time is %s, and the server %s from before %s; upload it with another "
                        "time, such as \"now\", or raise %s",
                        format_time(time).text,
                        is_expired ? "keeps nothing" : "has no room for anything",
                        format_time(horizon).text, is_expired ? "--retention" : "--max-disk");
}

/* Adds a name to `fresh` for each series that the upload would start. */
static struct error *note_new_series(struct database *database, const struct checked_upload *upload,
                                     struct interner *fresh)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    blob_add_labels(&name, &upload->labels);
    size_t labels_length = name.length;
    vector_for_each(column, &upload->columns) {
        strbuf_set_length(&name, labels_length);
        int64_t found = 0;
        TRY(database_get(
            database, &found, "SELECT 1 FROM series WHERE type = ? AND unit = ? AND labels = ?",
            SQL_TEXT(column->type), SQL_TEXT(column->unit), SQL_BLOB(strbuf_span(&name))));
        if (found)
            continue;
        strbuf_add_char(&name, '\0');
        strbuf_add(&name, column->type, strlen(column->type) + 1);
        strbuf_add_text(&name, column->unit);
        interner_add(fresh, strbuf_span(&name));
    }
    return NULL;
}

static struct error *check_series(struct database *database, int64_t limit, int64_t added)
{
    /* The highest id is at least the count, and far cheaper to find. */
    int64_t count = 0;
    TRY(database_run_values(database, "SELECT max(id) FROM series", NULL, &count));
    if (count + added > limit)
        TRY(database_run_values(database, "SELECT count(*) FROM series", NULL, &count));
    if (count + added <= limit)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "it would add %s series to the store's %s, and the limit is %s; leave out "
                        "labels whose values keep changing, or raise --max-series",
                        format_count(added).text, format_count(count).text,
                        format_count(limit).text);
}

struct error *bounds_admit(struct database *database, const struct sqlite_store_limits *limits,
                           const struct checked_upload *uploads)
{
    CLEANUP(interner_deinit) struct interner fresh = {0};
    for (const struct checked_upload *upload = uploads; upload; upload = upload->next) {
        const char *service =
            series_label_value(upload->labels.items, upload->labels.count, LABEL_SERVICE);
        int64_t is_repeat = 0;
        if (upload->idempotency_key)
            TRY(database_get(database, &is_repeat,
                             "SELECT 1 FROM receipts WHERE service = ? AND key = ?",
                             SQL_TEXT(service), SQL_TEXT(upload->idempotency_key)));
        if (is_repeat)
            continue;
        TRY(check_age(database, limits, upload->time));
        if (limits->series)
            TRY(note_new_series(database, upload, &fresh));
    }
    int64_t added = (int64_t)interner_count(&fresh) - 1;
    return added ? check_series(database, limits->series, added) : NULL;
}

struct error *bounds_check_growth(struct database *database,
                                  const struct sqlite_store_limits *limits, int64_t before)
{
    int64_t size = 0;
    TRY(bounds_measure(database, limits, &size));
    if (size - before <= room_for_rows(limits) / 4)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "it takes %s to store, and a --max-disk of %s allows one upload %s",
                        format_size(size - before).text, format_size(limits->disk).text,
                        format_size(room_for_rows(limits) / 4).text);
}

/* Dropping. */

/*
 * Reads rows of (key, size), in order of key, until they make up a step. `last` is the last key
 * that it took, or -1.
 */
static struct error *take_step(struct rows *rows, int64_t size, int64_t *last)
{
    *last = -1;
    for (int count = 0; count < STEP_ROWS && size > 0 && rows_next(rows); count++) {
        *last = rows_int(rows, 0);
        size -= rows_int(rows, 1);
    }
    return rows_check(rows);
}

static struct error *choose_blocks(struct database *database, int64_t dictionary, int64_t size,
                                   int64_t *last)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT id, length(data) FROM blocks WHERE dictionary = ? ORDER BY id",
                    SQL_INT(dictionary));
    return take_step(&rows, size, last);
}

static struct error *choose_profiles(struct database *database, int64_t last_allowed, int64_t size,
                                     int64_t *last)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT time, (SELECT length(data) FROM vectors WHERE id = vector)"
                    " FROM profiles WHERE time <= ? ORDER BY time",
                    SQL_INT(last_allowed));
    return take_step(&rows, size, last);
}

/* Drops part of a dictionary that no profile refers to, if there is one. */
static struct error *trim_dictionary(struct database *database, int64_t size, bool *trimmed)
{
    int64_t oldest = 0;
    int64_t id = 0;
    TRY(find_oldest(database, &oldest));
    TRY(database_get(database, &id, "SELECT id FROM dictionaries WHERE newest < ? LIMIT 1",
                     SQL_INT(oldest)));
    if (!id)
        return NULL;
    *trimmed = true;
    TRY(database_run(database, "UPDATE dictionaries SET sealed = 1 WHERE id = ?", SQL_INT(id)));
    int64_t last = 0;
    TRY(choose_blocks(database, id, size, &last));
    if (last < 0)
        return database_run(database, "DELETE FROM dictionaries WHERE id = ?", SQL_INT(id));
    return database_run(database, "DELETE FROM blocks WHERE dictionary = ? AND id <= ?",
                        SQL_INT(id), SQL_INT(last));
}

/* In this order, since the profiles say what else has to go. */
static const char *const drop_through[] = {
    "UPDATE dictionaries SET sealed = 1"
    " WHERE sealed = 0 AND id IN (SELECT dictionary FROM profiles WHERE time <= ?1)",
    "DELETE FROM rollups WHERE series IN (SELECT series FROM profiles WHERE time <= ?1)"
    " AND first_time <= ?1",
    "DELETE FROM series WHERE id IN (SELECT series FROM profiles WHERE time <= ?1)"
    " AND NOT EXISTS (SELECT 1 FROM profiles WHERE series = series.id AND time > ?1)",
    "DELETE FROM vectors WHERE id IN (SELECT vector FROM profiles WHERE time <= ?1)",
    "DELETE FROM profiles WHERE time <= ?1",
    "DELETE FROM receipts WHERE time <= ?1",
    "DELETE FROM id_lists WHERE time <= ?1",
    "DELETE FROM id_pages WHERE id IN (SELECT id_pages.id FROM id_runs CROSS JOIN id_pages"
    " ON id_pages.id >= id_runs.id * 1024 AND id_pages.id < (id_runs.id + 1) * 1024"
    " WHERE last_time <= ?1)",
    "DELETE FROM id_runs WHERE last_time <= ?1",
};

static struct error *trim_profiles(struct database *database,
                                   const struct sqlite_store_limits *limits, bool *trimmed)
{
    int64_t size = 0;
    TRY(bounds_measure(database, limits, &size));
    int64_t last_allowed = earliest_kept(limits) - 1;
    /* For room, stop where a dictionary ends: its own space may be all that is needed. */
    if (size > room_for_rows(limits))
        TRY(database_run_values(database, "SELECT newest FROM dictionaries ORDER BY newest LIMIT 1",
                                NULL, &last_allowed));
    int64_t last = 0;
    TRY(choose_profiles(database, last_allowed, step_size(limits), &last));
    if (last < 0)
        return NULL;
    *trimmed = true;
    for (size_t i = 0; i < ARRAY_SIZE(drop_through); i++)
        TRY(database_run(database, drop_through[i], SQL_INT(last)));
    return NULL;
}

static struct error *trim(struct database *database, const struct sqlite_store_limits *limits,
                          bool *trimmed)
{
    TRY(database_script(database, "BEGIN IMMEDIATE"));
    TRY(trim_dictionary(database, step_size(limits), trimmed));
    if (!*trimmed)
        TRY(trim_profiles(database, limits, trimmed));
    int64_t free_pages = 0;
    TRY(database_run_values(database, "PRAGMA freelist_count", NULL, &free_pages));
    if (free_pages) {
        *trimmed = true;
        TRY(database_script(database, "PRAGMA incremental_vacuum(256)"));
    }
    return database_script(database, "COMMIT");
}

struct error *bounds_trim(struct database *database, const struct sqlite_store_limits *limits,
                          bool *trimmed)
{
    *trimmed = false;
    struct error *error = trim(database, limits, trimmed);
    if (error)
        database_roll_back(database);
    return error_wrap(error, "cannot drop old profiles");
}

struct error *bounds_make_room(struct database *database, const struct sqlite_store_limits *limits)
{
    bool trimmed = true;
    for (int i = 0; i < STEPS_PER_COMMIT && trimmed; i++) {
        int64_t size = 0;
        TRY(bounds_measure(database, limits, &size));
        if (size <= room_for_rows(limits))
            break;
        TRY(bounds_trim(database, limits, &trimmed));
    }
    return NULL;
}

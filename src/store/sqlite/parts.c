#include "store/sqlite/parts.h"

struct part part_of_row(const struct rows *rows)
{
    return (struct part){
        .digest = digest_of_one(rows_int(rows, 0), rows_int(rows, 1), rows_int(rows, 2),
                                rows_int(rows, 3)),
        .id = rows_int(rows, 4),
        .dictionary = rows_int(rows, 5),
        .scale = rows_int(rows, 6),
    };
}

static struct error *select_profiles(struct database *database, int64_t series, int64_t from,
                                     int64_t to, part_vector *parts)
{
    if (from >= to)
        return NULL;
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT " PART_COLUMNS " FROM profiles"
                    " WHERE series = ? AND time >= ? AND time < ? ORDER BY time",
                    SQL_INT(series), SQL_INT(from), SQL_INT(to));
    while (rows_next(&rows))
        vector_push(parts, part_of_row(&rows));
    return rows_check(&rows);
}

static struct error *select_rollup(struct database *database, int64_t series, int64_t first,
                                   int64_t last, part_vector *parts)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT profiles, total, duration, period, first_seen, last_seen, end_time,"
                    " id, dictionary, scale, lacks_ids FROM rollups"
                    " WHERE series = ? AND first_time = ? AND last_time = ?",
                    SQL_INT(series), SQL_INT(first), SQL_INT(last));
    while (rows_next(&rows)) {
        struct part part = {
            .digest = {rows_int(&rows, 0), rows_int(&rows, 1), rows_int(&rows, 2),
                       rows_int(&rows, 3), rows_int(&rows, 4), rows_int(&rows, 5),
                       rows_int(&rows, 6)},
            .id = rows_int(&rows, 7),
            .dictionary = rows_int(&rows, 8),
            .scale = rows_int(&rows, 9),
            .is_rollup = true,
            .lacks_ids = rows_int(&rows, 10),
        };
        vector_push(parts, part);
    }
    return rows_check(&rows);
}

/* Finds the longest of the earliest roll-ups that fit, from `at` on. `last` is -1 if none does. */
static struct error *find_rollup(struct database *database, const struct part_range *range,
                                 int64_t at, int64_t *first, int64_t *last)
{
    *last = -1;
    CLEANUP(rows_deinit) struct rows rows = {0};
    database_select(database, &rows,
                    "SELECT first_time, last_time, lacks_ids FROM rollups"
                    " WHERE series = ?1 AND first_time >= ?2 AND first_time < ?3 AND last_time < ?3"
                    " ORDER BY first_time, last_time DESC",
                    SQL_INT(range->series), SQL_INT(at), SQL_INT(range->to));
    while (*last < 0 && rows_next(&rows)) {
        int64_t start = rows_int(&rows, 0);
        int64_t end = rows_int(&rows, 1);
        if (start < at || end < start)
            return error_damaged("a roll-up's span is malformed");
        bool crosses_steps = range->step && (start - range->origin) / range->step !=
                                                (end - range->origin) / range->step;
        if (crosses_steps || (range->needs_ids && rows_int(&rows, 2)))
            continue;
        *first = start;
        *last = end;
    }
    return rows_check(&rows);
}

struct error *parts_select(struct database *database, struct part_range range, part_vector *parts)
{
    for (int64_t at = range.from;;) {
        int64_t first = 0;
        int64_t last = 0;
        TRY(find_rollup(database, &range, at, &first, &last));
        if (last < 0)
            return select_profiles(database, range.series, at, range.to, parts);
        TRY(select_profiles(database, range.series, at, first, parts));
        TRY(select_rollup(database, range.series, first, last, parts));
        at = last + 1;
    }
}

struct error *part_read(struct database *database, struct packer *packer, const struct part *part,
                        entry_vector *entries)
{
    CLEANUP(rows_deinit) struct rows rows = {0};
    const char *sql = part->is_rollup ? "SELECT data FROM rollups WHERE id = ?"
                                      : "SELECT data FROM vectors WHERE id = ?";
    database_select(database, &rows, sql, SQL_INT(part->id));
    if (!rows_next(&rows)) {
        TRY(rows_check(&rows));
        return error_damaged("a profile's vector is missing");
    }
    struct span plain;
    TRY(packer_unpack(packer, rows_bytes(&rows, 0), &plain));
    return entries_decode(plain, entries);
}

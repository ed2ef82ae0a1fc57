/*
 * The tables of a Firefox profile. The processed format has an array for each column. The Gecko
 * format has an array for each row, which may stop early, and a schema that says which cell is
 * which. Faults go to the JSON reader.
 */
#pragma once

#include "base/vector.h"
#include "formats/json_members.h"

/* Every cell that we need is a number. Null, or a cell that is not there, is NAN. */
typedef VECTOR(double) firefox_column;

struct firefox_source {
    struct json_reader json;
    bool is_gecko;
    /*
     * The version is newer than any that we know. A column that we have never heard of may then
     * change what the others mean, so it is a fault.
     */
    bool is_newer;
    bool is_own; /* we wrote it, so a frame's category is its kind */
};

#define FIREFOX_MAX_FIELDS 8

struct firefox_field {
    const char *name;
    firefox_column *column; /* empty at first, and left so if the table has no such column */
};

/* `table` is a position, or 0 for an empty table. If it is not 0, the first field must be there. */
void firefox_table_read(struct firefox_source *source, size_t table,
                        const struct firefox_field *fields, size_t count);

#define FIREFOX_TABLE_READ(source, table, ...)                                 \
    do {                                                                       \
        const struct firefox_field fields_[] = {__VA_ARGS__};                  \
        _Static_assert(ARRAY_SIZE(fields_) <= FIREFOX_MAX_FIELDS, "too many"); \
        firefox_table_read(source, table, fields_, ARRAY_SIZE(fields_));       \
    } while (0)

#define FIREFOX_NONE SIZE_MAX

/* A cell that is an index, a line or an address. Null, -1 and a missing row are FIREFOX_NONE. */
static inline size_t firefox_cell(const firefox_column *column, size_t row)
{
    if (row >= column->count || !(column->items[row] >= 0))
        return FIREFOX_NONE;
    return (size_t)MIN(column->items[row], 0x1p63);
}

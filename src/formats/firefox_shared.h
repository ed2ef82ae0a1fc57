/*
 * Writes the tables that all threads of a processed Firefox profile share. A stack's index there is
 * its id less one, and so is a frame's.
 */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

/* Stored by number, like the kinds of frame that follow. */
enum firefox_category {
    FIREFOX_GC,
    FIREFOX_WAIT,
    FIREFOX_LOCK,
    FIREFOX_PROGRAM, /* its regions and markers */
    FIREFOX_KIND,    /* plus an enum frame_kind */
};

/* `{0}` is an empty one. The empty string is always there, at index 0. */
typedef struct interner firefox_strings;

void firefox_write_categories(struct json_writer *json);
/* Writes the members `libs` and `shared`. No string may be added afterwards. */
void firefox_write_shared(const struct profile *profile, firefox_strings *strings,
                          struct json_writer *json);

/* Writes the member `key`: an array of what `write_cell` writes for each `row` below `count`. */
#define FIREFOX_COLUMN(json, key, count, write_cell) \
    do {                                             \
        json_begin_array(json_key(json, key));       \
        for (size_t row = 0; row < (count); row++) { \
            write_cell;                              \
        }                                            \
        json_end_array(json);                        \
    } while (0)

/* A column whose cells are all the same piece of JSON. */
void firefox_write_constant(struct json_writer *json, const char *key, size_t count,
                            const char *cell);
/* Writes `length`, and ends the table. */
void firefox_end_table(struct json_writer *json, size_t count);
/* Writes the index that goes with an id: null for 0. */
void firefox_add_index(struct json_writer *json, uint32_t id);

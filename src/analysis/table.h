/*
 * The text rendering that analyses share: right-aligned columns of numbers, then a name. The name
 * comes last, so that neither its length nor its script can upset the columns.
 */
#pragma once

#include "profile/waiting.h"

#define WAITS_IN_A_ROW 3

enum rendering {
    RENDER_JSON,
    RENDER_TEXT,
    RENDER_COLOURED_TEXT,
    RENDER_SHORT_TEXT, /* plain, with long names shortened; see short_name.h */
};

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_KERNEL,
    STYLE_MARKER,
    STYLE_GREW,
    STYLE_SHRANK,
};

struct table {
    struct strbuf *out;
    enum rendering rendering;
    struct measure measure;
    int64_t total;   /* what shares are of */
    int value_width; /* grows with table_fit */
};

/* Makes value columns wide enough for `value`. Call it for each, before adding any. */
void table_fit(struct table *table, int64_t value);

/* "cpu: 1.76 s in total", with no newline. */
void table_add_title(const struct table *table);
void table_add_value_heading(const struct table *table, const char *heading);
void table_add_value(const struct table *table, int64_t value);
void table_add_share_heading(const struct table *table, const char *heading);
void table_add_share(const struct table *table, int64_t value);
/* Any text of ours, in a column as wide as a share's. */
void table_add_ratio(const struct table *table, enum style style, const char *text);
/* The same in a value column. */
void table_add_value_text(const struct table *table, enum style style, const char *text);
void table_add_blank_value(const struct table *table);
void table_add_blank_share(const struct table *table);
/* `text` may be any bytes: control characters are escaped. */
void table_add_text(const struct table *table, enum style style, struct span text);
/* The same for a function's name. */
void table_add_name(const struct table *table, enum style style, struct span name);
PRINTF_LIKE(2, 3) void table_add_note(const struct table *table, const char *format, ...);
/* `before`, and then "(waiting: lock 1.20 s, disk 300 ms)"; or nothing, if it is NULL or empty. */
void table_add_waits(const struct table *table, const char *before, const struct wait_totals *waits,
                     size_t most);

enum style style_of_kind(enum frame_kind kind);

/* From 0 to 1, unless values are negative; NAN if the total is 0. */
double share_of(int64_t value, int64_t total);
/* "12.5%". What would round to none or to all, and is not, reads "<0.1%" or ">99.9%". */
struct short_text share_format(int64_t value, int64_t total);
/* Writes the member `key`, to six digits; null if the ratio is not finite. */
void ratio_add_json(const char *key, double ratio, struct json_writer *json);

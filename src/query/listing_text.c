#include "query/listing_text.h"

#include <math.h>

#include "base/clock.h"
#include "base/json_reader.h"
#include "base/text.h"
#include "profile/measure.h"

enum cell_kind {
    CELL_TEXT, /* a string, or an array of them */
    CELL_TIME,
    CELL_COUNT,
    CELL_DURATION,
    CELL_SECONDS, /* left blank if 0 */
    CELL_VALUE,   /* in the answer's unit */
};

/* No answer has it: it is a point's value over its duration. */
#define RATE_KEY "rate"

/* In the order of the table. The name is last, so that its script cannot upset the columns. */
static const struct column {
    const char *key;
    enum cell_kind kind;
} columns[] = {
    {"time", CELL_TIME},        {"last_seen", CELL_TIME}, {"values", CELL_COUNT},
    {"series", CELL_COUNT},     {"profiles", CELL_COUNT}, {"cpu", CELL_DURATION},
    {"total", CELL_VALUE},      {"value", CELL_VALUE},    {"self", CELL_VALUE},
    {"duration", CELL_SECONDS}, {RATE_KEY, CELL_VALUE},   {"unit", CELL_TEXT},
    {"types", CELL_TEXT},       {"name", CELL_TEXT},
};

#define COLUMN_COUNT ARRAY_SIZE(columns)
#define NAME_COLUMN (COLUMN_COUNT - 1)

struct row {
    const char *cells[COLUMN_COUNT]; /* printable, or NULL */
};

struct listing {
    struct json_reader json;
    struct measure measure;
    bool is_level;
    struct row headings;
    VECTOR(struct row) rows;
    struct arena arena;
};

static void listing_deinit(struct listing *listing)
{
    json_reader_deinit(&listing->json);
    vector_deinit(&listing->rows);
    arena_deinit(&listing->arena);
}

static void add_number(struct listing *listing, enum cell_kind kind, struct strbuf *text)
{
    size_t position = json_position(&listing->json);
    struct span spelling = json_read_number(&listing->json);
    if (spelling.length && memchr(spelling.data, '.', spelling.length)) {
        strbuf_add_span(text, spelling);
        return;
    }
    json_seek(&listing->json, position);
    int64_t number = json_read_int(&listing->json);
    if (kind == CELL_TIME)
        strbuf_add_text(text, format_time(MIN(MAX(number, 0), INT64_MAX / SECOND) * SECOND).text);
    else if (kind == CELL_DURATION)
        strbuf_add_text(text, format_duration(number).text);
    else if (kind == CELL_VALUE)
        strbuf_add_text(text, measure_format(&listing->measure, number).text);
    else
        strbuf_add_text(text, format_count(number).text);
}

static const char *read_cell(struct listing *listing, enum cell_kind kind)
{
    struct json_reader *json = &listing->json;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (kind == CELL_SECONDS) {
        int64_t duration = json_read_scaled(json, 9);
        strbuf_add_text(&text, duration ? format_duration(duration).text : "");
    } else if (kind != CELL_TEXT) {
        add_number(listing, kind, &text);
    } else if (json_peek(json) == JSON_TYPE_ARRAY) {
        for (json_enter_array(json); json_next_item(json);) {
            strbuf_add_text(&text, text.length ? "," : "");
            text_add_printable(&text, json_read_string(json));
        }
    } else {
        text_add_printable(&text, json_read_string(json));
    }
    return arena_copy(&listing->arena, strbuf_text(&text), text.length);
}

static void read_member(struct listing *listing, struct span key, struct row *row)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!span_is(key, columns[i].key))
            continue;
        row->cells[i] = read_cell(listing, columns[i].kind);
        if (*row->cells[i] && !listing->headings.cells[i])
            listing->headings.cells[i] = columns[i].key;
        return;
    }
    json_skip(&listing->json);
}

/* Of the point that comes next. It leaves the reader where it was. */
static void add_rate(struct listing *listing, struct row *row)
{
    struct json_reader *json = &listing->json;
    size_t start = json_position(json);
    double value = json_find_member(json, "value") ? json_read_double(json) : 0;
    json_seek(json, start);
    double duration = json_find_member(json, "duration") ? json_read_double(json) : 0;
    json_seek(json, start);
    if (listing->is_level || duration <= 0 || fabs(value / duration) > 0x1p62)
        return;
    struct short_text text = measure_format(&listing->measure, llround(value / duration));
    if (fabs(value / duration) < 100)
        snprintf(text.text, sizeof(text.text), "%.3g", value / duration);
    size_t column = 0;
    while (strcmp(columns[column].key, RATE_KEY) != 0)
        column++;
    row->cells[column] = arena_copy(&listing->arena, text.text, strlen(text.text));
    listing->headings.cells[column] = RATE_KEY;
}

static void read_points(struct listing *listing, struct row series)
{
    struct json_reader *json = &listing->json;
    for (json_enter_array(json); json_next_item(json);) {
        struct row row = series;
        add_rate(listing, &row);
        struct span key;
        for (json_enter_object(json); json_next_member(json, &key);)
            read_member(listing, key, &row);
        vector_push(&listing->rows, row);
    }
}

static const char *read_others(struct listing *listing)
{
    CLEANUP(freep) char *text = xasprintf("(%s more)", read_cell(listing, CELL_COUNT));
    return arena_copy(&listing->arena, text, strlen(text));
}

static void read_item(struct listing *listing)
{
    struct row row = {0};
    bool has_points = false;
    struct span key;
    for (json_enter_object(&listing->json); json_next_member(&listing->json, &key);) {
        has_points |= span_is(key, "points");
        if (span_is(key, "points"))
            read_points(listing, row);
        else if (span_is(key, "others"))
            row.cells[NAME_COLUMN] = read_others(listing);
        else
            read_member(listing, key, &row);
    }
    if (!has_points)
        vector_push(&listing->rows, row);
}

static void read_items(struct listing *listing, struct strbuf *out)
{
    for (json_enter_array(&listing->json); json_next_item(&listing->json);) {
        if (json_peek(&listing->json) == JSON_TYPE_STRING)
            strbuf_printf(out, "%s\n", read_cell(listing, CELL_TEXT));
        else
            read_item(listing);
    }
}

static void write_row(const struct row *row, const size_t *widths, struct strbuf *out)
{
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        const char *cell = row->cells[i] ? row->cells[i] : "";
        if (!widths[i])
            continue;
        if (i == NAME_COLUMN)
            strbuf_add_text(out, *cell ? cell : "(none)");
        else if (columns[i].kind == CELL_TEXT || columns[i].kind == CELL_TIME)
            strbuf_printf(out, "%-*s  ", (int)widths[i], cell);
        else
            strbuf_printf(out, "%*s  ", (int)widths[i], cell);
    }
    if (!widths[NAME_COLUMN] && span_ends_with(strbuf_span(out), "  "))
        strbuf_set_length(out, out->length - 2);
    strbuf_add_char(out, '\n');
}

static void write_table(const struct listing *listing, struct strbuf *out)
{
    size_t widths[COLUMN_COUNT] = {0};
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!listing->headings.cells[i])
            continue;
        widths[i] = strlen(listing->headings.cells[i]);
        vector_for_each(row, &listing->rows)
            widths[i] = MAX(widths[i], row->cells[i] ? strlen(row->cells[i]) : 0);
    }
    write_row(&listing->headings, widths, out);
    vector_for_each(row, &listing->rows)
        write_row(row, widths, out);
}

struct error *listing_render(struct span answer, struct strbuf *out)
{
    CLEANUP(listing_deinit) struct listing listing = {.json = {answer}};
    struct json_reader *json = &listing.json;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        if (span_is(key, "unit"))
            listing.measure.unit = span_of(read_cell(&listing, CELL_TEXT));
        else if (span_is(key, "is_level"))
            listing.is_level = json_read_bool(json);
        else if (span_is(key, "group_by"))
            listing.headings.cells[NAME_COLUMN] = read_cell(&listing, CELL_TEXT);
        else if (span_is(key, "function"))
            strbuf_printf(out, "%s\n", read_cell(&listing, CELL_TEXT));
        else if (json_peek(json) == JSON_TYPE_ARRAY)
            read_items(&listing, out);
        else
            json_skip(json);
    }
    TRY(error_wrap(json_finish(json), "the server did not answer as Smolder does"));
    if (listing.rows.count)
        write_table(&listing, out);
    return NULL;
}

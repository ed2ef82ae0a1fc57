#include "analysis/lines.h"

#include <inttypes.h>

#include "analysis/source_file.h"
#include "analysis/top.h"
#include "base/text.h"

#define TEXT_CONTEXT 2
#define MAX_CONTEXT 20
#define TAB_WIDTH 4
#define SHOWN_LINE_LIMIT 200
/* Functions of the same name may be in any number of files; this many are looked for. */
#define SOURCE_FILE_LIMIT 64
/* These two bound what a profile can make a server send: rows with source, and bytes in each. */
#define JSON_SOURCE_ROW_LIMIT 10000
#define JSON_SOURCE_LINE_LIMIT 1000

struct row {
    struct span file;
    uint32_t line;       /* 0 if unknown */
    uint32_t start_line; /* of the function */
    int64_t self;
    int64_t total;
    struct wait_totals waits;
    bool is_context; /* it has no samples */
};

typedef VECTOR(struct row) row_vector;

struct lines {
    const struct analysis_request *request;
    struct subject subject;
    struct measure measure;
    int64_t total;
    row_vector rows; /* by file, then line */
    size_t limit;
    size_t omitted;
    uint64_t context;
    bool has_lines;
};

/* The rows of one file. */
struct section {
    const struct row *first;
    const struct row *end;
    size_t number; /* from 1 */
    struct source_file source;
    row_vector shown; /* those rows, and their context */
};

static void lines_deinit(struct lines *lines)
{
    vector_deinit(&lines->rows);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = span_compare(a->file, b->file);
    return order ? order : COMPARE(a->line, b->line);
}

static int compare_totals(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = COMPARE(value_magnitude(b->total), value_magnitude(a->total));
    return order ? order : compare_rows(a, b);
}

static void collect_rows(const struct profile *profile, size_t column, struct lines *lines)
{
    CLEANUP(top_deinit) struct top top = {0};
    top_build(profile, column, TOP_BY_LINE, &top);
    lines->measure = top.measure;
    lines->total = top.total;
    vector_for_each(row, &top.rows) {
        const struct frame *frame = profile_frame(profile, row->frame);
        if (frame->name != lines->subject.name_id)
            continue;
        vector_push(&lines->rows, (struct row){profile_string(profile, frame->file), frame->line,
                                               frame->start_line, row->self, row->total});
        if (row->waits)
            vector_last(&lines->rows).waits = *row->waits;
        lines->has_lines |= frame->line != 0;
    }
    if (lines->limit && lines->rows.count > lines->limit) {
        vector_sort(&lines->rows, compare_totals);
        lines->omitted = lines->rows.count - lines->limit;
        lines->rows.count = lines->limit;
    }
    vector_sort(&lines->rows, compare_rows);
}

/* Adds the lines from `first` to `last` that the file has and that are not there yet. */
static void add_context(struct section *section, uint64_t first, uint64_t last)
{
    first = MAX(first, section->shown.count ? (uint64_t)vector_last(&section->shown).line + 1 : 1);
    last = MIN(last, section->source.line_starts.count);
    for (uint64_t line = first; line <= last; line++)
        vector_push(&section->shown,
                    (struct row){section->first->file, (uint32_t)line, .is_context = true});
}

static void choose_rows(struct section *section, uint64_t context)
{
    for (const struct row *row = section->first; row < section->end; row++) {
        uint64_t line = row->line;
        if (!line || !context) {
            vector_push(&section->shown, *row);
            continue;
        }
        uint64_t from = line - MIN(line, context);
        if (row->start_line && row->start_line <= line) {
            from = MAX(from, row->start_line);
            add_context(section, row->start_line, MIN(row->start_line, line - 1));
        }
        add_context(section, from, line - 1);
        vector_push(&section->shown, *row);
        uint64_t next = row + 1 < section->end ? row[1].line : UINT64_MAX;
        add_context(section, line + 1, MIN(line + context, next - 1));
    }
}

static bool reads_source(const struct analysis_request *request)
{
    return request->trusts_paths || request->source_paths.count;
}

static void find_source(const struct analysis_request *request, struct section *section)
{
    if (request->trusts_paths)
        source_file_find(section->first->file, &request->source_paths, &section->source);
    else
        source_file_find_confined(section->first->file, &request->source_paths, &section->source);
}

/* Whether the file that was found cannot be the one that was profiled. */
static bool is_stale(const struct section *section)
{
    return section->source.path.length && section->end[-1].line > section->source.line_starts.count;
}

/* Starts from a zeroed section, and leaves nothing to free once it has returned false. */
static bool next_section(const struct lines *lines, struct section *section)
{
    source_file_deinit(&section->source);
    vector_deinit(&section->shown);
    if (!lines->rows.count)
        return false;
    const struct row *end = lines->rows.items + lines->rows.count;
    section->first = section->end = section->end ? section->end : lines->rows.items;
    if (section->first == end)
        return false;
    while (section->end < end && span_equal(section->end->file, section->first->file))
        section->end++;
    if (++section->number <= SOURCE_FILE_LIMIT && reads_source(lines->request) &&
        section->end[-1].line)
        find_source(lines->request, section);
    choose_rows(section, lines->context);
    return true;
}

/* Returns whether it was cut. */
static bool add_json_source(struct span text, struct json_writer *json)
{
    struct span rest = text;
    for (struct span ahead = text; ahead.length; rest = ahead) {
        utf8_next(&ahead);
        if (text.length - ahead.length > JSON_SOURCE_LINE_LIMIT)
            break;
    }
    json_add_string(json_key(json, "source"), (struct span){text.data, text.length - rest.length});
    return rest.length;
}

/* `room` is how many more rows may have source. Returns whether any source was left out or cut. */
static bool add_json_rows(const struct lines *lines, const struct section *section, size_t *room,
                          struct json_writer *json)
{
    bool is_cut = section->number > SOURCE_FILE_LIMIT && reads_source(lines->request);
    vector_for_each(row, &section->shown) {
        struct span text;
        bool has_text = source_file_line(&section->source, row->line, &text);
        is_cut |= has_text && !*room;
        if (row->is_context && !*room)
            continue;
        json_begin_object(json);
        json_add_string(json_key(json, "file"), row->file);
        json_add_int(json_key(json, "line"), row->line);
        measure_add_json(&lines->measure, "self", row->self, json);
        measure_add_json(&lines->measure, "total", row->total, json);
        wait_totals_add_json(&row->waits, &lines->measure, json);
        if (has_text && *room) {
            is_cut |= add_json_source(text, json);
            --*room;
        }
        json_end_object(json);
    }
    return is_cut;
}

static void write_json(const struct lines *lines, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    subject_add_json(&lines->subject, &lines->measure, lines->total, &json);
    json_add_bool(json_key(&json, "has_lines"), lines->has_lines);
    if (lines->omitted)
        json_add_int(json_key(&json, "omitted"), (int64_t)lines->omitted);
    json_begin_array(json_key(&json, "lines"));
    CLEANUP(strbuf_deinit) struct strbuf members = {0};
    struct json_writer found = {&members};
    size_t room = JSON_SOURCE_ROW_LIMIT;
    bool any_stale = false;
    bool any_cut = false;
    for (struct section section = {0}; next_section(lines, &section);) {
        any_cut |= add_json_rows(lines, &section, &room, &json);
        any_stale |= is_stale(&section);
        if (section.source.path.length)
            json_add_string(json_key_span(&found, section.first->file),
                            strbuf_span(&section.source.path));
    }
    json_end_array(&json);
    if (members.length) {
        json_begin_object(json_key(&json, "read_from"));
        json_add_raw(&json, strbuf_span(&members));
        json_end_object(&json);
    }
    if (any_stale)
        json_add_bool(json_key(&json, "stale_source"), true);
    if (any_cut)
        json_add_bool(json_key(&json, "cut_source"), true);
    json_end_object(&json);
}

static void add_source(const struct section *section, uint64_t number, enum style style,
                       const struct table *table)
{
    struct span rest;
    if (!source_file_line(&section->source, number, &rest) || !rest.length)
        return;
    CLEANUP(strbuf_deinit) struct strbuf shown = {0};
    for (int column = 0; rest.length && column < SHOWN_LINE_LIMIT;) {
        uint32_t character = utf8_next(&rest);
        int width = character == '\t' ? TAB_WIDTH - column % TAB_WIDTH : 1;
        if (character == '\t')
            strbuf_printf(&shown, "%*s", width, "");
        else
            utf8_add(&shown, character);
        column += width;
    }
    strbuf_add_text(table->out, "  ");
    table_add_text(table, style, strbuf_span(&shown));
    if (rest.length)
        table_add_note(table, "...");
}

/* Where a file's listing has got to. */
struct listing {
    const struct section *section;
    const struct table *table;
    int number_width;
    uint64_t last; /* the last line that was shown, or 0 */
};

static void add_blanks(const struct table *table)
{
    table_add_blank_value(table);
    table_add_blank_share(table);
    table_add_blank_value(table);
    table_add_blank_share(table);
}

static void skip_to(struct listing *listing, uint64_t number)
{
    if (listing->last && number > listing->last + 1 && listing->section->source.line_starts.count) {
        add_blanks(listing->table);
        table_add_note(listing->table, "%*s", listing->number_width, "...");
        strbuf_add_char(listing->table->out, '\n');
    }
    listing->last = number;
}

static void add_context_row(struct listing *listing, uint64_t number)
{
    skip_to(listing, number);
    add_blanks(listing->table);
    table_add_note(listing->table, "%*" PRIu64, listing->number_width, number);
    add_source(listing->section, number, STYLE_FAINT, listing->table);
    strbuf_add_char(listing->table->out, '\n');
}

static void add_row(struct listing *listing, const struct row *row)
{
    const struct table *table = listing->table;
    skip_to(listing, row->line);
    table_add_value(table, row->self);
    table_add_share(table, row->self);
    table_add_value(table, row->total);
    table_add_share(table, row->total);
    if (row->line)
        strbuf_printf(table->out, "%*u", listing->number_width, row->line);
    else
        strbuf_printf(table->out, "%*s", listing->number_width, "?");
    add_source(listing->section, row->line, STYLE_PLAIN, table);
    table_add_waits(table, "  ", &row->waits, WAITS_IN_A_ROW);
    strbuf_add_char(table->out, '\n');
}

static void add_file_name(const struct lines *lines, const struct section *section,
                          const struct table *table)
{
    struct span name = section->first->file;
    const struct source_file *source = &section->source;
    uint32_t last_line = section->end[-1].line;
    table_add_text(table, STYLE_HEADING, name.length ? name : span_of("no known file"));
    if (source->path.length && !span_equal(strbuf_span(&source->path), name))
        table_add_note(table, " (read from %s)", strbuf_text(&source->path));
    if (is_stale(section))
        table_add_note(table, " (has no line %u, so it is not the file that was profiled)",
                       last_line);
    if (!source->path.length && name.length && last_line && reads_source(lines->request))
        table_add_note(table, section->number > SOURCE_FILE_LIMIT
                                  ? " (not read: there are too many files)"
                                  : " (no readable source found; try --source-path)");
    strbuf_add_char(table->out, '\n');
}

static void add_section(const struct section *section, const struct table *table)
{
    int digits = snprintf(NULL, 0, "%u", vector_last(&section->shown).line);
    struct listing listing = {section, table, MAX(digits, (int)strlen("line"))};
    table_add_value_heading(table, "self");
    table_add_share_heading(table, "self%");
    table_add_value_heading(table, "total");
    table_add_share_heading(table, "total%");
    strbuf_printf(table->out, "%*s", listing.number_width - (int)strlen("line"), "");
    table_add_text(table, STYLE_HEADING, span_of("line"));
    strbuf_add_char(table->out, '\n');
    vector_for_each(row, &section->shown) {
        if (row->is_context)
            add_context_row(&listing, row->line);
        else
            add_row(&listing, row);
    }
}

static void write_text(const struct lines *lines, enum rendering rendering, struct strbuf *out)
{
    struct table table = {out, rendering, lines->measure, lines->total};
    vector_for_each(row, &lines->rows) {
        table_fit(&table, row->self);
        table_fit(&table, row->total);
    }
    subject_add_text(&lines->subject, &table);
    if (!lines->has_lines) {
        if (lines->rows.count)
            strbuf_add_text(out, "The profile has no line numbers for this function: its format "
                                 "holds none, or the\nprogram had no debug information.\n");
        return;
    }
    for (struct section section = {0}; next_section(lines, &section);) {
        strbuf_add_char(out, '\n');
        add_file_name(lines, &section, &table);
        add_section(&section, &table);
    }
    if (lines->omitted) {
        table_add_note(&table, "the values of %s cheaper lines are not shown",
                       format_count((int64_t)lines->omitted).text);
        strbuf_add_char(out, '\n');
    }
}

static struct error *read_context(const struct analysis_request *request, uint64_t *context)
{
    int64_t parsed = request->rendering == RENDER_JSON ? 0 : TEXT_CONTEXT;
    if (request->context && *request->context)
        TRY(error_wrap(parse_integer(request->context, 0, MAX_CONTEXT, &parsed), "context"));
    *context = (uint64_t)parsed;
    return NULL;
}

static struct error *check(const struct analysis_request *request)
{
    TRY(read_context(request, &(uint64_t){0}));
    TRY(analysis_limit(request, 0, &(size_t){0}));
    return subject_check(request);
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    CLEANUP(lines_deinit) struct lines lines = {request};
    TRY(read_context(request, &lines.context));
    TRY(analysis_limit(request, 0, &lines.limit));
    TRY(subject_find(request, profile, column, &lines.subject));
    collect_rows(profile, column, &lines);
    if (request->rendering == RENDER_JSON)
        write_json(&lines, out);
    else
        write_text(&lines, request->rendering, out);
    return NULL;
}

const struct analysis lines_analysis = {
    .name = "lines",
    .parameters = (const struct parameter[]){LINES_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
};

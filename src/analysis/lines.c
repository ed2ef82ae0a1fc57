#include "analysis/lines.h"

#include <inttypes.h>

#include "analysis/source_file.h"
#include "analysis/top.h"
#include "base/text.h"

#define CONTEXT_LINES 2
#define TAB_WIDTH 4
#define SHOWN_LINE_LIMIT 200
/* Functions of the same name may be in any number of files; this many are looked for. */
#define SOURCE_FILE_LIMIT 64

struct row {
    struct span file;
    uint32_t line;       /* 0 if unknown */
    uint32_t start_line; /* of the function */
    int64_t self;
    int64_t total;
};

struct lines {
    const struct analysis_request *request;
    struct subject subject;
    struct measure measure;
    int64_t total;
    VECTOR(struct row) rows; /* by file, then line */
    bool has_lines;
};

/* The rows of one file. */
struct section {
    const struct row *first;
    const struct row *end;
    size_t number; /* from 1 */
    struct source_file source;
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
        lines->has_lines |= frame->line != 0;
    }
    vector_sort(&lines->rows, compare_rows);
}

/* Starts from a zeroed section, and leaves nothing to free once it has returned false. */
static bool next_section(const struct lines *lines, struct section *section)
{
    source_file_deinit(&section->source);
    if (!lines->rows.count)
        return false;
    const struct row *end = lines->rows.items + lines->rows.count;
    section->first = section->end = section->end ? section->end : lines->rows.items;
    if (section->first == end)
        return false;
    while (section->end < end && span_equal(section->end->file, section->first->file))
        section->end++;
    if (++section->number <= SOURCE_FILE_LIMIT && lines->request->reads_source &&
        section->end[-1].line)
        source_file_find(section->first->file, &lines->request->source_paths, &section->source);
    return true;
}

static void write_json(const struct lines *lines, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    subject_add_json(&lines->subject, &lines->measure, lines->total, &json);
    json_add_bool(json_key(&json, "has_lines"), lines->has_lines);
    json_begin_array(json_key(&json, "lines"));
    for (struct section section = {0}; next_section(lines, &section);) {
        for (const struct row *row = section.first; row < section.end; row++) {
            json_begin_object(&json);
            json_add_string(json_key(&json, "file"), row->file);
            json_add_int(json_key(&json, "line"), row->line);
            measure_add_json(&lines->measure, "self", row->self, &json);
            measure_add_json(&lines->measure, "total", row->total, &json);
            struct span text;
            if (source_file_line(&section.source, row->line, &text))
                json_add_string(json_key(&json, "source"), text);
            json_end_object(&json);
        }
    }
    json_end_array(&json);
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

/* Shows the lines from `first` to `last` that the file has and that were not shown yet. */
static void add_context(struct listing *listing, uint64_t first, uint64_t last)
{
    last = MIN(last, listing->section->source.line_starts.count);
    for (uint64_t number = MAX(first, listing->last + 1); number <= last; number++) {
        skip_to(listing, number);
        add_blanks(listing->table);
        table_add_note(listing->table, "%*" PRIu64, listing->number_width, number);
        add_source(listing->section, number, STYLE_FAINT, listing->table);
        strbuf_add_char(listing->table->out, '\n');
    }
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
    if (source->path.length && last_line > source->line_starts.count)
        table_add_note(table, " (has no line %u, so it is not the file that was profiled)",
                       last_line);
    if (!source->path.length && name.length && last_line && lines->request->reads_source)
        table_add_note(table, section->number > SOURCE_FILE_LIMIT
                                  ? " (not read: there are too many files)"
                                  : " (no readable source found; try --source-path)");
    strbuf_add_char(table->out, '\n');
}

static void add_section(const struct section *section, const struct table *table)
{
    uint64_t highest = (uint64_t)section->end[-1].line + CONTEXT_LINES;
    int digits = snprintf(NULL, 0, "%" PRIu64, highest);
    struct listing listing = {section, table, MAX(digits, (int)strlen("line"))};
    table_add_value_heading(table, "self");
    table_add_share_heading(table, "self%");
    table_add_value_heading(table, "total");
    table_add_share_heading(table, "total%");
    strbuf_printf(table->out, "%*s", listing.number_width - (int)strlen("line"), "");
    table_add_text(table, STYLE_HEADING, span_of("line"));
    strbuf_add_char(table->out, '\n');
    for (const struct row *row = section->first; row < section->end; row++) {
        uint64_t line = row->line;
        uint64_t from = line - MIN(line, CONTEXT_LINES);
        if (row->start_line && row->start_line <= line) {
            from = MAX(from, row->start_line);
            add_context(&listing, row->start_line, MIN(row->start_line, line - 1));
        }
        if (line)
            add_context(&listing, from, line - 1);
        add_row(&listing, row);
        uint64_t next = row + 1 < section->end ? row[1].line : UINT64_MAX;
        if (line)
            add_context(&listing, line + 1, MIN(line + CONTEXT_LINES, next - 1));
    }
}

static void write_text(const struct lines *lines, bool coloured, struct strbuf *out)
{
    struct table table = {out, coloured, lines->measure, lines->total};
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
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    CLEANUP(lines_deinit) struct lines lines = {request};
    TRY(subject_find(request, profile, column, &lines.subject));
    collect_rows(profile, column, &lines);
    if (request->rendering == RENDER_JSON)
        write_json(&lines, out);
    else
        write_text(&lines, request->rendering == RENDER_COLOURED_TEXT, out);
    return NULL;
}

const struct analysis lines_analysis = {
    .name = "lines",
    .parameters = (const struct parameter[]){LINES_PARAMETERS(PARAMETER){0}},
    .check = subject_check,
    .run = run,
};

#include "analysis/top.h"

#include <math.h>

#include "analysis/pattern.h"
#include "analysis/table.h"
#include "analysis/top_ratios.h"
#include "profile/recorded.h"

#define DEFAULT_LIMIT 30

static const char *const grouping_names[] = {
    [TOP_BY_FUNCTION] = "function",
    [TOP_BY_FILE] = "file",
    [TOP_BY_LINE] = "line",
    [TOP_BY_MODULE] = "module",
};

const char *top_grouping_name(enum top_grouping by)
{
    return grouping_names[by];
}

/* What the frames of one row have in common. */
struct row_key {
    uint32_t name; /* string; 0 if unknown */
    uint32_t line;
    uint32_t function;
};

static struct row_key key_of(const struct frame *frame, enum top_grouping by)
{
    if (by == TOP_BY_FUNCTION || frame->kind == FRAME_MARKER)
        return (struct row_key){frame->name};
    if (by == TOP_BY_LINE && frame->file)
        return (struct row_key){frame->file, frame->line, frame->name};
    if (by == TOP_BY_LINE)
        return (struct row_key){frame->name, frame->line};
    return (struct row_key){by == TOP_BY_FILE ? frame->file : frame->module};
}

static struct top_row make_row(struct top *top, struct row_key key)
{
    struct top_row row = {
        .name = key.name ? profile_string(top->profile, key.name) : span_of(MARKER_UNKNOWN),
        .function = profile_string(top->profile, key.function),
        .id = (uint32_t)top->rows.count,
    };
    if (key.line) {
        CLEANUP(strbuf_deinit) struct strbuf name = {0};
        strbuf_add_span(&name, row.name);
        strbuf_printf(&name, ":%u", key.line);
        row.name = (struct span){arena_copy(&top->names, name.data, name.length), name.length};
    }
    return row;
}

/* Makes the rows, and returns each frame's. */
static uint32_t *group_frames(struct top *top)
{
    const struct profile *profile = top->profile;
    uint32_t *row_of_frame = xcalloc(profile->frames.count + 1, sizeof(*row_of_frame));
    CLEANUP(interner_deinit) struct interner keys = {0};
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        struct row_key key = key_of(profile_frame(profile, id), top->by);
        if (span_is(profile_string(profile, key.name), MARKER_UNKNOWN))
            key.name = 0;
        row_of_frame[id] = interner_add(&keys, (struct span){(const char *)&key, sizeof(key)}) - 1;
        if (row_of_frame[id] < top->rows.count)
            continue;
        struct top_row row = make_row(top, key);
        vector_push(&top->rows, row);
    }
    return row_of_frame;
}

/* The tree of stacks, by stack id. */
struct node {
    int64_t total;
    uint32_t first_child;
    uint32_t next_sibling;
};

static void link_nodes(const struct profile *profile, struct node *nodes)
{
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        struct node *parent = &nodes[profile_stack(profile, id).parent];
        value_add(&parent->total, nodes[id].total);
        nodes[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
}

struct row_state {
    uint32_t entered; /* how often it is on the path that is being walked */
    uint64_t largest; /* the total behind its `frame` */
};

/* A row takes a subtree's total only where it is outermost, so recursion counts once. */
static void add_totals(struct top *top, const uint32_t *row_of_frame, const struct node *nodes)
{
    CLEANUP(freep) struct row_state *states = xcalloc(top->rows.count, sizeof(*states));
    for (uint32_t id = nodes[0].first_child; id;) {
        uint32_t frame = profile_stack(top->profile, id).frame;
        struct top_row *row = &top->rows.items[row_of_frame[frame]];
        struct row_state *state = &states[row_of_frame[frame]];
        if (!state->entered++)
            value_add(&row->total, nodes[id].total);
        if (!row->frame || value_magnitude(nodes[id].total) > state->largest) {
            row->frame = frame;
            state->largest = value_magnitude(nodes[id].total);
        }
        uint32_t next = nodes[id].first_child;
        while (!next && id) {
            struct stack stack = profile_stack(top->profile, id);
            states[row_of_frame[stack.frame]].entered--;
            next = nodes[id].next_sibling;
            id = stack.parent;
        }
        id = next;
    }
}

static int compare_rows(const void *left, const void *right)
{
    const struct top_row *a = left;
    const struct top_row *b = right;
    int order = COMPARE(value_magnitude(b->self), value_magnitude(a->self));
    order = order ? order : COMPARE(value_magnitude(b->total), value_magnitude(a->total));
    order = order ? order : span_compare(a->name, b->name);
    return order ? order : span_compare(a->function, b->function);
}

void top_sort(struct top *top)
{
    vector_sort(&top->rows, compare_rows);
    while (top->rows.count && !vector_last(&top->rows).self && !vector_last(&top->rows).total)
        top->rows.count--;
}

/* A wait is the self of the function that waited, and not of its reason. */
static void add_wait(struct top *top, struct top_row *row, enum wait_reason reason, int64_t value)
{
    if (!row->waits) {
        row->waits = arena_alloc(&top->names, sizeof(*row->waits));
        *row->waits = (struct wait_totals){0};
    }
    value_add(&row->waits->of[reason], value);
    value_add(&top->waits.of[reason], value);
}

void top_build(const struct profile *profile, size_t column, enum top_grouping by, struct top *top)
{
    *top = (struct top){profile, measure_of(profile, column), by, profile_total(profile, column)};
    CLEANUP(freep) uint32_t *row_of_frame = group_frames(top);
    CLEANUP(freep) struct node *nodes = xcalloc(profile->stacks.count + 1, sizeof(*nodes));
    CLEANUP(freep) struct waited *waits = waits_find(profile);
    for (size_t i = 0; i < profile->samples.count; i++) {
        uint32_t stack = profile->samples.items[i].stack;
        int64_t value = profile_values(profile, i)[column];
        value_add(&nodes[stack].total, value);
        if (!stack || !value)
            continue;
        uint32_t waiter = waits ? waits[stack].waiter : 0;
        struct top_row *row =
            &top->rows.items[row_of_frame[profile_stack(profile, waiter ? waiter : stack).frame]];
        value_add(&row->self, value);
        if (waiter)
            add_wait(top, row, waits[stack].reason, value);
    }
    top->no_stack = nodes[0].total;
    link_nodes(profile, nodes);
    add_totals(top, row_of_frame, nodes);
    top_sort(top);
}

void top_deinit(struct top *top)
{
    vector_deinit(&top->rows);
    arena_deinit(&top->names);
    free(MOVE(top->ratio_counts));
}

static size_t rows_shown(const struct top *top, size_t limit)
{
    return limit ? MIN(limit, top->rows.count) : top->rows.count;
}

/* Markers count what happened, which is no cost. */
static bool has_speedups(const struct top *top)
{
    return !span_is(top->measure.type, TYPE_MARKERS);
}

/* Amdahl's bound. Infinite if the row is all of the profile; NAN if it is no share of it. */
static double max_speedup(const struct top *top, const struct top_row *row)
{
    if (!has_speedups(top) || top->total <= 0 || row->total < 0 || row->total > top->total)
        return NAN;
    return row->total == top->total ? INFINITY
                                    : (double)top->total / (double)(top->total - row->total);
}

static void write_row_json(const struct top *top, const struct top_row *row,
                           struct json_writer *json)
{
    const struct profile *profile = top->profile;
    const struct frame *frame = profile_frame(profile, row->frame);
    json_begin_object(json);
    json_add_string(json_key(json, "name"), row->name);
    measure_add_json(&top->measure, "self", row->self, json);
    measure_add_json(&top->measure, "total", row->total, json);
    ratio_add_json("self_share", share_of(row->self, top->total), json);
    ratio_add_json("total_share", share_of(row->total, top->total), json);
    ratio_add_json("max_speedup", max_speedup(top, row), json);
    if (row->waits)
        wait_totals_add_json(row->waits, &top->measure, json);
    top_ratios_add_row_json(top, row, json);
    if (top->by == TOP_BY_LINE) {
        json_add_string(json_key(json, "function"), profile_string(profile, frame->name));
        json_add_int(json_key(json, "line"), frame->line);
    }
    if (top->by == TOP_BY_LINE || top->by == TOP_BY_FUNCTION) {
        json_add_string(json_key(json, "file"), profile_string(profile, frame->file));
        json_add_string(json_key(json, "module"), profile_string(profile, frame->module));
        json_add_text(json_key(json, "kind"), frame_kind_name(frame->kind));
    }
    json_end_object(json);
}

void top_add_json_members(const struct top *top, size_t limit, struct json_writer *json)
{
    size_t shown = rows_shown(top, limit);
    measure_add_json_header(&top->measure, top->total, json);
    json_add_text(json_key(json, "by"), grouping_names[top->by]);
    measure_add_json(&top->measure, "no_stack", top->no_stack, json);
    wait_totals_add_json(&top->waits, &top->measure, json);
    json_add_int(json_key(json, "omitted"), (int64_t)(top->rows.count - shown));
    top_ratios_add_json(top, json);
    json_begin_array(json_key(json, "functions"));
    for (size_t i = 0; i < shown; i++)
        write_row_json(top, &top->rows.items[i], json);
    json_end_array(json);
}

void top_write_json(const struct top *top, size_t limit, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    top_add_json_members(top, limit, &json);
    json_end_object(&json);
}

static struct short_text format_speedup(double speedup)
{
    if (isnan(speedup))
        return (struct short_text){"-"};
    if (isinf(speedup))
        return (struct short_text){"∞"};
    if (speedup >= 999.5)
        return (struct short_text){">999x"};
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%.*fx", (speedup < 10) + (speedup < 100), speedup);
    return out;
}

static void write_row_text(const struct top *top, const struct top_row *row,
                           const struct table *table)
{
    table_add_value(table, row->self);
    table_add_share(table, row->self);
    table_add_value(table, row->total);
    table_add_share(table, row->total);
    if (has_speedups(top))
        table_add_ratio(table, STYLE_PLAIN, format_speedup(max_speedup(top, row)).text);
    top_ratios_add_cells(top, row, table);
    const struct frame *frame = profile_frame(top->profile, row->frame);
    bool is_function = top->by == TOP_BY_FUNCTION;
    (is_function ? table_add_name : table_add_text)(table, style_of_kind(frame->kind), row->name);
    if (row->function.length) {
        strbuf_add_text(table->out, "  ");
        table_add_name(table, STYLE_FAINT, row->function);
    }
    table_add_waits(table, "  ", row->waits, WAITS_IN_A_ROW);
    strbuf_add_char(table->out, '\n');
}

static void write_omissions(const struct top *top, size_t shown, const struct table *table)
{
    int64_t rest = 0;
    for (size_t i = shown; i < top->rows.count; i++)
        value_add(&rest, top->rows.items[i].self);
    if (shown < top->rows.count) {
        table_add_note(table, "%s more, with a self of %s together, are not shown",
                       format_count((int64_t)(top->rows.count - shown)).text,
                       measure_format(&top->measure, rest).text);
        strbuf_add_char(table->out, '\n');
    }
    if (top->no_stack) {
        table_add_note(table, "%s of the total has no stack",
                       measure_format(&top->measure, top->no_stack).text);
        strbuf_add_char(table->out, '\n');
    }
}

static void write_legend(const struct top *top, size_t shown, const struct table *table)
{
    bool has_all = false;
    for (size_t i = 0; i < shown; i++)
        has_all |= isinf(max_speedup(top, &top->rows.items[i])) != 0;
    table_add_note(table, "if free: the best gain for the whole without that total%s",
                   has_all ? "; ∞ if nothing is left" : "");
    strbuf_add_char(table->out, '\n');
    top_ratios_add_legend(top, table);
}

void top_write_text(const struct top *top, size_t limit, enum rendering rendering,
                    struct strbuf *out)
{
    struct table table = {out, rendering, top->measure, top->total};
    size_t shown = rows_shown(top, limit);
    for (size_t i = 0; i < shown; i++) {
        table_fit(&table, top->rows.items[i].self);
        table_fit(&table, top->rows.items[i].total);
    }
    table_add_title(&table);
    table_add_waits(&table, " ", &top->waits, WAIT_REASON_COUNT);
    strbuf_add_char(out, '\n');
    if (shown) {
        table_add_value_heading(&table, "self");
        table_add_share_heading(&table, "self%");
        table_add_value_heading(&table, "total");
        table_add_share_heading(&table, "total%");
        if (has_speedups(top))
            table_add_share_heading(&table, "if free");
        top_ratios_add_headings(top, &table);
        table_add_text(&table, STYLE_HEADING, span_of(grouping_names[top->by]));
        strbuf_add_char(out, '\n');
    }
    for (size_t i = 0; i < shown; i++)
        write_row_text(top, &top->rows.items[i], &table);
    write_omissions(top, shown, &table);
    if (shown && has_speedups(top))
        write_legend(top, shown, &table);
}

struct error *top_read_settings(const struct analysis_request *request,
                                struct top_settings *settings)
{
    TRY(analysis_limit(request, DEFAULT_LIMIT, &settings->limit));
    const char *by = request->by && *request->by ? request->by : grouping_names[TOP_BY_FUNCTION];
    for (size_t i = 0; i < ARRAY_SIZE(grouping_names); i++) {
        if (strcmp(by, grouping_names[i]) == 0) {
            settings->by = (enum top_grouping)i;
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "by: \"%s\" is not function, file, line or module", by);
}

static int compare_totals(const void *left, const void *right)
{
    const struct top_row *a = left;
    const struct top_row *b = right;
    int order = COMPARE(value_magnitude(b->total), value_magnitude(a->total));
    return order ? order : compare_rows(a, b);
}

static int compare_names(const void *left, const void *right)
{
    const struct top_row *a = left;
    const struct top_row *b = right;
    int order = span_compare(a->name, b->name);
    return order ? order : compare_rows(a, b);
}

static struct error *keep_matching(const char *match, struct top *top)
{
    CLEANUP(pattern_destroyp) struct pattern *pattern = NULL;
    TRY(pattern_create(span_of(match), PATTERN_NAME, &pattern));
    size_t kept = 0;
    vector_for_each(row, &top->rows) {
        bool matches = false;
        TRY(pattern_match(pattern, row->name, &matches));
        if (matches)
            top->rows.items[kept++] = *row;
    }
    top->rows.count = kept;
    return NULL;
}

static struct error *arrange(const struct analysis_request *request, struct top *top)
{
    if (request->match && *request->match)
        TRY(error_wrap(keep_matching(request->match, top), "match"));
    const char *sort = request->sort && *request->sort ? request->sort : "self";
    top->is_by_total = strcmp(sort, "total") == 0;
    if (top->is_by_total)
        vector_sort(&top->rows, compare_totals);
    else if (strcmp(sort, "name") == 0)
        vector_sort(&top->rows, compare_names);
    else if (strcmp(sort, "self") != 0)
        return error_create(ERROR_USAGE, "sort: \"%s\" is not self, total or name", sort);
    return NULL;
}

static struct error *check(const struct analysis_request *request)
{
    TRY(arrange(request, &(struct top){0}));
    return top_read_settings(request, &(struct top_settings){0});
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    struct top_settings settings = {0};
    TRY(top_read_settings(request, &settings));
    CLEANUP(top_deinit) struct top top = {0};
    top_build(profile, column, settings.by, &top);
    TRY(arrange(request, &top));
    top_add_ratios(&top);
    if (request->rendering == RENDER_JSON)
        top_write_json(&top, settings.limit, out);
    else
        top_write_text(&top, settings.limit, request->rendering, out);
    if (request->rendering != RENDER_JSON && !top.rows.count && request->match && *request->match)
        strbuf_add_text(out, "no name matches; (?i) before an expression ignores case\n");
    return NULL;
}

const struct analysis top_analysis = {
    .name = "top",
    .parameters = (const struct parameter[]){TOP_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
};

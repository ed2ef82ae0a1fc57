#include "analysis/diff.h"

#include <math.h>

#include "analysis/changes.h"
#include "formats/format.h"
#include "profile/diff_tree.h"

#define DEFAULT_LIMIT 30
#define DEFAULT_NODES 4096

struct row {
    struct span name;
    uint32_t frame;
    struct pair self, total;
    struct wait_totals *waits; /* how those in its self changed; or NULL */
};

struct diff {
    const struct comparison *comparison;
    VECTOR(struct row) rows; /* of the functions that changed, by how much */
    size_t shown;
    size_t unchanged;
    struct wait_totals waits; /* of all the rows */
    struct arena arena;
};

static void diff_deinit(struct diff *diff)
{
    vector_deinit(&diff->rows);
    arena_deinit(&diff->arena);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = COMPARE(fabs(pair_growth(b->self)), fabs(pair_growth(a->self)));
    order = order ? order : COMPARE(fabs(pair_growth(b->total)), fabs(pair_growth(a->total)));
    return order ? order : span_compare(a->name, b->name);
}

static void add_waits(struct diff *diff, struct row *rows)
{
    const struct comparison *comparison = diff->comparison;
    for (uint32_t id = 1; comparison->waits && id <= comparison->profile.stacks.count; id++) {
        struct waited wait = comparison->waits[id];
        if (!wait.waiter)
            continue;
        struct row *row = &rows[profile_stack(&comparison->profile, wait.waiter).frame];
        if (!row->waits) {
            row->waits = arena_alloc(&diff->arena, sizeof(*row->waits));
            *row->waits = (struct wait_totals){0};
        }
        int64_t change = comparison_value(comparison, pair_growth(comparison->self[id]));
        value_add(&row->waits->of[wait.reason], change);
        value_add(&diff->waits.of[wait.reason], change);
    }
}

static void diff_build(const struct comparison *comparison, size_t limit, struct diff *diff)
{
    const struct profile *profile = &comparison->profile;
    diff->comparison = comparison;
    CLEANUP(freep) struct row *rows = xcalloc(profile->frames.count + 1, sizeof(*rows));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct row *row = &rows[profile_stack(profile, id).frame];
        pair_add(&row->self, comparison->own[id]);
        if (comparison->is_outermost[id])
            pair_add(&row->total, comparison->total[id]);
    }
    add_waits(diff, rows);
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        struct row row = rows[id];
        row.name = profile_string(profile, profile_frame(profile, id)->name);
        row.frame = id;
        if (comparison_value(comparison, pair_growth(row.self)) ||
            comparison_value(comparison, pair_growth(row.total)))
            vector_push(&diff->rows, row);
    }
    vector_sort(&diff->rows, compare_rows);
    diff->shown = limit ? MIN(limit, diff->rows.count) : diff->rows.count;
    diff->unchanged = profile->frames.count - diff->rows.count;
}

static void write_json(const struct diff *diff, struct strbuf *out)
{
    const struct comparison *comparison = diff->comparison;
    struct json_writer json = {out};
    json_begin_object(&json);
    comparison_add_json_header(comparison, &json);
    wait_totals_add_json(&diff->waits, &comparison->measure, &json);
    json_add_int(json_key(&json, "unchanged"), (int64_t)diff->unchanged);
    json_add_int(json_key(&json, "omitted"), (int64_t)(diff->rows.count - diff->shown));
    json_begin_array(json_key(&json, "functions"));
    for (size_t i = 0; i < diff->shown; i++) {
        const struct row *row = &diff->rows.items[i];
        const struct frame *frame = profile_frame(&comparison->profile, row->frame);
        json_begin_object(&json);
        json_add_string(json_key(&json, "name"), row->name);
        comparison_add_json(comparison, &comparison->noise, "self", row->self, &json);
        comparison_add_json(comparison, &comparison->noise, "total", row->total, &json);
        if (row->waits)
            wait_totals_add_json(row->waits, &comparison->measure, &json);
        json_add_string(json_key(&json, "module"),
                        profile_string(&comparison->profile, frame->module));
        json_add_text(json_key(&json, "kind"), frame_kind_name(frame->kind));
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    strbuf_add_char(out, '\n');
}

static void write_row_text(const struct row *row, struct change_table *changes)
{
    change_table_add(changes, row->self);
    strbuf_add_text(changes->table.out, "  ");
    change_table_add(changes, row->total);
    change_table_add_function(changes, row->frame);
    if (row->total.of[SIDE_BASE] <= 0)
        table_add_note(&changes->table, "  (new)");
    if (row->total.of[SIDE_NEW] <= 0)
        table_add_note(&changes->table, "  (gone)");
    change_table_add_waits(changes, "  ", row->waits, WAITS_IN_A_ROW);
    strbuf_add_char(changes->table.out, '\n');
}

static void write_text(const struct diff *diff, enum rendering rendering, struct strbuf *out)
{
    struct change_table changes =
        change_table_init(diff->comparison, &diff->comparison->noise, rendering, out);
    for (size_t i = 0; i < diff->shown; i++) {
        change_table_fit(&changes, diff->rows.items[i].self);
        change_table_fit(&changes, diff->rows.items[i].total);
    }
    change_table_add_title(&changes);
    size_t length = out->length;
    change_table_add_waits(&changes, "", &diff->waits, WAIT_REASON_COUNT);
    if (out->length > length)
        strbuf_add_char(out, '\n');
    if (diff->shown) {
        change_table_add_headings(&changes, "self");
        strbuf_add_text(out, "  ");
        change_table_add_headings(&changes, "total");
        table_add_text(&changes.table, STYLE_HEADING, span_of("function"));
    } else {
        strbuf_add_text(out, "no function changed");
    }
    strbuf_add_char(out, '\n');
    for (size_t i = 0; i < diff->shown; i++)
        write_row_text(&diff->rows.items[i], &changes);
    if (diff->shown < diff->rows.count) {
        table_add_note(&changes.table, "%s more that changed are not shown",
                       format_count((int64_t)(diff->rows.count - diff->shown)).text);
        strbuf_add_char(out, '\n');
    }
    change_table_add_notes(&changes);
}

static struct error *write_tree(const struct comparison *comparison,
                                const struct call_tree_options *options, struct strbuf *out)
{
    CLEANUP(diff_tree_deinit) struct diff_tree tree = {0};
    TRY(diff_tree_build(comparison, options, &tree));
    diff_tree_write_json(&tree, out);
    strbuf_add_char(out, '\n');
    return NULL;
}

struct settings {
    size_t limit;
    bool as_tree;
    const struct format *picture; /* or NULL */
};

static struct error *read_settings(const struct analysis_request *request,
                                   struct settings *settings)
{
    const char *format = request->format ? request->format : "";
    settings->as_tree = strcmp(format, "tree") == 0;
    TRY(analysis_limit(request, settings->as_tree ? DEFAULT_NODES : DEFAULT_LIMIT,
                       &settings->limit));
    if (!*format && (request->invert || (request->path && *request->path)))
        return error_create(ERROR_USAGE,
                            "path and invert are for a graph; give the format svg, html or tree");
    if (!*format || settings->as_tree)
        return NULL;
    settings->picture = format_find_picture(format, NULL);
    if (!settings->picture)
        return error_create(ERROR_USAGE, "format: \"%s\" is not svg, html or tree", format);
    return NULL;
}

static struct error *check(const struct analysis_request *request)
{
    return read_settings(request, &(struct settings){0});
}

static struct error *compare(const struct analysis_request *request,
                             const struct comparison *comparison, struct strbuf *out,
                             bool *failed UNUSED)
{
    struct settings settings = {0};
    TRY(read_settings(request, &settings));
    if (settings.picture) {
        struct write_options options = {
            .title = request->title, .path = request->path, .invert = request->invert};
        return settings.picture->write_comparison(comparison, &options, out);
    }
    if (settings.as_tree) {
        struct call_tree_options options = {
            .path = request->path, .limit = settings.limit, .invert = request->invert};
        return write_tree(comparison, &options, out);
    }
    CLEANUP(diff_deinit) struct diff diff = {0};
    diff_build(comparison, settings.limit, &diff);
    if (request->rendering == RENDER_JSON)
        write_json(&diff, out);
    else
        write_text(&diff, request->rendering, out);
    return NULL;
}

const struct analysis diff_analysis = {
    .name = "diff",
    .parameters = (const struct parameter[]){DIFF_PARAMETERS(PARAMETER){0}},
    .check = check,
    .compare = compare,
};

#include "cli/top_view.h"

#include "analysis/table.h"
#include "base/text.h"
#include "cli/sampling.h"

enum {
    HEADER_ROWS = 5,
    SHARE_COLUMNS = 9, /* with the gap after it */
    /* A screen that would leave less than this for names shows only the sorted pair of columns. */
    LEAST_NAME_COLUMNS = 16,
};

static const char *const column_names[] = {
    [RUNNING_CURRENT_SELF] = "self%",
    [RUNNING_CURRENT_TOTAL] = "total%",
    [RUNNING_SELF] = "self",
    [RUNNING_TOTAL] = "total",
};

void top_view_deinit(struct top_view *view)
{
    for (size_t by = 0; by < TOP_GROUPING_COUNT; by++)
        running_top_deinit(&view->sums[by]);
    profile_deinit(&view->latest);
}

/* Every grouping is kept, so that a key can change it without losing the past. */
static void add_latest(struct top_view *view)
{
    for (enum top_grouping by = 0; by < TOP_GROUPING_COUNT; by++) {
        CLEANUP(top_deinit) struct top top = {0};
        top_build(&view->latest, view->column, by, &top);
        running_top_add(&view->sums[by], &top);
    }
}

struct error *top_view_add(struct top_view *view, const struct analysis_request *request,
                           struct profile *profile)
{
    size_t cpu;
    TRY(profile_find_type(profile, "cpu", &cpu));
    TRY(profile_find_type(profile, request->type, &view->column));
    view->cpu_time = profile_total(profile, cpu);
    view->end = profile->start + profile->duration;
    view->interval = profile->duration;
    view->duration += profile->duration;

    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered;
    TRY(filter_apply(&request->filter, profile, &storage, &filtered));
    struct profile *kept = filtered == profile ? profile : &storage;
    profile_deinit(&view->latest);
    view->latest = *kept;
    *kept = (struct profile){0};
    profile_deinit(profile);
    add_latest(view);
    return NULL;
}

void top_view_reset(struct top_view *view)
{
    for (enum top_grouping by = 0; by < TOP_GROUPING_COUNT; by++) {
        running_top_deinit(&view->sums[by]);
        running_top_add(
            &view->sums[by],
            &(struct top){.by = by, .measure = measure_of(&view->latest, view->column)});
    }
    view->counts = (struct recorder_counts){0};
    view->duration = 0;
}

static double cpus_in_use(const struct top_view *view)
{
    return view->interval > 0 ? (double)view->cpu_time / (double)view->interval : 0;
}

void top_view_write_json(const struct top_view *view, struct strbuf *out)
{
    const struct running_top *running = &view->sums[view->by];
    CLEANUP(top_deinit) struct top sum = {0};
    CLEANUP(top_deinit) struct top current = {0};
    running_top_sum(running, &sum);
    top_build(&view->latest, view->column, view->by, &current);

    struct json_writer json = {out};
    json_begin_object(&json);
    top_add_json_members(&sum, view->limit, &json);
    measure_add_json(&sum.measure, "forgotten", running->forgotten, &json);
    json_add_text(json_key(&json, "time"), format_time(view->end).text);
    json_add_int(json_key(&json, "duration"), view->duration);
    json_add_int(json_key(&json, "samples"), (int64_t)view->counts.samples);
    json_add_int(json_key(&json, "lost"), (int64_t)view->counts.lost);
    json_add_int(json_key(&json, "truncated"), (int64_t)view->counts.truncated);
    json_add_int(json_key(&json, "unnamed"), (int64_t)view->counts.unnamed);
    json_add_int(json_key(&json, "native_only"), (int64_t)view->counts.native_only);
    json_begin_object(json_key(&json, "current"));
    top_add_json_members(&current, view->limit, &json);
    json_add_int(json_key(&json, "duration"), view->interval);
    ratio_add_json("cpus", cpus_in_use(view), &json);
    json_end_object(&json);
    json_end_object(&json);
    strbuf_add_char(out, '\n');
}

/* One rendering of the table as text. */
struct layout {
    const struct top_view *view;
    const struct running_top *running;
    struct table table;
    running_row_vector rows;
    size_t shown;
    bool has_current, has_sums;
    int name_columns; /* 0 if there is no limit */
};

static void layout_deinit(struct layout *layout)
{
    vector_deinit(&layout->rows);
}

static struct layout layout_init(const struct top_view *view, size_t most_rows, struct strbuf *out)
{
    const struct running_top *running = &view->sums[view->by];
    struct layout layout = {
        .view = view,
        .running = running,
        .table = {out, view->coloured ? RENDER_COLOURED_TEXT : RENDER_TEXT,
                  running_top_measure(running), running->current_total, 7},
        .rows = running_top_sorted(running, view->sort),
        .has_current = true,
        .has_sums = true,
    };
    layout.shown = MIN(layout.rows.count, MIN(most_rows, view->limit ? view->limit : SIZE_MAX));
    for (size_t i = 0; i < layout.shown; i++) {
        table_fit(&layout.table, layout.rows.items[i].values[RUNNING_SELF]);
        table_fit(&layout.table, layout.rows.items[i].values[RUNNING_TOTAL]);
    }
    return layout;
}

static void add_summary(const struct layout *layout)
{
    const struct top_view *view = layout->view;
    struct strbuf *out = layout->table.out;
    table_add_text(&layout->table, STYLE_HEADING, span_of(view->title));
    strbuf_printf(out, "\nCPU %.0f%% now; ", 100 * cpus_in_use(view));
    struct table whole = layout->table;
    whole.total = layout->running->total;
    table_add_title(&whole);
    strbuf_printf(out, " over %s", format_duration(view->duration).text);
    if (layout->running->forgotten)
        strbuf_printf(out, ", %s of it in forgotten rows",
                      measure_format(&whole.measure, layout->running->forgotten).text);
    strbuf_add_char(out, '\n');
    describe_counts(&view->counts, out);
    strbuf_add_char(out, '\n');
}

static struct short_text heading_of(const struct layout *layout, enum running_column column)
{
    struct short_text heading;
    snprintf(heading.text, sizeof(heading.text), "%s%s", column == layout->view->sort ? "▾" : "",
             column_names[column]);
    return heading;
}

static void add_headings(const struct layout *layout)
{
    const struct table *table = &layout->table;
    if (layout->has_current)
        table_add_note(table, "%*s  ", 2 * SHARE_COLUMNS - 2, "current");
    if (layout->has_sums)
        table_add_note(table, "%*s", 2 * table->value_width + 2, "cumulative");
    strbuf_add_char(table->out, '\n');
    if (layout->has_current) {
        table_add_share_heading(table, heading_of(layout, RUNNING_CURRENT_SELF).text);
        table_add_share_heading(table, heading_of(layout, RUNNING_CURRENT_TOTAL).text);
    }
    if (layout->has_sums) {
        table_add_value_heading(table, heading_of(layout, RUNNING_SELF).text);
        table_add_value_heading(table, heading_of(layout, RUNNING_TOTAL).text);
    }
    table_add_text(table, STYLE_HEADING, span_of(top_grouping_name(layout->view->by)));
    strbuf_add_char(table->out, '\n');
}

/* The end of a path says more than its start. */
static void add_path(const struct layout *layout, enum style style, struct span path, int columns)
{
    CLEANUP(strbuf_deinit) struct strbuf printable = {0};
    text_add_printable(&printable, path);
    struct span rest = strbuf_span(&printable);
    int excess = terminal_text_width(rest) - columns;
    if (excess > 0) {
        table_add_text(&layout->table, style, span_of("…"));
        while (excess >= 0 && rest.length) {
            const char *start = rest.data;
            utf8_next(&rest);
            excess -= terminal_text_width((struct span){start, (size_t)(rest.data - start)});
        }
    }
    table_add_text(&layout->table, style, rest);
}

static void add_name(const struct layout *layout, const struct running_row *row)
{
    const struct table *table = &layout->table;
    enum style style = style_of_kind(profile_frame(&layout->running->frames, row->frame)->kind);
    int columns = layout->name_columns;
    if (row->function.length)
        columns = MAX(columns / 2, columns - 2 - (int)MIN(row->function.length, INT16_MAX));
    if (columns > 0 && (layout->view->by == TOP_BY_LINE ? row->function.length > 0
                                                        : layout->view->by != TOP_BY_FUNCTION))
        add_path(layout, style, row->name, columns);
    else
        table_add_text(table, style, row->name);
    if (row->function.length) {
        strbuf_add_text(table->out, "  ");
        table_add_text(table, STYLE_FAINT, row->function);
    }
}

static void add_table(const struct layout *layout)
{
    const struct table *table = &layout->table;
    add_summary(layout);
    add_headings(layout);
    for (size_t i = 0; i < layout->shown; i++) {
        const struct running_row *row = &layout->rows.items[i];
        if (layout->has_current) {
            table_add_share(table, row->values[RUNNING_CURRENT_SELF]);
            table_add_share(table, row->values[RUNNING_CURRENT_TOTAL]);
        }
        if (layout->has_sums) {
            table_add_value(table, row->values[RUNNING_SELF]);
            table_add_value(table, row->values[RUNNING_TOTAL]);
        }
        add_name(layout, row);
        strbuf_add_char(table->out, '\n');
    }
}

static const char *explain_emptiness(const struct top_view *view)
{
    if (!view->duration)
        return "waiting for samples";
    return view->counts.samples ? "the filters have kept no sample"
                                : "nothing has used the CPU; \"smolder dump\" shows what waits";
}

void top_view_write_text(const struct top_view *view, struct strbuf *out)
{
    CLEANUP(layout_deinit) struct layout layout = layout_init(view, SIZE_MAX, out);
    add_table(&layout);
    if (!layout.rows.count)
        table_add_note(&layout.table, "%s", explain_emptiness(view));
    else if (layout.shown < layout.rows.count)
        table_add_note(&layout.table, "%s more are not shown",
                       format_count((int64_t)(layout.rows.count - layout.shown)).text);
    else
        return;
    strbuf_add_char(out, '\n');
}

static void fit_columns(struct layout *layout, int columns)
{
    int current = 2 * SHARE_COLUMNS;
    int sums = 2 * (layout->table.value_width + 2);
    if (columns - current - sums < LEAST_NAME_COLUMNS) {
        layout->has_sums = layout->view->sort >= RUNNING_SELF;
        layout->has_current = !layout->has_sums;
    }
    layout->name_columns =
        MAX(1, columns - layout->has_current * current - layout->has_sums * sums);
}

void top_view_write_screen(const struct top_view *view, struct screen_size size, struct span notice,
                           struct strbuf *out)
{
    size_t room = (size_t)MAX(size.rows - HEADER_ROWS - 1 - (notice.length > 0), 1);
    CLEANUP(layout_deinit) struct layout layout = layout_init(view, room, out);
    fit_columns(&layout, size.columns);
    add_table(&layout);
    if (!layout.rows.count)
        table_add_note(&layout.table, "%s", explain_emptiness(view));
    for (size_t i = layout.shown; i < room; i++)
        strbuf_add_char(out, '\n');
    if (notice.length) {
        table_add_text(&layout.table, STYLE_MARKER, notice);
        strbuf_add_char(out, '\n');
    }
    table_add_note(&layout.table, "q quit  r reset  s or 1-4 sort  g group  space freeze");
    if (layout.shown < layout.rows.count)
        table_add_note(&layout.table, "  (%s more rows)",
                       format_count((int64_t)(layout.rows.count - layout.shown)).text);
}

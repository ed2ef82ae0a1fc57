#include "analysis/info.h"

#include "analysis/summary.h"
#include "analysis/table.h"
#include "profile/noise.h"

#define DEFAULT_LIMIT 5
#define FIELD_WIDTH 11

static const struct {
    const char *key, *words;
} gap_names[GAP_COUNT] = {
    [GAP_TRUNCATED] = {"truncated", "truncated"},
    [GAP_LOST] = {"lost", "lost"},
    [GAP_UNNAMED] = {"unnamed", "unnamed"},
    [GAP_NO_STACK] = {"no_stack", "without a stack"},
};

/* How many values from `first` on have its key. */
static size_t count_values(const struct summary *summary, size_t first)
{
    const struct label_value *labels = summary->labels.items;
    size_t end = first;
    while (end < summary->labels.count && span_equal(labels[end].key, labels[first].key))
        end++;
    return end - first;
}

static struct measure period_measure(const struct profile *profile)
{
    return (struct measure){profile_string(profile, profile->period_type.name),
                            profile_string(profile, profile->period_type.unit)};
}

static void write_header_json(const struct profile *profile, struct json_writer *json)
{
    if (profile->format)
        json_add_text(json_key(json, "format"), profile->format);
    json_begin_array(json_key(json, "types"));
    for (size_t i = 0; i < profile->types.count; i++) {
        struct measure measure = measure_of(profile, i);
        json_begin_object(json);
        measure_add_json_header(&measure, profile_total(profile, i), json);
        json_end_object(json);
    }
    json_end_array(json);
    if (profile->start)
        json_add_text(json_key(json, "start"), format_time(profile->start).text);
    if (profile->duration)
        json_add_int(json_key(json, "duration"), profile->duration);
    if (profile->period) {
        json_begin_object(json_key(json, "period"));
        json_add_string(json_key(json, "type"), period_measure(profile).type);
        json_add_string(json_key(json, "unit"), period_measure(profile).unit);
        json_add_int(json_key(json, "value"), profile->period);
        json_end_object(json);
    }
}

static void write_labels_json(const struct summary *summary, size_t limit, struct json_writer *json)
{
    json_begin_array(json_key(json, "labels"));
    for (size_t first = 0, count; first < summary->labels.count; first += count) {
        const struct label_value *values = &summary->labels.items[first];
        count = count_values(summary, first);
        json_begin_object(json);
        json_add_string(json_key(json, "key"), values->key);
        json_add_int(json_key(json, "count"), (int64_t)count);
        json_begin_array(json_key(json, "values"));
        for (size_t i = 0; i < MIN(count, limit); i++) {
            json_begin_object(json);
            json_add_string(json_key(json, "value"), values[i].text);
            measure_add_json(&summary->modules.measure, "total", values[i].total, json);
            json_end_object(json);
        }
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_modules_json(const struct top *modules, size_t limit, struct json_writer *json)
{
    json_add_int(json_key(json, "module_count"), (int64_t)modules->rows.count);
    json_begin_array(json_key(json, "modules"));
    for (size_t i = 0; i < MIN(modules->rows.count, limit); i++) {
        const struct top_row *row = &modules->rows.items[i];
        uint32_t build_id = profile_frame(modules->profile, row->frame)->build_id;
        json_begin_object(json);
        json_add_string(json_key(json, "name"), row->name);
        json_add_string(json_key(json, "build_id"), profile_string(modules->profile, build_id));
        measure_add_json(&modules->measure, "self", row->self, json);
        measure_add_json(&modules->measure, "total", row->total, json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(const struct summary *summary, size_t limit, struct strbuf *out)
{
    const struct top *modules = &summary->modules;
    const struct profile *profile = modules->profile;
    struct json_writer json = {out};
    json_begin_object(&json);
    measure_add_json_header(&modules->measure, modules->total, &json);
    write_header_json(profile, &json);
    json_add_int(json_key(&json, "samples"), summary->samples);
    json_add_int(json_key(&json, "stacks"), (int64_t)summary->stacks);
    json_add_int(json_key(&json, "functions"), (int64_t)summary->functions);
    json_add_int(json_key(&json, "max_depth"), summary->max_depth);
    ratio_add_json("mean_depth", summary->mean_depth, &json);
    for (size_t gap = 0; gap < GAP_COUNT; gap++) {
        json_begin_object(json_key(&json, gap_names[gap].key));
        measure_add_json(&modules->measure, "value", summary->gaps[gap], &json);
        ratio_add_json("share", share_of(summary->gaps[gap], modules->total), &json);
        json_end_object(&json);
    }
    pauses_add_json(&summary->pauses, &modules->measure, &json);
    write_labels_json(summary, limit, &json);
    write_modules_json(modules, limit, &json);
    json_begin_array(json_key(&json, "comments"));
    vector_for_each(comment, &profile->comments)
        json_add_string(&json, profile_string(profile, *comment));
    json_end_array(&json);
    json_end_object(&json);
}

/* A line of a name and what follows it, which may be any bytes. */
PRINTF_LIKE(3, 4)
static void add_field(const struct table *table, const char *name, const char *format, ...)
{
    if (*name)
        table_add_text(table, STYLE_HEADING, span_of(name));
    strbuf_printf(table->out, "%*s", FIELD_WIDTH - (int)strlen(name), "");
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    table_add_text(table, STYLE_PLAIN, strbuf_span(&text));
    strbuf_add_char(table->out, '\n');
}

static void write_header_text(const struct profile *profile, size_t column,
                              const struct table *table)
{
    if (profile->format)
        add_field(table, "format", "%s", profile->format);
    for (size_t i = 0; i < profile->types.count; i++) {
        struct measure measure = measure_of(profile, i);
        add_field(table, i ? "" : "types", "%s (%.*s): %s%s", measure.type.data,
                  (int)measure.unit.length, measure.unit.data,
                  measure_format(&measure, profile_total(profile, i)).text,
                  i == column && profile->types.count > 1 ? ", used below" : "");
    }
    if (profile->start)
        add_field(table, "start", "%s", format_time(profile->start).text);
    if (profile->duration)
        add_field(table, "duration", "%s", format_duration(profile->duration).text);
    struct measure period = period_measure(profile);
    if (profile->period)
        add_field(table, "period", "%s%s%s", measure_format(&period, profile->period).text,
                  period.type.length ? " of " : "", period.type.data);
}

static void write_counts_text(const struct summary *summary, const struct table *table)
{
    add_field(table, "samples", "%s%s", format_count(summary->samples).text,
              ticks_count_other_type(summary->modules.profile, table->measure.type) ? " on a CPU"
                                                                                    : "");
    add_field(table, "stacks", "%s", format_count((int64_t)summary->stacks).text);
    add_field(table, "depth", "%.1f on average, %s at most", summary->mean_depth,
              format_count(summary->max_depth).text);
    add_field(table, "functions", "%s", format_count((int64_t)summary->functions).text);
    CLEANUP(strbuf_deinit) struct strbuf gaps = {0};
    for (size_t gap = 0; gap < GAP_COUNT; gap++) {
        if (summary->gaps[gap])
            strbuf_printf(&gaps, "%s%s %s", gaps.length ? ", " : "",
                          share_format(summary->gaps[gap], table->total).text,
                          gap_names[gap].words);
    }
    add_field(table, "gaps", "%s",
              gaps.length ? strbuf_text(&gaps) : "nothing is marked truncated, lost or unnamed");
}

static void add_headings(const struct table *table, const char *value, const char *share)
{
    strbuf_add_char(table->out, '\n');
    table_add_value_heading(table, value);
    table_add_share_heading(table, share);
}

static void add_row(const struct table *table, int64_t value, struct span name)
{
    table_add_value(table, value);
    table_add_share(table, value);
    table_add_text(table, STYLE_PLAIN, name);
    strbuf_add_char(table->out, '\n');
}

static void add_omission(const struct table *table, size_t count, size_t limit)
{
    if (count <= limit)
        return;
    table_add_blank_value(table);
    table_add_blank_share(table);
    table_add_note(table, "and %s more", format_count((int64_t)(count - limit)).text);
    strbuf_add_char(table->out, '\n');
}

static void write_pauses_text(const struct pauses *pauses, struct table *table)
{
    enum wait_reason order[WAIT_REASON_COUNT];
    size_t count = wait_totals_rank(&pauses->waits, order);
    if (!count && !pauses->collecting)
        return;
    table_fit(table, pauses->idle);
    table_fit(table, pauses->collecting);
    for (size_t i = 0; i < count; i++)
        table_fit(table, pauses->waits.of[order[i]]);
    add_headings(table, "total", "total%");
    table_add_text(table, STYLE_HEADING, span_of(count ? "waiting for" : "runtime"));
    strbuf_add_char(table->out, '\n');
    for (size_t i = 0; i < count; i++)
        add_row(table, pauses->waits.of[order[i]], wait_reason_name(order[i]));
    if (pauses->idle)
        add_row(table, pauses->idle, span_of("(of those, threads that had no work)"));
    if (pauses->collecting)
        add_row(table, pauses->collecting, span_of("garbage collection"));
}

static void write_lists_text(const struct summary *summary, size_t limit, struct table *table)
{
    const struct top *modules = &summary->modules;
    vector_for_each(label, &summary->labels)
        table_fit(table, label->total);
    vector_for_each(row, &modules->rows)
        table_fit(table, row->self);
    write_pauses_text(&summary->pauses, table);
    for (size_t first = 0, count; first < summary->labels.count; first += count) {
        const struct label_value *values = &summary->labels.items[first];
        count = count_values(summary, first);
        add_headings(table, "total", "total%");
        table_add_text(table, STYLE_HEADING, span_of("label "));
        table_add_text(table, STYLE_HEADING, values->key);
        strbuf_add_char(table->out, '\n');
        for (size_t i = 0; i < MIN(count, limit); i++)
            add_row(table, values[i].total, values[i].text);
        add_omission(table, count, limit);
    }
    if (!modules->rows.count)
        return;
    add_headings(table, "self", "self%");
    table_add_text(table, STYLE_HEADING, span_of("module"));
    strbuf_add_char(table->out, '\n');
    for (size_t i = 0; i < MIN(modules->rows.count, limit); i++)
        add_row(table, modules->rows.items[i].self, modules->rows.items[i].name);
    add_omission(table, modules->rows.count, limit);
}

static void write_text(const struct summary *summary, size_t column, size_t limit,
                       enum rendering rendering, struct strbuf *out)
{
    const struct profile *profile = summary->modules.profile;
    struct table table = {out, rendering, summary->modules.measure, summary->modules.total};
    write_header_text(profile, column, &table);
    write_counts_text(summary, &table);
    for (size_t i = 0; i < profile->comments.count; i++)
        add_field(&table, i ? "" : "comments", "%s",
                  profile_text(profile, profile->comments.items[i]));
    write_lists_text(summary, limit, &table);
}

static struct error *check(const struct analysis_request *request)
{
    return analysis_limit(request, 0, &(size_t){0});
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    size_t limit;
    TRY(analysis_limit(request, DEFAULT_LIMIT, &limit));
    limit = limit ? limit : SIZE_MAX;
    CLEANUP(summary_deinit) struct summary summary = {0};
    summary_build(profile, column, &summary);
    if (request->rendering == RENDER_JSON)
        write_json(&summary, limit, out);
    else
        write_text(&summary, column, limit, request->rendering, out);
    return NULL;
}

const struct analysis info_analysis = {
    .name = "info",
    .parameters = (const struct parameter[]){INFO_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
};

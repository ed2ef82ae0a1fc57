#include "analysis/spans.h"

#include "analysis/span_choice.h"
#include "profile/waiting.h"

#define DEFAULT_LIMIT 20

enum grouping {
    BY_SPAN,
    BY_TRACE,
    BY_NAME,
    GROUPING_COUNT,
};

static const char *const grouping_names[GROUPING_COUNT] = {"span", "trace", "name"};

/* Strings, each 0 if the sample lacks it. */
struct context {
    uint32_t span, trace, name;
};

struct row {
    /* Where its samples differ in one, that of the span with the largest total. */
    struct span span, trace, name;
    int64_t total;
    int64_t waiting; /* the part of the total that is off the CPU */
    int64_t spans;
};

struct spans {
    enum grouping by;
    struct measure measure;
    int64_t total;
    int64_t outside; /* the part of the total that is in no row */
    bool has_waits;
    VECTOR(struct row) rows; /* the largest first */
    size_t shown;
};

static void spans_deinit(struct spans *spans)
{
    vector_deinit(&spans->rows);
}

static struct context context_of(const struct profile *profile, uint32_t label_set)
{
    struct context context = {0};
    struct label_list labels = profile_labels(profile, label_set);
    for (size_t i = 0; i < labels.count; i++) {
        struct span key = profile_string(profile, labels.items[i].key);
        uint32_t text = labels.items[i].text;
        if (span_is(key, SAMPLE_SPAN_ID) || (span_is(key, SAMPLE_PROFILE_ID) && !context.span))
            context.span = text;
        else if (span_is(key, SAMPLE_TRACE_ID))
            context.trace = text;
        else if (span_is(key, SAMPLE_SPAN_NAME))
            context.name = text;
    }
    return context;
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = COMPARE(value_magnitude(b->total), value_magnitude(a->total));
    order = order ? order : span_compare(a->span, b->span);
    order = order ? order : span_compare(a->trace, b->trace);
    return order ? order : span_compare(a->name, b->name);
}

/* Makes a row for each context, but for the parts of it that the grouping has no use for. */
static void sum_contexts(const struct profile *profile, size_t column, struct spans *spans)
{
    CLEANUP(freep) struct waited *waits = waits_find(profile);
    CLEANUP(interner_deinit) struct interner contexts = {0};
    for (size_t i = 0; i < profile->samples.count; i++) {
        struct sample sample = profile->samples.items[i];
        int64_t value = profile_values(profile, i)[column];
        if (!value)
            continue;
        struct context context = context_of(profile, sample.labels);
        if (spans->by == BY_NAME)
            context.span = context.trace = 0;
        size_t index =
            interner_add(&contexts, (struct span){(char *)&context, sizeof(context)}) - 1;
        if (index >= spans->rows.count)
            vector_push(&spans->rows, (struct row){profile_string(profile, context.span),
                                                   profile_string(profile, context.trace),
                                                   profile_string(profile, context.name)});
        struct row *row = &spans->rows.items[index];
        value_add(&row->total, value);
        if (waits && waits[sample.stack].waiter)
            value_add(&row->waiting, value);
    }
}

static struct span key_of(const struct row *row, enum grouping by)
{
    return by == BY_SPAN ? row->span : by == BY_TRACE ? row->trace : row->name;
}

static void spans_build(const struct profile *profile, size_t column, struct spans *spans)
{
    spans->measure = measure_of(profile, column);
    spans->total = profile_total(profile, column);
    sum_contexts(profile, column, spans);
    vector_sort(&spans->rows, compare_rows);
    CLEANUP(interner_deinit) struct interner keys = {0};
    CLEANUP(map_deinit) struct map counted = {0}; /* by a row's number and a span's string */
    size_t kept = 0;
    vector_for_each(next, &spans->rows) {
        struct row part = *next;
        uint32_t number = interner_add(&keys, key_of(&part, spans->by));
        if (!number) {
            value_add(&spans->outside, part.total);
            continue;
        }
        if (number > kept)
            spans->rows.items[kept++] = (struct row){part.span, part.trace, part.name};
        struct row *row = &spans->rows.items[number - 1];
        row->name = row->name.length ? row->name : part.name;
        row->trace = row->trace.length ? row->trace : part.trace;
        value_add(&row->total, part.total);
        value_add(&row->waiting, part.waiting);
        spans->has_waits |= part.waiting != 0;
        uint32_t span = 0;
        if (part.span.length && interner_find(&profile->strings, part.span, &span))
            row->spans += !map_put(&counted, (uint64_t)number << 32 | span)->value++;
    }
    spans->rows.count = kept;
    vector_sort(&spans->rows, compare_rows);
}

static void write_json(const struct spans *spans, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    measure_add_json_header(&spans->measure, spans->total, &json);
    json_add_text(json_key(&json, "by"), grouping_names[spans->by]);
    measure_add_json(&spans->measure, "outside", spans->outside, &json);
    json_add_int(json_key(&json, "omitted"), (int64_t)(spans->rows.count - spans->shown));
    json_begin_array(json_key(&json, "spans"));
    for (size_t i = 0; i < spans->shown; i++) {
        const struct row *row = &spans->rows.items[i];
        json_begin_object(&json);
        if (spans->by == BY_SPAN)
            json_add_string(json_key(&json, "span_id"), row->span);
        if (spans->by != BY_NAME)
            json_add_string(json_key(&json, "trace_id"), row->trace);
        json_add_string(json_key(&json, "name"), row->name);
        measure_add_json(&spans->measure, "total", row->total, &json);
        ratio_add_json("share", share_of(row->total, spans->total), &json);
        if (spans->has_waits)
            measure_add_json(&spans->measure, "waiting", row->waiting, &json);
        if (spans->by == BY_TRACE)
            json_add_int(json_key(&json, "span_count"), row->spans);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static void add_id(const struct table *table, enum style style, struct span id, size_t width)
{
    table_add_name(table, style, id);
    strbuf_printf(table->out, "%*s", (int)(width - MIN(id.length, width)) + 2, "");
}

/* The columns from the ids on. */
static void add_context(const struct spans *spans, const struct table *table, enum style style,
                        const struct row *row, bool has_traces)
{
    if (spans->by == BY_SPAN)
        add_id(table, style, row->span, SPAN_ID_DIGITS);
    if (has_traces)
        add_id(table, style, row->trace, TRACE_ID_DIGITS);
    table_add_name(table, style, row->name.length ? row->name : span_of("-"));
    strbuf_add_char(table->out, '\n');
}

static void write_rows_text(const struct spans *spans, struct table *table)
{
    bool has_traces = false;
    for (size_t i = 0; i < spans->shown; i++) {
        table_fit(table, spans->rows.items[i].total);
        has_traces |= spans->rows.items[i].trace.length > 0;
    }
    table_add_value_heading(table, "total");
    table_add_share_heading(table, "total%");
    if (spans->has_waits)
        table_add_share_heading(table, "waiting");
    if (spans->by == BY_TRACE)
        table_add_share_heading(table, "spans");
    struct row headings = {span_of("span"), span_of("trace"),
                           span_of(spans->by == BY_TRACE ? "costliest span" : "name")};
    add_context(spans, table, STYLE_HEADING, &headings, has_traces);
    for (size_t i = 0; i < spans->shown; i++) {
        const struct row *row = &spans->rows.items[i];
        table_add_value(table, row->total);
        table_add_share(table, row->total);
        if (spans->has_waits)
            table_add_ratio(table, STYLE_PLAIN, share_format(row->waiting, row->total).text);
        if (spans->by == BY_TRACE)
            table_add_ratio(table, STYLE_PLAIN, format_count(row->spans).text);
        add_context(spans, table, STYLE_PLAIN, row, has_traces);
    }
}

static void write_text(const struct spans *spans, enum rendering rendering, struct strbuf *out)
{
    static const char *const labels[GROUPING_COUNT] = {SAMPLE_SPAN_ID, SAMPLE_TRACE_ID,
                                                       SAMPLE_SPAN_NAME};
    struct table table = {out, rendering, spans->measure, spans->total};
    table_add_title(&table);
    strbuf_add_char(out, '\n');
    if (!spans->rows.count) {
        bool is_own = span_is(spans->measure.type, TYPE_REGIONS) ||
                      span_is(spans->measure.type, TYPE_MARKERS);
        strbuf_printf(out, "no sample has the label %s; %s\n", labels[spans->by],
                      is_own ? "regions and markers have no spans, so try the type cpu or wall"
                             : "a program has to publish its trace context");
        return;
    }
    write_rows_text(spans, &table);
    int64_t rest = 0;
    for (size_t i = spans->shown; i < spans->rows.count; i++)
        value_add(&rest, spans->rows.items[i].total);
    if (spans->shown < spans->rows.count) {
        table_add_note(&table, "%s more, with %s together, are not shown",
                       format_count((int64_t)(spans->rows.count - spans->shown)).text,
                       measure_format(&spans->measure, rest).text);
        strbuf_add_char(out, '\n');
    }
    if (spans->outside) {
        table_add_note(&table, "%s (%s) has no %s",
                       measure_format(&spans->measure, spans->outside).text,
                       share_format(spans->outside, spans->total).text, labels[spans->by]);
        strbuf_add_char(out, '\n');
    }
}

static struct error *read_settings(const struct analysis_request *request, enum grouping *by,
                                   size_t *limit)
{
    TRY(analysis_limit(request, DEFAULT_LIMIT, limit));
    const char *name = request->by && *request->by ? request->by : grouping_names[BY_SPAN];
    for (*by = 0; *by < GROUPING_COUNT; ++*by) {
        if (strcmp(name, grouping_names[*by]) == 0)
            return NULL;
    }
    return error_create(ERROR_USAGE, "by: \"%s\" is not span, trace or name", name);
}

static struct error *check(const struct analysis_request *request)
{
    return read_settings(request, &(enum grouping){0}, &(size_t){0});
}

static bool reads_ids(const struct analysis_request *request)
{
    return !request->by || strcmp(request->by, grouping_names[BY_NAME]) != 0;
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    CLEANUP(spans_deinit) struct spans spans = {0};
    size_t limit;
    TRY(read_settings(request, &spans.by, &limit));
    spans_build(profile, column, &spans);
    spans.shown = limit ? MIN(limit, spans.rows.count) : spans.rows.count;
    if (request->rendering == RENDER_JSON)
        write_json(&spans, out);
    else
        write_text(&spans, request->rendering, out);
    return NULL;
}

const struct analysis spans_analysis = {
    .name = "spans",
    .parameters = (const struct parameter[]){SPANS_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
    .reads_ids = reads_ids,
};

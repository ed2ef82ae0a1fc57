#include "query/overview.h"

#include "store/columns.h"

#define NANOSECONDS "nanoseconds"
#define DAY (86400 * SECOND)

static int64_t divide_up(int64_t amount, int64_t part)
{
    return amount / part + (amount % part != 0);
}

/* Each is a multiple of the usual interval between uploads, or a steady load would zigzag. */
static int64_t choose_step(int64_t range)
{
    static const int64_t seconds[] = {10,  20,  30,   60,   120,  180,   300,   360,
                                      600, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; i < ARRAY_SIZE(seconds); i++) {
        if (range <= OVERVIEW_STEPS * seconds[i] * SECOND)
            return seconds[i] * SECOND;
    }
    return divide_up(range, OVERVIEW_STEPS * DAY) * DAY;
}

static void choose_grid(const struct store_query *query, struct overview *overview)
{
    int64_t to = MIN(MAX(query->to, 0), INT64_MAX / SECOND * SECOND);
    int64_t from = MIN(MAX(query->from, 0), to);
    overview->step = choose_step(to - from);
    overview->from = from - from % overview->step;
    overview->to = divide_up(to, SECOND) * SECOND;
}

/* Of series that cannot be added, a time wins, and then the one that was seen last. */
static bool has_better_unit(const struct series *a, const struct series *b)
{
    int order = COMPARE(unit_in_common(a->unit, NANOSECONDS) != NULL,
                        unit_in_common(b->unit, NANOSECONDS) != NULL);
    order = order ? order : COMPARE(a->last_seen, b->last_seen);
    return (order ? order : strcmp(b->unit, a->unit)) > 0;
}

static void choose_unit(struct overview_service *service)
{
    const struct series *best = NULL;
    vector_for_each(series, &service->series) {
        if (strcmp(series->type, service->type) == 0 && (!best || has_better_unit(series, best))) {
            best = series;
            service->unit = series->unit;
        }
    }
    /* Times with fractions are stored in their own unit, in which they would not rank. */
    if (unit_in_common(service->unit, NANOSECONDS))
        service->unit = NANOSECONDS;
    vector_for_each(series, &service->series) {
        if (series_is_in(series, service->type, service->unit))
            service->unit = unit_in_common(service->unit, series->unit);
        else
            service->unlike_series += strcmp(series->type, service->type) == 0;
    }
}

/* A file is shown by its own default type, if the run has any of that. */
static const char *choose_type(struct series_run run, const struct store_outline *outline)
{
    const char *service = series_label(run.items, LABEL_SERVICE);
    vector_for_each(usual, &outline->default_types) {
        if (strcmp(usual->service, service) != 0)
            continue;
        vector_for_each(series, &run) {
            if (strcmp(series->type, usual->type) == 0)
                return series->type;
        }
    }
    return series_run_main_type(run, 0);
}

static struct overview_service weigh_service(struct series_run run,
                                             const struct store_outline *outline)
{
    struct overview_service service = {
        .name = series_label(run.items, LABEL_SERVICE),
        .type = choose_type(run, outline),
        .last_seen = series_run_last_seen(run),
        .series = run,
    };
    choose_unit(&service);
    service.total = series_run_total(run, service.type, service.unit);
    return service;
}

static int compare_services(const void *left, const void *right)
{
    const struct overview_service *a = left;
    const struct overview_service *b = right;
    struct measure ours = measure_of_stored(a->type, a->unit);
    struct measure theirs = measure_of_stored(b->type, b->unit);
    int order = COMPARE(type_rank(a->type), type_rank(b->type));
    order = order ? order : strcmp(a->type, b->type);
    order = order ? order : COMPARE(nanoseconds_in(theirs.unit), nanoseconds_in(ours.unit));
    order = order ? order : span_compare(ours.unit, theirs.unit);
    order = order ? order
                  : COMPARE((__int128)b->total * (theirs.in_millionths ? 1 : MILLION),
                            (__int128)a->total * (ours.in_millionths ? 1 : MILLION));
    return order ? order : strcmp(a->name, b->name);
}

static void describe_service(const struct overview *overview, struct overview_service *service)
{
    series_run_types(service->series, &service->types);
    series_run_values(service->series, LABEL_LANGUAGE, &service->languages);
    series_run_values(service->series, LABEL_HOST, &service->hosts);
    versions_find(service->series, 0, &service->versions);
    vector_resize(&service->points,
                  (size_t)divide_up(overview->to - overview->from, overview->step));
    vector_for_each(series, &service->series) {
        if (!series_is_in(series, service->type, service->unit))
            continue;
        for (size_t i = 0; i < series->point_count; i++) {
            struct series_point point = series->points[i];
            struct overview_point *sum =
                &service->points.items[(point.time - overview->from) / overview->step];
            value_add(&sum->value, value_convert(point.value, series->unit, service->unit));
            sum->has_profile = true;
        }
    }
}

static int compare_name_to_run(const void *name, const void *run)
{
    return strcmp(name, series_label(((const struct series_run *)run)->items, LABEL_SERVICE));
}

/* Which of two versions is the newer may have been settled before the range. */
static struct error *order_versions(struct store *store, struct store_query query,
                                    struct overview *overview)
{
    bool has_several = false;
    vector_for_each(service, &overview->services)
        has_several |= service->versions.count > 1;
    if (!has_several)
        return NULL;
    int64_t since = query.from;
    query.from = 0;
    TRY(store_list(store, &query, &overview->history));
    CLEANUP(vector_deinit) series_run_vector runs = {0};
    series_list_split(&overview->history, &runs);
    for (size_t i = 0; i < overview->services.count && runs.count; i++) {
        struct overview_service *service = &overview->services.items[i];
        const struct series_run *run =
            bsearch(service->name, runs.items, runs.count, sizeof(*run), compare_name_to_run);
        if (!run) /* it has expired meanwhile */
            continue;
        service->versions.count = 0;
        versions_find(*run, since, &service->versions);
    }
    return NULL;
}

struct error *overview_build(struct store *store, const struct store_query *query,
                             struct overview *overview)
{
    choose_grid(query, overview);
    struct store_query aligned = *query;
    aligned.from = MAX(query->from, 0);
    aligned.aligns_steps = true;
    TRY(store_list_steps(store, &aligned, overview->step, &overview->storage));
    overview->cpu = series_run_total(series_run_of(&overview->storage), TYPE_CPU, NANOSECONDS);

    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(store, &outline));
    CLEANUP(vector_deinit) series_run_vector runs = {0};
    series_list_split(&overview->storage, &runs);
    vector_for_each(run, &runs)
        vector_push(&overview->services, weigh_service(*run, &outline));
    vector_sort(&overview->services, compare_services);
    overview->services.count = MIN(runs.count, OVERVIEW_MAX_SERVICES);
    overview->omitted = runs.count - overview->services.count;
    vector_for_each(service, &overview->services)
        describe_service(overview, service);
    return order_versions(store, aligned, overview);
}

void overview_deinit(struct overview *overview)
{
    vector_for_each(service, &overview->services) {
        vector_deinit(&service->types);
        vector_deinit(&service->languages);
        vector_deinit(&service->hosts);
        vector_deinit(&service->versions);
        vector_deinit(&service->points);
    }
    vector_deinit(&overview->services);
    series_list_deinit(&overview->storage);
    series_list_deinit(&overview->history);
}

static void write_service(const struct overview_service *service, struct json_writer *json)
{
    struct measure measure = measure_of_stored(service->type, service->unit);
    json_begin_object(json);
    json_add_text(json_key(json, "name"), service->name);
    measure_add_json_header(&measure, service->total, json);
    json_add_bool(json_key(json, "is_level"), type_is_level(service->type));
    json_add_int(json_key(json, "unlike_series"), (int64_t)service->unlike_series);
    texts_add_json(&service->types, SIZE_MAX, json_key(json, "types"));
    texts_add_json(&service->languages, SIZE_MAX, json_key(json, "languages"));
    texts_add_json(&service->hosts, OVERVIEW_MAX_NAMES, json_key(json, "hosts"));
    json_add_int(json_key(json, "host_count"), (int64_t)service->hosts.count);
    json_begin_array(json_key(json, "versions"));
    for (size_t i = 0; i < MIN(service->versions.count, OVERVIEW_MAX_NAMES); i++)
        json_add_text(json, service->versions.items[i].name);
    json_end_array(json);
    json_add_int(json_key(json, "version_count"), (int64_t)service->versions.count);
    json_add_int(json_key(json, "last_seen"), service->last_seen / SECOND);
    json_begin_array(json_key(json, "points"));
    vector_for_each(point, &service->points) {
        struct short_text value = measure_format_exact(&measure, point->value);
        json_add_raw(json, span_of(point->has_profile ? value.text : "null"));
    }
    json_end_array(json);
    json_end_object(json);
}

void overview_write_json(const struct overview *overview, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    json_add_int(json_key(&json, "from"), overview->from / SECOND);
    json_add_int(json_key(&json, "to"), overview->to / SECOND);
    json_add_int(json_key(&json, "step"), overview->step / SECOND);
    json_add_int(json_key(&json, "cpu"), overview->cpu);
    json_begin_array(json_key(&json, "services"));
    vector_for_each(service, &overview->services)
        write_service(service, &json);
    json_end_array(&json);
    json_add_int(json_key(&json, "omitted"), (int64_t)overview->omitted);
    json_end_object(&json);
}

#include "store/digest.h"

#include "store/columns.h"
#include "store/levels.h"
#include "store/rates.h"

struct digest digest_of_one(int64_t time, int64_t total, int64_t duration, int64_t period)
{
    struct digest digest = {1, total, duration, period, time, time, time};
    value_add(&digest.end, duration);
    return digest;
}

void digest_add(struct digest *sum, const struct digest *more)
{
    sum->first_seen = sum->profiles ? MIN(sum->first_seen, more->first_seen) : more->first_seen;
    sum->profiles += more->profiles;
    value_add(&sum->total, more->total);
    value_add(&sum->duration, more->duration);
    sum->period = MAX(sum->period, more->period);
    sum->last_seen = MAX(sum->last_seen, more->last_seen);
    sum->end = MAX(sum->end, more->end);
}

static void add_points(const digest_vector *parts, int64_t origin, int64_t step,
                       struct arena *arena, struct series *series)
{
    CLEANUP(vector_deinit) VECTOR(struct series_point) points = {0};
    vector_for_each(digest, parts) {
        int64_t time = digest->first_seen - (digest->first_seen - origin) % step;
        if (!points.count || vector_last(&points).time != time)
            vector_push(&points, (struct series_point){.time = time});
        struct series_point *point = &vector_last(&points);
        value_add(&point->total, digest->total);
        value_add(&point->duration, digest->duration);
        point->profiles += digest->profiles;
    }
    struct series_point *copy = arena_alloc(arena, points.count * sizeof(*copy));
    for (size_t i = 0; i < points.count; i++) {
        copy[i] = points.items[i];
        copy[i].value = copy[i].total;
    }
    series->points = copy;
    series->point_count = points.count;
}

static const char *copy_span(struct arena *arena, struct span text)
{
    return arena_copy(arena, text.data, text.length);
}

static const struct series_label *copy_labels(struct arena *arena,
                                              const series_label_vector *labels)
{
    struct series_label *copy = arena_alloc(arena, labels->count * sizeof(*copy));
    for (size_t i = 0; i < labels->count; i++) {
        copy[i].key = copy_span(arena, span_of(labels->items[i].key));
        copy[i].value = copy_span(arena, span_of(labels->items[i].value));
    }
    return copy;
}

void series_list_add(struct series_list *list, struct series_name name, const digest_vector *parts,
                     int64_t origin, int64_t step)
{
    struct digest sum = {0};
    vector_for_each(part, parts)
        digest_add(&sum, part);
    struct series series = {
        .label_count = name.labels->count,
        .profiles = sum.profiles,
        .total = sum.total,
        .duration = sum.duration,
        .first_seen = sum.first_seen,
        .last_seen = sum.last_seen,
        .weight = 1,
        .step = step,
    };
    series.labels = copy_labels(&list->arena, name.labels);
    series.type = copy_span(&list->arena, name.type);
    series.unit = copy_span(&list->arena, name.unit);
    if (step)
        add_points(parts, origin, step, &list->arena, &series);
    vector_push(&list->series, series);
}

struct error *series_list_describe(struct series_list *list, const struct digest *sum,
                                   const struct store_query *query, struct profile *result,
                                   const char **unit)
{
    *unit = list->series.count ? list->series.items[0].unit : type_usual_unit(query->type);
    vector_for_each(series, &list->series) {
        const char *common = unit_in_common(*unit, series->unit);
        if (!common)
            return error_create(ERROR_USAGE,
                                "the selected series measure \"%s\" in both \"%s\" and \"%s\"; "
                                "narrow the selector or the time range",
                                query->type, *unit, series->unit);
        *unit = common;
    }
    levels_weigh(list->series.items, list->series.count);
    profile_add_type(result, span_of(query->type), span_of(*unit));
    result->start = sum->first_seen;
    result->duration = query->for_rate ? series_rate_divisor(list) : sum->end - sum->first_seen;
    if (sum->period) {
        result->period_type = result->types.items[0];
        result->period = sum->period;
    }
    return NULL;
}

#include "query/series_run.h"

#include <math.h>

#include "store/columns.h"
#include "store/levels.h"
#include "store/totals.h"

const char *series_label(const struct series *series, const char *key)
{
    return series_label_value(series->labels, series->label_count, key);
}

static int compare_services(const void *left, const void *right)
{
    return strcmp(series_label(left, LABEL_SERVICE), series_label(right, LABEL_SERVICE));
}

void series_list_split(struct series_list *list, series_run_vector *services)
{
    vector_sort(&list->series, compare_services);
    struct series *items = list->series.items;
    for (size_t first = 0, end = 0; first < list->series.count; first = end) {
        while (end < list->series.count && compare_services(&items[first], &items[end]) == 0)
            end++;
        levels_weigh(items + first, end - first);
        vector_push(services, (struct series_run){items + first, end - first});
    }
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

void texts_make_distinct(text_vector *texts)
{
    vector_sort(texts, compare_texts);
    size_t kept = 0;
    vector_for_each(text, texts) {
        if (!kept || strcmp(*text, texts->items[kept - 1]) != 0)
            texts->items[kept++] = *text;
    }
    texts->count = kept;
}

void texts_add_json(const text_vector *texts, size_t limit, struct json_writer *json)
{
    json_begin_array(json);
    for (size_t i = 0; i < MIN(texts->count, limit); i++)
        json_add_text(json, texts->items[i]);
    json_end_array(json);
}

void series_run_keys(struct series_run run, text_vector *keys)
{
    vector_for_each(series, &run) {
        for (size_t i = 0; i < series->label_count; i++)
            vector_push(keys, series->labels[i].key);
    }
    texts_make_distinct(keys);
}

void series_run_types(struct series_run run, text_vector *types)
{
    vector_for_each(series, &run)
        vector_push(types, series->type);
    texts_make_distinct(types);
}

void series_run_values(struct series_run run, const char *key, text_vector *values)
{
    vector_for_each(series, &run) {
        const char *value = series_label(series, key);
        if (*value)
            vector_push(values, value);
    }
    texts_make_distinct(values);
}

bool series_run_has_type(struct series_run run, const char *type)
{
    vector_for_each(series, &run) {
        if (strcmp(series->type, type) == 0)
            return true;
    }
    return false;
}

int64_t series_run_last_seen(struct series_run run)
{
    int64_t last_seen = 0;
    vector_for_each(series, &run)
        last_seen = MAX(last_seen, series->last_seen);
    return last_seen;
}

size_t type_rank(const char *type)
{
    static const char *const types[] = {TYPE_CPU, "wall", "samples", "inuse_space", "alloc_space"};
    size_t rank = 0;
    while (rank < ARRAY_SIZE(types) && strcmp(type, types[rank]) != 0)
        rank++;
    return rank;
}

const char *series_run_main_type(struct series_run run, int64_t since)
{
    const char *best = NULL;
    vector_for_each(series, &run) {
        int order = best ? COMPARE(type_rank(series->type), type_rank(best)) : -1;
        if (series->last_seen >= since && (order ? order : strcmp(series->type, best)) < 0)
            best = series->type;
    }
    return best;
}

struct error *series_run_unit(struct series_run run, const char *type, const char **unit)
{
    const char *found = NULL;
    vector_for_each(series, &run) {
        if (strcmp(series->type, type) != 0)
            continue;
        const char *common = found ? unit_in_common(found, series->unit) : series->unit;
        if (!common)
            return error_create(ERROR_USAGE,
                                "the series have %s in both %s and %s; narrow the selector", type,
                                found, series->unit);
        found = common;
    }
    *unit = found ? found : type_usual_unit(type);
    return NULL;
}

struct measure measure_of_stored(const char *type, const char *unit)
{
    struct measure measure = {span_of(type), span_of(unit)};
    measure.in_millionths = span_ends_with(measure.unit, MILLIONTHS_SUFFIX);
    measure.unit.length -= measure.in_millionths ? strlen(MILLIONTHS_SUFFIX) : 0;
    return measure;
}

static void add_converted(struct total *sum, int64_t value, int64_t divisor, double weight,
                          const char *from, const char *to)
{
    struct conversion conversion = unit_conversion(from, to);
    total_add(sum, value_multiply(value, conversion.times),
              value_multiply(divisor, conversion.over), weight);
}

static int64_t rounded(struct total sum)
{
    value_add(&sum.whole, llround(sum.fraction));
    return sum.whole;
}

int64_t value_convert(int64_t value, const char *from, const char *to)
{
    struct total sum = {0};
    add_converted(&sum, value, 1, 1, from, to);
    return rounded(sum);
}

bool series_is_in(const struct series *series, const char *type, const char *unit)
{
    return strcmp(series->type, type) == 0 && unit_in_common(series->unit, unit);
}

int64_t series_run_total(struct series_run run, const char *type, const char *unit)
{
    struct total sum = {0};
    vector_for_each(series, &run) {
        if (series_is_in(series, type, unit))
            add_converted(&sum, series->total, series_divisor(series), series->weight, series->unit,
                          unit);
    }
    return rounded(sum);
}

struct error *series_merge_narrowed(struct store *store, const struct store_query *query,
                                    const struct matcher *matchers, size_t count,
                                    struct store_loan *result)
{
    /* It borrows the query's matchers, so only the list is its own. */
    struct selector selector = {0};
    if (query->selector)
        vector_append(&selector.matchers, query->selector->matchers.items,
                      query->selector->matchers.count);
    vector_append(&selector.matchers, matchers, count);
    struct store_query narrowed = *query;
    narrowed.selector = &selector;
    struct error *error = store_borrow(store, &narrowed, result);
    vector_deinit(&selector.matchers);
    return error;
}

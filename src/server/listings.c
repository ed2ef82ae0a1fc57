#include "server/listings.h"

#include "base/clock.h"
#include "server/query.h"

static const char *const no_parameters[] = {NULL};

static struct error *list_series(const struct request *request, const char *const *parameters,
                                 struct series_list *list)
{
    TRY(scope_check_parameters(request, parameters));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(request, SCOPE_EVERYTHING, &scope));
    return store_list(request->store, &scope.query, list);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Sorts the texts, and writes each once. */
static void add_distinct(struct json_writer *json, text_vector *texts)
{
    vector_sort(texts, compare_texts);
    json_begin_array(json);
    for (size_t i = 0; i < texts->count; i++) {
        if (!i || strcmp(texts->items[i], texts->items[i - 1]) != 0)
            json_add_text(json, texts->items[i]);
    }
    json_end_array(json);
}

static const char *service_of(const struct series *series)
{
    return series_label_value(series->labels, series->label_count, LABEL_SERVICE);
}

static int compare_services(const void *left, const void *right)
{
    return strcmp(service_of(left), service_of(right));
}

static void add_service(struct json_writer *json, const struct series *series, size_t count)
{
    CLEANUP(vector_deinit) text_vector types = {0};
    int64_t cpu = 0;
    int64_t last_seen = 0;
    for (size_t i = 0; i < count; i++) {
        vector_push(&types, series[i].type);
        if (strcmp(series[i].type, TYPE_CPU) == 0 && strcmp(series[i].unit, "nanoseconds") == 0)
            value_add(&cpu, series[i].total);
        last_seen = MAX(last_seen, series[i].last_seen);
    }
    json_begin_object(json);
    json_add_text(json_key(json, "name"), service_of(series));
    add_distinct(json_key(json, "types"), &types);
    json_add_int(json_key(json, "cpu"), cpu);
    json_add_int(json_key(json, "last_seen"), last_seen / SECOND);
    json_end_object(json);
}

struct error *handle_services(const struct request *request, struct response *response)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(list_series(request, no_parameters, &list));
    vector_sort(&list.series, compare_services);
    const struct series *series = list.series.items;
    struct json_writer json = response_begin_json(response);
    json_begin_array(json_key(&json, "services"));
    for (size_t first = 0, end = 0; first < list.series.count; first = end) {
        while (end < list.series.count && compare_services(&series[first], &series[end]) == 0)
            end++;
        add_service(&json, series + first, end - first);
    }
    json_end_array(&json);
    response_end_json(&json);
    return NULL;
}

static int compare_types(const void *left, const void *right)
{
    const struct series *a = left;
    const struct series *b = right;
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->unit, b->unit);
}

struct error *handle_types(const struct request *request, struct response *response)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(list_series(request, no_parameters, &list));
    vector_sort(&list.series, compare_types);
    struct json_writer json = response_begin_json(response);
    json_begin_array(json_key(&json, "types"));
    vector_for_each(series, &list.series) {
        if (series != list.series.items && compare_types(series - 1, series) == 0)
            continue;
        json_begin_object(&json);
        json_add_text(json_key(&json, "name"), series->type);
        json_add_text(json_key(&json, "unit"), series->unit);
        json_end_object(&json);
    }
    json_end_array(&json);
    response_end_json(&json);
    return NULL;
}

struct error *handle_labels(const struct request *request, struct response *response)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(list_series(request, (const char *const[]){"key", NULL}, &list));
    const char *key = request_parameter(request, "key");
    CLEANUP(vector_deinit) text_vector texts = {0};
    vector_for_each(series, &list.series) {
        for (size_t i = 0; i < series->label_count; i++) {
            struct series_label label = series->labels[i];
            if (!key || strcmp(label.key, key) == 0)
                vector_push(&texts, key ? label.value : label.key);
        }
    }
    struct json_writer json = response_begin_json(response);
    add_distinct(json_key(&json, key ? "values" : "labels"), &texts);
    response_end_json(&json);
    return NULL;
}

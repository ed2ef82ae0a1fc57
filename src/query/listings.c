#include "query/listings.h"

#include "base/clock.h"
#include "query/scope.h"
#include "query/series_run.h"

static const char *const no_parameters[] = {NULL};

static struct error *list_series(const struct question *question, const char *const *parameters,
                                 struct series_list *list)
{
    TRY(scope_check_parameters(question, parameters));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_EVERYTHING, &scope));
    return store_list(question->store, &scope.query, list);
}

static void add_service(struct json_writer *json, struct series_run run)
{
    CLEANUP(vector_deinit) text_vector types = {0};
    series_run_types(run, &types);
    json_begin_object(json);
    json_add_text(json_key(json, "name"), series_label(run.items, LABEL_SERVICE));
    texts_add_json(&types, SIZE_MAX, json_key(json, "types"));
    json_add_int(json_key(json, "cpu"), series_run_total(run, TYPE_CPU, "nanoseconds"));
    json_add_int(json_key(json, "last_seen"), series_run_last_seen(run) / SECOND);
    json_end_object(json);
}

struct error *services_answer(const struct question *question, struct strbuf *out)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(list_series(question, (const char *const[]){"trace", "span", NULL}, &list));
    CLEANUP(vector_deinit) series_run_vector runs = {0};
    series_list_split(&list, &runs);
    struct json_writer json = {out};
    json_begin_object(&json);
    json_begin_array(json_key(&json, "services"));
    vector_for_each(run, &runs)
        add_service(&json, *run);
    json_end_array(&json);
    json_end_object(&json);
    return NULL;
}

static int compare_types(const void *left, const void *right)
{
    const struct series *a = left;
    const struct series *b = right;
    int order = strcmp(a->type, b->type);
    return order ? order : strcmp(a->unit, b->unit);
}

struct error *types_answer(const struct question *question, struct strbuf *out)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(list_series(question, no_parameters, &list));
    vector_sort(&list.series, compare_types);
    struct json_writer json = {out};
    json_begin_object(&json);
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
    json_end_object(&json);
    return NULL;
}

struct error *labels_answer(const struct question *question, struct strbuf *out)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(list_series(question, (const char *const[]){"key", NULL}, &list));
    const char *key = question_text(question, "key");
    CLEANUP(vector_deinit) text_vector texts = {0};
    if (key)
        series_run_values(series_run_of(&list), key, &texts);
    else
        series_run_keys(series_run_of(&list), &texts);
    struct json_writer json = {out};
    json_begin_object(&json);
    texts_add_json(&texts, SIZE_MAX, json_key(&json, key ? "values" : "labels"));
    json_end_object(&json);
    return NULL;
}

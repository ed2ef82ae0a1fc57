#include "query/volume.h"

#include "query/scope.h"
#include "query/series_run.h"

/* One label of one series. */
struct use {
    const char *name; /* of its row */
    const char *value;
    const struct series *series;
};

struct row {
    const char *name;
    int64_t values, series, profiles, total;
};

typedef VECTOR(struct use) use_vector;
typedef VECTOR(struct row) row_vector;

static int compare_uses(const void *left, const void *right)
{
    const struct use *a = left;
    const struct use *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : strcmp(a->value, b->value);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;
    int order = COMPARE(b->values, a->values);
    order = order ? order : COMPARE(b->series, a->series);
    order = order ? order : COMPARE(b->total, a->total);
    return order ? order : strcmp(a->name, b->name);
}

static void list_uses(const struct series_list *list, const char *key, use_vector *uses)
{
    vector_for_each(series, &list->series) {
        if (key) {
            const char *value = series_label(series, key);
            vector_push(uses, (struct use){value, value, series});
            continue;
        }
        for (size_t i = 0; i < series->label_count; i++)
            vector_push(uses, (struct use){series->labels[i].key, series->labels[i].value, series});
    }
    vector_sort(uses, compare_uses);
}

static void sum_rows(const use_vector *uses, const char *type, const char *unit, row_vector *rows)
{
    vector_for_each(use, uses) {
        if (!rows->count || strcmp(vector_last(rows).name, use->name) != 0)
            vector_push(rows, (struct row){use->name});
        struct row *row = &vector_last(rows);
        const struct series *series = use->series;
        row->values += !row->series || compare_uses(use - 1, use) != 0;
        row->series++;
        row->profiles += series->profiles;
        value_add(&row->total, series_run_total((struct series_run){series, 1}, type, unit));
    }
    vector_sort(rows, compare_rows);
}

struct error *volume_answer(const struct question *question, struct strbuf *out)
{
    TRY(scope_check_parameters(question, (const char *const[]){"key", NULL}));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_EVERYTHING, &scope));
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(question->store, &scope.query, &list));
    const char *type = scope.query.type ? scope.query.type : TYPE_CPU;
    const char *unit;
    TRY(series_run_unit(series_run_of(&list), type, &unit));
    struct measure measure = measure_of_stored(type, unit);

    const char *key = question_text(question, "key");
    CLEANUP(vector_deinit) use_vector uses = {0};
    CLEANUP(vector_deinit) row_vector rows = {0};
    list_uses(&list, key, &uses);
    sum_rows(&uses, type, unit, &rows);

    struct json_writer json = {out};
    json_begin_object(&json);
    json_add_string(json_key(&json, "type"), measure.type);
    json_add_string(json_key(&json, "unit"), measure.unit);
    json_begin_array(json_key(&json, key ? "values" : "labels"));
    vector_for_each(row, &rows) {
        json_begin_object(&json);
        json_add_text(json_key(&json, "name"), row->name);
        if (!key)
            json_add_int(json_key(&json, "values"), row->values);
        json_add_int(json_key(&json, "series"), row->series);
        json_add_int(json_key(&json, "profiles"), row->profiles);
        measure_add_json(&measure, "total", row->total, &json);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
    return NULL;
}

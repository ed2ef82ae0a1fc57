#include "query/versions.h"

#define HOUR (3600 * SECOND)

static int compare_names(const void *left, const void *right)
{
    return strverscmp(((const struct version *)right)->name, ((const struct version *)left)->name);
}

static int compare_starts(const void *left, const void *right)
{
    const struct version *a = left;
    const struct version *b = right;
    int order = COMPARE(b->first_seen, a->first_seen);
    return order ? order : compare_names(a, b);
}

static int compare_ends(const void *left, const void *right)
{
    const struct version *a = left;
    const struct version *b = right;
    int order = COMPARE(b->last_seen, a->last_seen);
    return order ? order : compare_starts(a, b);
}

static void gather(struct series_run run, version_vector *versions)
{
    CLEANUP(interner_deinit) struct interner names = {0};
    vector_for_each(series, &run) {
        const char *name = series_label(series, LABEL_VERSION);
        uint32_t id = interner_add(&names, span_of(name));
        if (!id)
            continue;
        if (id > versions->count)
            vector_push(versions, (struct version){name, INT64_MAX});
        struct version *version = &versions->items[id - 1];
        version->first_seen = MIN(version->first_seen, series->first_seen);
        version->last_seen = MAX(version->last_seen, series->last_seen);
        version->to = (version->last_seen / SECOND + 1) * SECOND;
        version->from = MAX(version->to - HOUR, 0);
    }
}

/* "Near" is not transitive, so no one comparison can give this order: it is made in passes. */
static void put_newest_first(struct version *versions, size_t count)
{
    qsort(versions, count, sizeof(*versions), compare_ends);
    size_t running = 0;
    while (running < count &&
           versions[0].last_seen - versions[running].last_seen <= VERSION_RUNNING_SLACK)
        running++;
    qsort(versions, running, sizeof(*versions), compare_starts);
    for (size_t first = 0, end = 0; first < running; first = end) {
        while (end < running &&
               versions[first].first_seen - versions[end].first_seen <= VERSION_START_SLACK)
            end++;
        qsort(versions + first, end - first, sizeof(*versions), compare_names);
    }
}

void versions_find(struct series_run run, int64_t since, version_vector *versions)
{
    gather(run, versions);
    if (versions->count)
        put_newest_first(versions->items, versions->count);
    size_t kept = 0;
    vector_for_each(version, versions) {
        if (version->last_seen >= since)
            versions->items[kept++] = *version;
    }
    versions->count = kept;
}

struct error *version_list_build(struct store *store, const struct store_query *query,
                                 struct version_list *list)
{
    struct store_query history = *query;
    history.from = 0;
    TRY(store_list(store, &history, &list->storage));
    versions_find(series_run_of(&list->storage), query->from, &list->versions);
    return NULL;
}

void version_list_deinit(struct version_list *list)
{
    vector_deinit(&list->versions);
    series_list_deinit(&list->storage);
}

void version_list_write_json(const struct version_list *list, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    json_begin_array(json_key(&json, "versions"));
    vector_for_each(version, &list->versions) {
        json_begin_object(&json);
        json_add_text(json_key(&json, "name"), version->name);
        json_add_int(json_key(&json, "first_seen"), version->first_seen / SECOND);
        json_add_int(json_key(&json, "last_seen"), version->last_seen / SECOND);
        json_add_int(json_key(&json, "from"), version->from / SECOND);
        json_add_int(json_key(&json, "to"), version->to / SECOND);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

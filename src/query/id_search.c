#include "query/id_search.h"

#include "base/clock.h"
#include "query/series_run.h"

#define NAMED 10

static void add_names(const text_vector *names, struct strbuf *out)
{
    for (size_t i = 0; i < MIN(names->count, NAMED); i++)
        strbuf_printf(out, "%s%s", i ? ", " : "", names->items[i]);
    if (names->count > NAMED)
        strbuf_printf(out, " and %zu more", names->count - NAMED);
}

static int64_t first_seen(const struct series_list *list)
{
    int64_t first = INT64_MAX;
    vector_for_each(series, &list->series)
        first = MIN(first, series->first_seen);
    return first;
}

static struct error *explain_absence(const struct question *question,
                                     const struct span_choice *choice,
                                     const struct store_query *query)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(question->store, &(struct store_query){.to = INT64_MAX, .ids = query->ids},
                   &list));
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (list.series.count) {
        CLEANUP(vector_deinit) text_vector services = {0};
        series_run_values(series_run_of(&list), LABEL_SERVICE, &services);
        add_names(&services, &text);
        return error_create(
            ERROR_NOT_FOUND, "the selector or the range leaves out %s, which is in %s at %s",
            span_choice_name(choice).text, text.data, format_time(first_seen(&list)).text);
    }
    if (question->is_of_files)
        return span_choice_missing(choice, "the profile");
    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(question->store, &outline));
    if (!outline.has_profiles)
        return error_create(ERROR_NOT_FOUND, "the server has no profiles yet");
    strbuf_printf(&text, "the server, whose profiles are from %s to %s,",
                  format_time(outline.first_seen).text, format_time(outline.last_seen).text);
    CLEANUP(error_destroyp) struct error *missing = span_choice_missing(choice, text.data);
    return error_create(ERROR_NOT_FOUND, "%s. The latest seconds may not have been uploaded yet",
                        missing->message);
}

struct error *id_search(const struct question *question, const struct span_choice *choice,
                        const struct store_query *query, int64_t *first, int64_t *last)
{
    struct store_query any_type = *query;
    any_type.type = NULL;
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(question->store, &any_type, &list));
    if (!list.series.count)
        return explain_absence(question, choice, query);
    if (query->type && !series_run_has_type(series_run_of(&list), query->type)) {
        CLEANUP(vector_deinit) text_vector types = {0};
        series_run_types(series_run_of(&list), &types);
        CLEANUP(strbuf_deinit) struct strbuf others = {0};
        add_names(&types, &others);
        return span_choice_lacks_type(choice, query->type, others.data);
    }
    *first = first_seen(&list);
    *last = series_run_last_seen(series_run_of(&list));
    return NULL;
}

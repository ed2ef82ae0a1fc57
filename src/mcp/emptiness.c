#include "mcp/emptiness.h"

#include "mcp/call.h"
#include "query/series_run.h"

#define VALUES_NAMED 30

static void explain_matcher(struct series_run before, const struct matcher *matcher,
                            struct strbuf *out)
{
    CLEANUP(vector_deinit) text_vector texts = {0};
    series_run_values(before, matcher->key.data, &texts);
    strbuf_add_text(out, "no profile has ");
    selector_add_matcher(out, matcher);
    if (texts.count) {
        strbuf_printf(out, "; the values of %s are ", matcher->key.data);
        add_some(out, &texts, VALUES_NAMED);
        return;
    }
    series_run_keys(before, &texts);
    strbuf_add_text(out, "; the labels are ");
    add_some(out, &texts, VALUES_NAMED);
    strbuf_add_text(out, ". A label of samples, such as thread, goes in where");
}

/* Narrows all that is stored, one condition at a time, until nothing is left. */
static struct error *find_cause(struct store *store, const struct scope *scope, struct strbuf *out)
{
    struct selector some = scope->selector;
    some.matchers.count = 0;
    struct store_query query = {&some, .to = INT64_MAX};
    CLEANUP(series_list_deinit) struct series_list left = {0};
    TRY(store_list(store, &query, &left));
    if (!left.series.count) {
        strbuf_add_text(
            out,
            "there are no profiles at all yet; send some with smolder agent or smolder upload");
        return NULL;
    }
    vector_for_each(matcher, &scope->selector.matchers) {
        some.matchers.count++;
        CLEANUP(series_list_deinit) struct series_list fewer = {0};
        TRY(store_list(store, &query, &fewer));
        if (!fewer.series.count) {
            explain_matcher(series_run_of(&left), matcher, out);
            return NULL;
        }
        series_list_deinit(&left);
        left = fewer;
        fewer = (struct series_list){0};
    }

    const char *type = scope->query.type;
    int64_t first = INT64_MAX;
    int64_t last = -1;
    vector_for_each(series, &left.series) {
        if (!type || strcmp(series->type, type) == 0) {
            first = MIN(first, series->first_seen);
            last = MAX(last, series->last_seen);
        }
    }
    if (last < 0) {
        CLEANUP(vector_deinit) text_vector types = {0};
        series_run_types(series_run_of(&left), &types);
        strbuf_printf(out, "these profiles have no type %s; set type to one of ", type);
        add_some(out, &types, VALUES_NAMED);
        return NULL;
    }
    strbuf_add_text(out, "there are no profiles from ");
    add_range(out, scope->query.from, scope->query.to);
    strbuf_add_text(out, "; set the range to some of ");
    add_range(out, first, last + 1);
    return NULL;
}

struct error *explain_emptiness(const struct question *question, const struct scope *scope)
{
    CLEANUP(strbuf_deinit) struct strbuf cause = {0};
    struct error *error = find_cause(question->store, scope, &cause);
    return error ? error : error_create(ERROR_NOT_FOUND, "%s", strbuf_text(&cause));
}

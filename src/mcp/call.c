#include "mcp/call.h"

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "mcp/budget.h"
#include "mcp/emptiness.h"
#include "query/series_run.h"

#define FILES_NAMED 5
/* No row costs less, and no usual limit is higher. */
#define LEAST_ROW_TOKENS 6
#define HIGHEST_USUAL_LIMIT 64
#define SHRUNK_NOTE "(cut to limit=%zu, to fit max_tokens=%zu)\n"
#define SHRUNK_NOTE_TOKENS 24

void call_deinit(struct call *call)
{
    vector_deinit(&call->question.parameters);
    strbuf_deinit(&call->head);
    strbuf_deinit(&call->body);
    strbuf_deinit(&call->foot);
    arena_deinit(&call->arena);
}

void call_set_default(struct call *call, const char *name, const char *value)
{
    if (!question_text(&call->question, name))
        vector_push(
            &call->question.parameters,
            (struct question_parameter){name, arena_copy(&call->arena, value, strlen(value))});
}

const char *call_take(struct call *call, const char *name)
{
    const char *value = question_text(&call->question, name);
    parameter_vector *parameters = &call->question.parameters;
    size_t kept = 0;
    vector_for_each(parameter, parameters) {
        if (strcmp(parameter->name, name) != 0)
            parameters->items[kept++] = *parameter;
    }
    parameters->count = kept;
    return value;
}

size_t call_room(const struct call *call)
{
    size_t used = tokens_in(strbuf_span(&call->head)) + tokens_in(strbuf_span(&call->foot));
    return call->budget - MIN(used, call->budget / 2);
}

struct error *call_choose_type(struct call *call)
{
    if (!call->question.is_of_files || question_text(&call->question, "type"))
        return NULL;
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(&call->question, SCOPE_EVERYTHING, &scope));
    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(call->question.store, &outline));
    vector_for_each(usual, &outline.default_types) {
        struct label_pair file = {span_of(LABEL_SERVICE), span_of(usual->service)};
        bool is_selected = false;
        TRY(selector_match(&scope.selector, &file, 1, &is_selected));
        if (is_selected)
            call_set_default(call, "type", usual->type);
    }
    return NULL;
}

static struct error *introduce_files(struct call *call, const struct scope *scope,
                                     const text_vector *files)
{
    add_some(&call->head, files, FILES_NAMED);
    strbuf_add_text(&call->head, files->count > 1 ? " (files, merged)\n" : "\n");
    struct store_query any_type = scope->query;
    any_type.type = NULL;
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(call->question.store, &any_type, &list));
    CLEANUP(vector_deinit) series_run_vector runs = {0};
    series_list_split(&list, &runs);
    CLEANUP(vector_deinit) text_vector others = {0};
    vector_for_each(run, &runs) {
        if (!series_run_has_type(*run, scope->query.type))
            vector_push(&others, series_label(run->items, LABEL_SERVICE));
    }
    if (others.count) {
        strbuf_add_text(&call->head, "Left out, as they lack this type: ");
        add_some(&call->head, &others, FILES_NAMED);
        strbuf_add_char(&call->head, '\n');
    }
    return NULL;
}

struct error *call_introduce(struct call *call, const char *role, const struct scope *scope)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(call->question.store, &scope->query, &list));
    if (!list.series.count)
        return explain_emptiness(&call->question, scope);
    struct strbuf *head = &call->head;
    strbuf_add_text(head, role);
    CLEANUP(vector_deinit) text_vector services = {0};
    series_run_values(series_run_of(&list), LABEL_SERVICE, &services);
    if (call->question.is_of_files)
        return introduce_files(call, scope, &services);
    add_printable(head, scope->selector_text ? scope->selector_text : "all services");
    strbuf_add_text(head, " from ");
    add_range(head, scope->query.from, scope->query.to);
    CLEANUP(vector_deinit) text_vector hosts = {0};
    series_run_values(series_run_of(&list), LABEL_HOST, &hosts);
    if (scope->id) {
        strbuf_printf(head, "; %s is in ", span_choice_name(&scope->choice).text);
        add_some(head, &services, FILES_NAMED);
    } else if (services.count > 1) {
        strbuf_printf(head, " (%zu services)", services.count);
    } else if (hosts.count > 1) {
        strbuf_printf(head, " (%zu hosts)", hosts.count);
    }
    strbuf_add_char(head, '\n');
    return NULL;
}

static struct error *render_with(render_function *render, void *context, size_t limit,
                                 struct strbuf *out)
{
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%zu", limit);
    strbuf_set_length(out, 0);
    return render(context, text.text, out);
}

struct error *call_fit(struct call *call, render_function *render, void *context)
{
    size_t room = call_room(call);
    int64_t asked = -1;
    TRY(question_count(&call->question, "limit", 0, INT64_MAX, &asked));
    size_t most = room / LEAST_ROW_TOKENS;
    bool is_usual = asked < 0 && !call->fills_budget;
    size_t high = is_usual ? HIGHEST_USUAL_LIMIT : asked > 0 ? MIN((size_t)asked, most) : most;
    TRY(is_usual ? render(context, NULL, &call->body)
                 : render_with(render, context, high, &call->body));
    if (tokens_in(strbuf_span(&call->body)) <= room)
        return NULL;

    size_t low = 1;
    while (low + 1 < high) {
        TRY(question_check_wanted(&call->question));
        size_t middle = low + (high - low) / 2;
        TRY(render_with(render, context, middle, &call->body));
        if (tokens_in(strbuf_span(&call->body)) + SHRUNK_NOTE_TOKENS <= room)
            low = middle;
        else
            high = middle;
    }
    TRY(render_with(render, context, low, &call->body));
    strbuf_printf(&call->body, SHRUNK_NOTE, low, call->budget);
    return NULL;
}

void add_printable(struct strbuf *out, const char *text)
{
    text_add_printable(out, span_of(text));
}

void add_short(struct strbuf *out, struct span text)
{
    table_add_name(&(struct table){out, RENDER_SHORT_TEXT}, STYLE_PLAIN, text);
}

void add_some(struct strbuf *out, const text_vector *texts, size_t most)
{
    for (size_t i = 0; i < MIN(texts->count, most); i++) {
        strbuf_add_text(out, i ? ", " : "");
        add_short(out, span_of(texts->items[i]));
    }
    if (texts->count > most)
        strbuf_printf(out, " and %zu more", texts->count - most);
}

void add_label(struct strbuf *selector, const char *key, const char *value)
{
    strbuf_add_text(selector, selector->length ? "," : "");
    selector_add_matcher(selector, &(struct matcher){span_of(key), span_of(value)});
}

void add_range(struct strbuf *out, int64_t from, int64_t to)
{
    strbuf_printf(out, "%s to %s", format_time(from).text,
                  format_time(MIN(to, STORE_LATEST_TIME) + SECOND - 1).text);
}

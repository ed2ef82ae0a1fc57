#include "server/querier_call.h"

#include "base/clock.h"
#include "server/batch.h"
#include "server/rpc.h"

#define MAX_LIST 256
#define LABEL_KIND "__name__"

void querier_call_deinit(struct call *call)
{
    vector_deinit(&call->selectors);
    vector_deinit(&call->keys);
    vector_deinit(&call->span_ids);
    vector_deinit(&call->trace_ids);
    vector_deinit(&call->call_site);
    arena_deinit(&call->arena);
}

static struct error *set_text(struct call *call, struct span name, struct span bytes)
{
    if (memchr(bytes.data, '\0', bytes.length))
        return error_create(ERROR_USAGE, "it contains a NUL byte");
    const char *text = arena_copy(&call->arena, bytes.data, bytes.length);
    if (span_is(name, "profile_typeID")) {
        call->type_id = text;
        return NULL;
    }
    if (span_is(name, "name")) {
        call->name = text;
        return NULL;
    }
    text_vector *list = &call->selectors;
    if (span_is(name, "group_by") || span_is(name, "label_names"))
        list = &call->keys;
    else if (span_is(name, "span_selector"))
        list = &call->span_ids;
    else if (span_is(name, "trace_id_selector"))
        list = &call->trace_ids;
    else if (span_is(name, "label_selector"))
        list->count = 0;
    else if (!span_is(name, "matchers"))
        return error_create(ERROR_UNSUPPORTED, "it is not implemented");
    if (list->count == MAX_LIST)
        return error_create(ERROR_TOO_LARGE, "it has more than the limit of %d items", MAX_LIST);
    vector_push(list, text);
    return NULL;
}

static struct error *set_time(int64_t milliseconds, int64_t *time)
{
    if (milliseconds < 0 || __builtin_mul_overflow(milliseconds, MILLISECOND, time))
        return error_create(ERROR_USAGE, "it is out of range; give milliseconds since 1970");
    return NULL;
}

static struct error *set_number(struct call *call, struct span name, int64_t number)
{
    if (span_is(name, "start"))
        return set_time(number, &call->from);
    if (span_is(name, "end"))
        return set_time(number, &call->to);
    if (span_is(name, "format"))
        call->format = number;
    else if (span_is(name, "aggregation"))
        call->aggregation = number;
    else
        call->limit = number;
    return NULL;
}

static struct error *read_stack_selector(struct call *call, struct cursor message)
{
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag != PB_TAG(1, PB_BYTES))
            return error_create(ERROR_UNSUPPORTED, "only its call_site is implemented");
        struct span name = {0};
        for (struct pb_field part; pb_next(&field.body, &part);) {
            if (part.tag == PB_TAG(1, PB_BYTES))
                name = rpc_bytes(part);
        }
        TRY(cursor_check(&field.body, "a call site"));
        vector_push(&call->call_site, arena_copy(&call->arena, name.data, name.length));
    }
    return cursor_check(&message, "it");
}

static struct error *set_field(struct call *call, const struct pb_member *member,
                               struct pb_field field)
{
    uint64_t wire_type = field.tag & 7;
    enum pb_encoding encoding = member->encoding;
    if (encoding == AS_STRING && wire_type == PB_BYTES)
        return set_text(call, span_of(member->name), rpc_bytes(field));
    if (encoding == AS_MESSAGE && wire_type == PB_BYTES)
        return read_stack_selector(call, field.body);
    if ((encoding == AS_VARINT || encoding == AS_ENUM) && wire_type == PB_VARINT)
        return set_number(call, span_of(member->name), (int64_t)field.value);
    if (encoding != AS_DOUBLE || wire_type != PB_FIXED64)
        return error_create(ERROR_INPUT, "it has the wrong wire type");
    memcpy(&call->step, &field.value, sizeof(call->step));
    return NULL;
}

struct error *call_read(struct span bytes, const struct pb_member *message, struct call *call)
{
    call->type_id = call->name = "";
    struct cursor rest = cursor_of(bytes);
    for (struct pb_field field; pb_next(&rest, &field);) {
        for (const struct pb_member *member = message; member->name; member++) {
            if (field.tag >> 3 == member->number)
                TRY(error_wrap(set_field(call, member, field), "%s", member->name));
        }
    }
    TRY(cursor_check(&rest, "the request"));
    if (call->to && call->from > call->to)
        return error_create(ERROR_USAGE, "start is later than end");
    /* The range includes its last millisecond. */
    value_add(&call->to, call->to ? MILLISECOND : INT64_MAX);
    return NULL;
}

/* The types that Pyroscope knows, under the ids that dashboards have for them. */
static const struct {
    const char *type, *unit, *id;
} usual_types[] = {
    {TYPE_CPU, "nanoseconds", "process_cpu:cpu:nanoseconds:cpu:nanoseconds"},
    {"samples", "count", "process_cpu:samples:count:cpu:nanoseconds"},
    {"alloc_objects", "count", "memory:alloc_objects:count:space:bytes"},
    {"alloc_space", "bytes", "memory:alloc_space:bytes:space:bytes"},
    {"inuse_objects", "count", "memory:inuse_objects:count:space:bytes"},
    {"inuse_space", "bytes", "memory:inuse_space:bytes:space:bytes"},
    {"goroutines", "count", "goroutines:goroutine:count:goroutine:count"},
    {"mutex_count", "count", "mutex:contentions:count:contentions:count"},
    {"mutex_duration", "nanoseconds", "mutex:delay:nanoseconds:contentions:count"},
    {"block_count", "count", "block:contentions:count:contentions:count"},
    {"block_duration", "nanoseconds", "block:delay:nanoseconds:contentions:count"},
};

void type_id_add(const char *type, const char *unit, struct strbuf *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_types); i++) {
        if (strcmp(type, usual_types[i].type) == 0 && strcmp(unit, usual_types[i].unit) == 0) {
            strbuf_add_text(out, usual_types[i].id);
            return;
        }
    }
    const char *const parts[] = {type, type, unit, type, unit};
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        strbuf_add_text(out, i ? ":" : "");
        for (const char *at = parts[i]; *at; at++) {
            if (*at == ':' || *at == '%')
                strbuf_printf(out, "%%%02X", (unsigned)*at);
            else
                strbuf_add_char(out, *at);
        }
    }
}

/* The reverse, as far as the type's name. */
static struct error *type_of_id(const char *id, struct strbuf *type)
{
    for (size_t i = 0; i < ARRAY_SIZE(usual_types); i++) {
        if (strcmp(id, usual_types[i].id) == 0) {
            strbuf_add_text(type, usual_types[i].type);
            return NULL;
        }
    }
    const char *colon = strchr(id, ':');
    for (const char *at = colon ? colon + 1 : ""; *at && *at != ':'; at++) {
        bool is_colon = strncmp(at, "%3A", 3) == 0;
        strbuf_add(type, is_colon ? ":" : at, 1);
        if (is_colon || strncmp(at, "%25", 3) == 0)
            at += 2;
    }
    if (!type->length)
        return error_create(ERROR_USAGE,
                            "profile_typeID must be an id from ProfileTypes, such as %s",
                            usual_types[0].id);
    return NULL;
}

/* A selector in Pyroscope's terms. */
struct selection {
    struct selector labels; /* for the store */
    struct selector type;   /* on the labels that stand for the type; its texts are in `labels` */
};

static void selection_deinit(struct selection *selection)
{
    selector_deinit(&selection->type);
    selector_deinit(&selection->labels);
}

static struct error *selection_parse(const char *text, struct selection *selection)
{
    if (*text)
        TRY(error_wrap(selector_parse(text, &selection->labels), "the selector"));
    size_t kept = 0;
    vector_for_each(matcher, &selection->labels.matchers) {
        if (span_is(matcher->key, LABEL_SERVICE_NAME))
            matcher->key = span_of(LABEL_SERVICE);
        if (span_is(matcher->key, LABEL_KIND) || span_is(matcher->key, LABEL_PROFILE_TYPE))
            vector_push(&selection->type.matchers, *matcher);
        else
            selection->labels.matchers.items[kept++] = *matcher;
    }
    selection->labels.matchers.count = kept;
    return NULL;
}

static struct span kind_of(const char *id)
{
    return (struct span){id, strcspn(id, ":")};
}

static struct error *selection_match_type(const struct selection *selection, const char *id,
                                          bool *matches)
{
    struct label_pair labels[] = {{span_of(LABEL_KIND), kind_of(id)},
                                  {span_of(LABEL_PROFILE_TYPE), span_of(id)}};
    return selector_match(&selection->type, labels, ARRAY_SIZE(labels), matches);
}

static int compare_labels(const void *left, const void *right)
{
    const struct series_label *a = left;
    const struct series_label *b = right;
    return strcmp(a->key, b->key);
}

static void relabel(struct series *series, const char *id, struct arena *arena)
{
    struct series_label *labels = arena_alloc(arena, (series->label_count + 2) * sizeof(*labels));
    size_t count = 0;
    labels[count++] = (struct series_label){LABEL_KIND, arena_copy(arena, id, kind_of(id).length)};
    labels[count++] = (struct series_label){LABEL_PROFILE_TYPE, arena_copy(arena, id, strlen(id))};
    for (size_t i = 0; i < series->label_count; i++) {
        struct series_label label = series->labels[i];
        /* Our own route may have stored these, and they must not stand in for the real ones. */
        if (strcmp(label.key, LABEL_SERVICE_NAME) == 0 ||
            span_starts_with(span_of(label.key), "__"))
            continue;
        if (strcmp(label.key, LABEL_SERVICE) == 0)
            label.key = LABEL_SERVICE_NAME;
        labels[count++] = label;
    }
    qsort(labels, count, sizeof(*labels), compare_labels);
    series->labels = labels;
    series->label_count = count;
}

typedef VECTOR(struct selection) selection_vector;

static void selection_vector_deinit(selection_vector *selections)
{
    vector_for_each(selection, selections)
        selection_deinit(selection);
    vector_deinit(selections);
}

static struct error *match_any(const selection_vector *selections, const struct series *series,
                               const char *id, bool *matches)
{
    CLEANUP(vector_deinit) VECTOR(struct label_pair) pairs = {0};
    for (size_t i = 0; i < series->label_count; i++) {
        struct series_label label = series->labels[i];
        vector_push(&pairs, (struct label_pair){span_of(label.key), span_of(label.value)});
    }
    vector_for_each(selection, selections) {
        TRY(selection_match_type(selection, id, matches));
        if (*matches)
            TRY(selector_match(&selection->labels, pairs.items, pairs.count, matches));
        if (*matches)
            break;
    }
    return NULL;
}

struct error *call_list(const struct call *call, int64_t step, struct series_list *list)
{
    CLEANUP(selection_vector_deinit) selection_vector selections = {0};
    CLEANUP(strbuf_deinit) struct strbuf type = {0};
    vector_resize(&selections, MAX(call->selectors.count, 1));
    for (size_t i = 0; i < call->selectors.count; i++)
        TRY(selection_parse(call->selectors.items[i], &selections.items[i]));
    if (step)
        TRY(type_of_id(call->type_id, &type));
    /* The store takes one selector. Several share one list of everything. */
    struct store_query query = {selections.count == 1 ? &selections.items->labels : NULL, type.data,
                                call->from, call->to};
    size_t kept = list->series.count;
    TRY(step ? store_list_steps(call->store, &query, step, list)
             : store_list(call->store, &query, list));
    for (size_t i = kept; i < list->series.count; i++) {
        struct series series = list->series.items[i];
        CLEANUP(strbuf_deinit) struct strbuf id = {0};
        type_id_add(series.type, series.unit, &id);
        bool matches = false;
        TRY(match_any(&selections, &series, id.data, &matches));
        if (!matches)
            continue;
        relabel(&series, id.data, &list->arena);
        list->series.items[kept++] = series;
    }
    list->series.count = kept;
    return NULL;
}

struct error *call_merge(const struct call *call, struct profile *result)
{
    CLEANUP(selection_deinit) struct selection selection = {0};
    CLEANUP(strbuf_deinit) struct strbuf type = {0};
    bool matches = false;
    TRY(selection_parse(call->selectors.count ? call->selectors.items[0] : "", &selection));
    TRY(type_of_id(call->type_id, &type));
    TRY(selection_match_type(&selection, call->type_id, &matches));
    struct store_query query = {&selection.labels, type.data, call->from,
                                matches ? call->to : call->from};
    query.drops_ids = !call->span_ids.count && !call->trace_ids.count;
    query.ids = call->span_ids.count ? call->span_ids : call->trace_ids;
    return store_merge(call->store, &query, result);
}

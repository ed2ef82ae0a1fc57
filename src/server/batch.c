#include "server/batch.h"

#include "base/clock.h"
#include "base/compress.h"
#include "base/units.h"
#include "formats/format.h"
#include "server/ingest.h"

void batch_deinit(struct batch *batch)
{
    vector_for_each(item, &batch->items) {
        profile_deinit(&item->profile);
        vector_deinit(&item->labels);
    }
    vector_deinit(&batch->items);
    arena_deinit(&batch->texts);
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the path */
static void check_keys(struct json_reader *json, const struct pb_member *message,
                       const char *const *path)
{
    const struct pb_member *wanted = pb_find_member(message, span_of(*path));
    CLEANUP(freep) char *unknown = NULL;
    bool is_found = false;
    struct span key;
    for (json_enter_object(json); json_next_member(json, &key);) {
        const struct pb_member *member = pb_find_member(message, key);
        if (!member && !unknown)
            unknown = xasprintf("%.*s", (int)MIN(key.length, STORE_MAX_NAME), key.data);
        is_found |= member == wanted;
        if (!member || member != wanted || !path[1] || json_peek(json) == JSON_TYPE_NULL) {
            json_skip(json);
        } else if (json_peek(json) == JSON_TYPE_ARRAY) {
            for (json_enter_array(json); json_next_item(json);)
                check_keys(json, wanted->message, path + 1);
        } else {
            check_keys(json, wanted->message, path + 1);
        }
    }
    if (unknown && !is_found)
        json_fail(json, "expected the key \"%s\", but found \"%s\"", *path, unknown);
}

struct error *batch_check_json(const struct request *request, const struct pb_member *message,
                               const char *const *path)
{
    if (!request_has_type(request, "application/json"))
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf inflated = {0};
    CLEANUP(json_reader_deinit) struct json_reader json = {0};
    TRY(request_inflate(request, DEFAULT_INFLATED_SIZE, &inflated, &json.text));
    check_keys(&json, message, path);
    return error_wrap(json_finish(&json), "the request's JSON");
}

struct error *batch_add(struct batch *batch, struct batch_item **item)
{
    if (batch->items.count == BATCH_MAX_PROFILES)
        return error_create(ERROR_TOO_LARGE, "the request has more than the limit of %d profiles",
                            BATCH_MAX_PROFILES);
    vector_push(&batch->items, (struct batch_item){0});
    *item = &vector_last(&batch->items);
    return NULL;
}

struct error *batch_check_size(const struct batch *batch)
{
    size_t size = batch->texts.size;
    vector_for_each(item, &batch->items) {
        const struct profile *profile = &item->profile;
        size += profile->strings.arena.size + profile->label_sets.arena.size +
                profile->frames.count * sizeof(struct frame) +
                profile->stacks.count * sizeof(struct stack) +
                profile->samples.count * sizeof(struct sample) +
                profile->values.count * sizeof(int64_t);
    }
    if (size <= BATCH_MAX_MEMORY)
        return NULL;
    return error_create(ERROR_TOO_LARGE, "the request's profiles take more than the limit of %s",
                        format_size(BATCH_MAX_MEMORY).text);
}

struct error *batch_inflate(struct batch *batch, struct span *bytes, struct strbuf *storage)
{
    if (!is_compressed(*bytes))
        return NULL;
    TRY(decompress(*bytes, DEFAULT_INFLATED_SIZE, storage));
    *bytes = strbuf_span(storage);
    batch->inflated += bytes->length;
    if (batch->inflated > DEFAULT_INFLATED_SIZE)
        return error_create(ERROR_TOO_LARGE,
                            "the request's profiles inflate to more than the limit of %s",
                            format_size(DEFAULT_INFLATED_SIZE).text);
    if (is_compressed(*bytes))
        return error_create(ERROR_INPUT, "the profile is compressed twice");
    return NULL;
}

static bool has_nul(struct span text)
{
    return text.length && memchr(text.data, '\0', text.length);
}

struct error *batch_add_label(struct batch *batch, struct span key, struct span value,
                              series_label_vector *labels)
{
    if (span_starts_with(key, "__"))
        return NULL;
    if (has_nul(key) || has_nul(value))
        return error_create(ERROR_USAGE, "a label contains a NUL byte");
    /* One more, for a service that is named twice. */
    if (labels->count > STORE_MAX_LABELS)
        return error_create(ERROR_USAGE, "there are more than the limit of %d labels",
                            STORE_MAX_LABELS);
    if (span_is(key, LABEL_SERVICE_NAME))
        key = span_of(LABEL_SERVICE);
    struct series_label label = {arena_copy(&batch->texts, key.data, key.length),
                                 arena_copy(&batch->texts, value.data, value.length)};
    vector_push(labels, label);
    return store_check_labels(&label, 1);
}

struct error *batch_store(const struct batch *batch, const struct request *request, int64_t time)
{
    CLEANUP(vector_deinit) VECTOR(struct upload) uploads = {0};
    vector_for_each(item, &batch->items) {
        vector_push(&uploads,
                    (struct upload){&item->profile, item->labels.items, item->labels.count,
                                    profile_is_dated(&item->profile) ? item->profile.start : time});
    }
    return store_add_all(request->store, uploads.items, uploads.count);
}

/* Pyroscope's Push: series of labels, each with profiles in pprof. */
#include "formats/format.h"
#include "server/batch.h"
#include "server/go_types.h"
#include "server/ingest.h"
#include "server/rpc.h"
#include "server/senders.h"

enum {
    REQUEST_SERIES = 1,
    SERIES_LABELS = 1,
    SERIES_SAMPLES = 2,
    SAMPLE_PROFILE = 1,
};

static const struct pb_member sample_message[] = {{"raw_profile", SAMPLE_PROFILE, AS_BYTES}, {0}};
static const struct pb_member series_message[] = {
    {"labels", SERIES_LABELS, AS_MESSAGE, rpc_label},
    {"samples", SERIES_SAMPLES, AS_MESSAGE, sample_message},
    {0},
};
static const struct pb_member request_message[] = {
    {"series", REQUEST_SERIES, AS_MESSAGE, series_message},
    {0},
};

/* The last field of that number; empty if there is none. */
static struct error *find_bytes(struct cursor message, uint32_t number, struct span *bytes)
{
    *bytes = span_of("");
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == PB_TAG(number, PB_BYTES))
            *bytes = rpc_bytes(field);
    }
    return cursor_check(&message, "it");
}

/* `kind` is the value of __name__. */
static struct error *read_labels(struct batch *batch, struct cursor series,
                                 series_label_vector *labels, struct span *kind)
{
    struct span service = {0};
    for (struct pb_field field; pb_next(&series, &field);) {
        if (field.tag != PB_TAG(SERIES_LABELS, PB_BYTES))
            continue;
        struct span key;
        struct span value;
        TRY(find_bytes(field.body, RPC_LABEL_NAME, &key));
        TRY(find_bytes(field.body, RPC_LABEL_VALUE, &value));
        if (span_is(key, "__name__"))
            *kind = value;
        if (span_is(key, LABEL_SERVICE_NAME))
            service = value;
        else
            TRY(batch_add_label(batch, key, value, labels));
    }
    TRY(cursor_check(&series, "it"));
    if (!service.length)
        return error_create(ERROR_USAGE, "it has no label " LABEL_SERVICE_NAME);
    /* Last, so that it wins over a label that is called `service`. */
    return batch_add_label(batch, span_of(LABEL_SERVICE), service, labels);
}

static struct error *read_sample(struct batch *batch, struct cursor sample,
                                 const series_label_vector *labels, struct span kind)
{
    struct span bytes;
    TRY(find_bytes(sample, SAMPLE_PROFILE, &bytes));
    CLEANUP(strbuf_deinit) struct strbuf inflated = {0};
    TRY(batch_inflate(batch, &bytes, &inflated));
    if (!bytes.length)
        return NULL;
    struct batch_item *item = NULL;
    TRY(batch_add(batch, &item));
    vector_append(&item->labels, labels->items, labels->count);
    struct read_report report = {0};
    TRY(format_read(bytes, &upload_read_limits, &report, &item->profile));
    if (report.format != &pprof_format)
        return error_create(ERROR_INPUT, "it is %s, not pprof", report.format->name);
    name_go_types(kind, &item->profile);
    return batch_check_size(batch);
}

static struct error *read_series(struct batch *batch, struct cursor series)
{
    CLEANUP(vector_deinit) series_label_vector labels = {0};
    struct span kind = {0};
    TRY(read_labels(batch, series, &labels, &kind));
    size_t number = 1;
    for (struct pb_field field; pb_next(&series, &field);) {
        if (field.tag == PB_TAG(SERIES_SAMPLES, PB_BYTES))
            TRY(error_wrap(read_sample(batch, field.body, &labels, kind), "profile %zu", number++));
    }
    return NULL;
}

static struct error *decode(const struct request *request, struct response *response,
                            struct batch *batch)
{
    CLEANUP(turn_endp) sem_t *turn UNUSED = turn_take(request->decoders);
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    struct span bytes;
    TRY(rpc_read(request, request_message, DEFAULT_INFLATED_SIZE, response, &storage, &bytes));
    TRY(batch_check_json(request, request_message,
                         (const char *[]){"series", "samples", "rawProfile", NULL}));
    struct cursor message = cursor_of(bytes);
    size_t number = 1;
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == PB_TAG(REQUEST_SERIES, PB_BYTES))
            TRY(error_wrap(read_series(batch, field.body), "series %zu", number++));
    }
    return cursor_check(&message, "the request");
}

struct error *handle_pyroscope_push(const struct request *request, struct response *response)
{
    CLEANUP(batch_deinit) struct batch batch = {0};
    TRY(decode(request, response, &batch));
    TRY(batch_store(&batch, request, request->arrival));
    rpc_reply(request, rpc_empty, response);
    return NULL;
}

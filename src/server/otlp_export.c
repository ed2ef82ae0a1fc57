/* OTLP over HTTP: the profiles of many resources, which share one dictionary. */
#include "formats/otlp.h"
#include "profile/merge.h"
#include "server/batch.h"
#include "server/rpc.h"
#include "server/senders.h"

/* A request's profiles share stacks and names, so a few bytes can ask for much copying. */
#define MAX_COPIED_FRAMES 16000000
#define TEXT_BYTES_PER_FRAME 64   /* take about as long to copy */
#define TABLE_ITEMS_PER_FRAME 256 /* take about as long for a new copier to clear */

/* The attributes of a resource that choose its series. Every one is also a label of its samples. */
static const struct {
    const char *attribute, *label;
} series_keys[] = {
    {LABEL_SERVICE, LABEL_SERVICE},
    {"service.version", "version"},
    {"deployment.environment", "env"},
    {"deployment.environment.name", "env"},
    {"host.name", "host"},
    {"telemetry.sdk.language", "language"},
    {"service.instance.id", "instance"},
    {"k8s.namespace.name", "namespace"},
    {"k8s.pod.name", "pod"},
};

/* Empty if the resource has no such text. */
static struct span attribute_of(const struct profile *part, struct label_list resource,
                                const char *key)
{
    for (size_t i = 0; i < resource.count; i++) {
        if (span_is(profile_string(part, resource.items[i].key), key))
            return profile_string(part, resource.items[i].text);
    }
    return span_of("");
}

static struct error *choose_labels(struct batch *batch, const struct profile *part,
                                   struct label_list resource, series_label_vector *labels)
{
    for (size_t i = 0; i < ARRAY_SIZE(series_keys); i++) {
        struct span value = attribute_of(part, resource, series_keys[i].attribute);
        if (value.length)
            TRY(batch_add_label(batch, span_of(series_keys[i].label), value, labels));
    }
    if (attribute_of(part, resource, LABEL_SERVICE).length)
        return NULL;
    /* As OpenTelemetry's own libraries name it. */
    const char *process = attribute_of(part, resource, "process").data;
    CLEANUP(freep) char *name = xasprintf("unknown_service%s%s", *process ? ":" : "", process);
    return batch_add_label(batch, span_of(LABEL_SERVICE), span_of(name), labels);
}

/* What the period measures. A profile without one goes with the period of its own type. */
static struct sample_type period_type_of(const struct profile *part)
{
    return part->period ? part->period_type : part->types.items[0];
}

/*
 * The types of one recording arrive as a profile each. They have to be stored as one: apart, counts
 * with a period and the times beside them would each become `cpu`.
 */
static bool is_same_recording(const struct batch_item *item, const struct profile *part,
                              const series_label_vector *labels)
{
    const struct profile *profile = &item->profile;
    if (profile->start != part->start ||
        (profile->period && part->period && profile->period != part->period) ||
        item->labels.count != labels->count ||
        !span_equal(profile_string(profile, profile->period_type.name),
                    profile_string(part, period_type_of(part).name)))
        return false;
    for (size_t i = 0; i < labels->count; i++) {
        if (strcmp(item->labels.items[i].key, labels->items[i].key) != 0 ||
            strcmp(item->labels.items[i].value, labels->items[i].value) != 0)
            return false;
    }
    return true;
}

static struct error *choose_item(struct batch *batch, const struct profile *part,
                                 const series_label_vector *labels, struct batch_item **item)
{
    for (size_t i = 0; i < batch->items.count; i++) {
        *item = &batch->items.items[i];
        if (is_same_recording(*item, part, labels))
            return NULL;
    }
    TRY(batch_add(batch, item));
    vector_append(&(*item)->labels, labels->items, labels->count);
    (*item)->profile.start = part->start;
    return NULL;
}

static void take_period(struct profile *profile, const struct profile *part)
{
    struct sample_type type = period_type_of(part);
    profile->period = part->period;
    profile->period_type = (struct sample_type){
        profile_add_string(profile, profile_string(part, type.name)),
        profile_add_string(profile, profile_string(part, type.unit)),
    };
}

struct export
{
    struct batch *batch;
    size_t profiles;
    size_t copied; /* in frames */
};

static struct error *charge(struct export *export, size_t frames)
{
    export->copied += frames;
    if (export->copied <= MAX_COPIED_FRAMES)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "the request's profiles together have more than the limit of %d frames",
                        MAX_COPIED_FRAMES);
}

static size_t text_cost(const struct profile_copier *copier, uint32_t id)
{
    return copier->strings[id] ? 0 : profile_string(copier->from, id).length / TEXT_BYTES_PER_FRAME;
}

/* Of the parts of the sample that the copier has not met yet. */
static size_t sample_cost(const struct profile_copier *copier, struct sample sample)
{
    const struct profile *from = copier->from;
    size_t cost = 0;
    for (uint32_t id = sample.stack; !copier->stacks[id]; id = profile_stack(from, id).parent) {
        const struct frame *frame = profile_frame(from, profile_stack(from, id).frame);
        cost += 1 + text_cost(copier, frame->name) + text_cost(copier, frame->file) +
                text_cost(copier, frame->module) + text_cost(copier, frame->build_id);
    }
    struct label_list labels = profile_labels(from, sample.labels);
    for (size_t i = 0; i < labels.count; i++) {
        struct label label = labels.items[i];
        cost += text_cost(copier, label.key) + text_cost(copier, label.text) +
                text_cost(copier, label.unit);
    }
    return cost;
}

static struct error *add_part(void *context, const struct profile *part, struct label_list resource)
{
    struct export *export = context;
    if (++export->profiles > BATCH_MAX_PROFILES)
        return error_create(ERROR_TOO_LARGE, "the request has more than the limit of %d profiles",
                            BATCH_MAX_PROFILES);
    struct sample_type type = part->types.items[0];
    if (!type.name && !part->samples.count)
        return NULL;
    CLEANUP(vector_deinit) series_label_vector labels = {0};
    TRY(choose_labels(export->batch, part, resource, &labels));
    struct batch_item *item = NULL;
    TRY(choose_item(export->batch, part, &labels, &item));

    struct profile *profile = &item->profile;
    if (!profile->period)
        take_period(profile, part);
    profile->duration = MAX(profile->duration, part->duration);
    size_t column =
        profile_add_type(profile, profile_string(part, type.name), profile_string(part, type.unit));
    if (column == STORE_MAX_TYPES)
        return error_create(ERROR_INPUT, "there are more than the limit of %d sample types",
                            STORE_MAX_TYPES);
    size_t table_items = interner_count(&part->strings) + interner_count(&part->label_sets) +
                         part->frames.count + part->stacks.count;
    TRY(charge(export, table_items / TABLE_ITEMS_PER_FRAME));
    CLEANUP(profile_copier_deinit)
    struct profile_copier copier = profile_copier_init(profile, part);
    for (size_t i = 0; i < part->samples.count; i++) {
        TRY(charge(export, sample_cost(&copier, part->samples.items[i])));
        struct sample sample = profile_copy_sample(&copier, part->samples.items[i]);
        value_add(&profile_add_sample(profile, sample)[column], *profile_values(part, i));
    }
    return batch_check_size(export->batch);
}

static struct error *decode(const struct request *request, struct response *response,
                            struct batch *batch, size_t *dropped_values)
{
    CLEANUP(turn_endp) sem_t *turn UNUSED = turn_take(request->decoders);
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    struct span bytes;
    TRY(rpc_read(request, otlp_message, DEFAULT_INFLATED_SIZE, response, &storage, &bytes));
    TRY(batch_check_json(request, otlp_message, (const char *[]){"resourceProfiles", NULL}));
    if (!bytes.length)
        return NULL;
    return otlp_visit_profiles(bytes, add_part, &(struct export){batch}, dropped_values);
}

static const struct pb_member partial_success[] = {{"error_message", 2, AS_STRING}, {0}};
static const struct pb_member response_message[] = {
    {"partial_success", 1, AS_MESSAGE, partial_success},
    {0},
};

/* A partial success that rejects no profile is OTLP's way to warn. */
static void warn_of_dropped(size_t values, struct strbuf *out)
{
    size_t outer = pb_begin(out, response_message->number);
    size_t inner = pb_begin(out, partial_success->number);
    strbuf_printf(out, "attribute values left out, as they are maps or nested arrays: %zu", values);
    pb_end(out, inner);
    pb_end(out, outer);
}

struct error *handle_otlp_export(const struct request *request, struct response *response)
{
    CLEANUP(batch_deinit) struct batch batch = {0};
    size_t dropped_values = 0;
    TRY(decode(request, response, &batch, &dropped_values));
    TRY(batch_store(&batch, request, request->arrival));
    if (dropped_values)
        warn_of_dropped(dropped_values, &response->body);
    rpc_reply(request, response_message, response);
    return NULL;
}

#include "server/ingest.h"

#include "server/server.h"
#include "store/columns.h"

const struct read_limits upload_read_limits = {.stacks = 4000000};

const char *label_key_of(const char *parameter)
{
    static const char prefix[] = "label.";
    static const char *const usual[] = {LABEL_SERVICE, "language", "env", "version", "host"};
    for (size_t i = 0; i < ARRAY_SIZE(usual); i++) {
        if (strcmp(parameter, usual[i]) == 0)
            return parameter;
    }
    return span_starts_with(span_of(parameter), prefix) ? parameter + strlen(prefix) : NULL;
}

static struct error *require(const struct request *request, const char *name)
{
    if (request_parameter(request, name))
        return NULL;
    return error_create(ERROR_USAGE, "the parameter \"%s\" is required: add %s=NAME to the URL",
                        name, name);
}

/* The type of the body is told by its bytes: Content-Type is whatever the client's default is. */
static struct error *decode(const struct request *request, struct read_report *report,
                            struct profile *profile, struct profile *timeline)
{
    struct span bytes = request->body;
    if (!bytes.length)
        return error_create(ERROR_INPUT, "the body is empty; send the profile as the body");
    CLEANUP(turn_endp) sem_t *turn UNUSED = turn_take(request->decoders);
    CLEANUP(strbuf_deinit) struct strbuf inflated = {0};
    TRY(request_inflate(request, DEFAULT_INFLATED_SIZE, &inflated, &bytes));
    if (request->server->is_view)
        return format_read_timeline(bytes, &upload_read_limits, report, profile, timeline);
    return format_read(bytes, &upload_read_limits, report, profile);
}

/* Refusing a parameter that we do not know would lose the profile, so it is named instead. */
static void acknowledge(const struct request *request, const struct profile *profile,
                        const struct read_report *report, struct response *response)
{
    struct json_writer json = response_begin_json(response);
    const char *type = columns_default_type(profile);
    if (type)
        json_add_text(json_key(&json, "type"), type);
    json_add_int(json_key(&json, "skipped_lines"), (int64_t)report->skipped_lines);
    json_begin_array(json_key(&json, "notes"));
    for (size_t i = 0; i < report->note_count; i++)
        json_add_text(&json, profile_text(profile, report->notes[i]));
    json_end_array(&json);
    json_begin_array(json_key(&json, "ignored_parameters"));
    vector_for_each(parameter, &request->parameters) {
        if (!label_key_of(parameter->name) && strcmp(parameter->name, "time") != 0)
            json_add_text(&json, parameter->name);
    }
    json_end_array(&json);
    response_end_json(&json);
}

struct error *handle_upload(const struct request *request, struct response *response)
{
    TRY(require(request, LABEL_SERVICE));
    CLEANUP(vector_deinit) series_label_vector labels = {0};
    vector_for_each(parameter, &request->parameters) {
        const char *key = label_key_of(parameter->name);
        if (key)
            vector_push(&labels, (struct series_label){key, parameter->value});
    }
    int64_t time = request->arrival;
    TRY(request_time(request, "time", &time));

    CLEANUP(profile_deinit) struct profile profile = {0};
    struct read_report report = {0};
    CLEANUP(profile_deinit) struct profile timeline = {0};
    TRY(decode(request, &report, &profile, &timeline));
    if (!request_parameter(request, "time") && profile_is_dated(&profile))
        time = profile.start;

    const char *key = request_header(request, "Idempotency-Key");
    struct upload upload = {&profile,
                            labels.items,
                            labels.count,
                            time,
                            key && *key ? key : NULL,
                            .given_up = &profile,
                            .timeline = &timeline};
    /* This needs the profile, which the store may take. A failure replaces the answer. */
    acknowledge(request, &profile, &report, response);
    return store_add(request->store, &upload);
}

struct error *handle_sentinel_upload(const struct request *request, struct response *response)
{
    TRY(require(request, "language"));
    return handle_upload(request, response);
}

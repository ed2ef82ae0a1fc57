#include "base/json_reader.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/sources.h"
#include "store/store.h"

struct settings {
    const char *service;
    text_vector labels;
    const char *time;
    int64_t retries;
    struct client client;
};

static const struct option_spec flags[] = {
    {"service", 0, OPTION_TEXT, offsetof(struct settings, service), "NAME", NULL,
     "The service that the profiles are of (required)"},
    {"label", 0, OPTION_LIST, offsetof(struct settings, labels), "K=V", NULL,
     "Attach a label; may be repeated"},
    {"time", 0, OPTION_TEXT, offsetof(struct settings, time), "TIME", NULL,
     "When they belong (default: each one's start, else now)"},
    {"retries", 0, OPTION_INTEGER, offsetof(struct settings, retries), "N", "5",
     "How often to try again if the server is busy or away"},
    {0},
};

static struct error *build_target(const struct settings *settings, struct strbuf *target)
{
    if (!settings->service || !*settings->service)
        return error_create(ERROR_USAGE, "name the service, as in --service checkout");
    strbuf_add_text(target, "/api/v1/profiles");
    vector_for_each(label, &settings->labels) {
        const char *equals = strchr(*label, '=');
        if (!equals || equals == *label)
            return error_create(ERROR_USAGE, "--label: \"%s\" is not KEY=VALUE", *label);
        CLEANUP(freep) char *name = xasprintf("label.%.*s", (int)(equals - *label), *label);
        url_add_parameter(target, name, equals + 1);
    }
    url_add_parameter(target, LABEL_SERVICE, settings->service);
    url_add_parameter(target, "time", settings->time);
    return time_flag_check("time", settings->time);
}

/* Passes on what the server left out. Any other answer than its own is no acknowledgement. */
static struct error *read_receipt(const char *name, struct span receipt)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {receipt};
    int64_t skipped = -1;
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        if (span_is(key, "skipped_lines")) {
            skipped = json_read_int(&json);
        } else if (span_is(key, "notes")) {
            for (json_enter_array(&json); json_next_item(&json);) {
                struct span note = json_read_string(&json);
                log_message("%s: %.*s", name, (int)note.length, note.data);
            }
        } else {
            json_skip(&json);
        }
    }
    if (skipped < 0)
        return error_create(ERROR_INPUT, "the server did not answer as Smolder does");
    if (skipped)
        log_message("%s: lines that made no sense were skipped: %lld", name, (long long)skipped);
    return NULL;
}

static struct error *upload(const struct settings *settings, const char *target, const char *path)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    CLEANUP(strbuf_deinit) struct strbuf receipt = {0};
    TRY(source_read_file(path, &bytes));
    struct error *error = client_upload(&settings->client, target, strbuf_span(&bytes), NULL,
                                        settings->retries, &receipt);
    if (!error)
        error = read_receipt(source_name(path), strbuf_span(&receipt));
    return error_wrap(error, "%s", source_name(path));
}

static struct error *run(const void *settings, const text_vector *operands, int *status UNUSED)
{
    if (!operands->count)
        return error_create(ERROR_USAGE, "name a profile to upload, or \"-\" for standard input");
    CLEANUP(strbuf_deinit) struct strbuf target = {0};
    TRY(build_target(settings, &target));
    /* Naming each success tells where to go on after a failure. */
    vector_for_each(path, operands) {
        TRY(upload(settings, strbuf_text(&target), *path));
        log_message("uploaded %s", source_name(*path));
    }
    return NULL;
}

static const struct option_group groups[] = {
    {flags, 0},
    {client_flags, offsetof(struct settings, client)},
    {0},
};

const struct command upload_command = {
    .name = "upload",
    .summary = "Send profiles to a server",
    .operands = "FILE... --service NAME",
    .details = "A FILE is in any readable format; \"-\" is standard input. They are sent in\n"
               "order, up to the first that fails. A key is taken from SMOLDER_API_KEY.",
    .options.groups = groups,
    .settings_size = sizeof(struct settings),
    .run = run,
};

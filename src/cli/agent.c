#include "base/clock.h"
#include "cli/command.h"
#include "cli/sources.h"
#include "cli/watch.h"
#include "formats/format.h"

/* The command's signals wait while an upload does. */
#define UPLOAD_TIME_LIMIT (10 * SECOND)

struct agent_settings {
    struct watch_settings watch;
    struct client client;
};

static struct error *check_client(void *client)
{
    return client_check(client);
}

static struct error *send_upload(void *client, const struct upload *upload)
{
    CLEANUP(strbuf_deinit) struct strbuf target = {0};
    strbuf_add_text(&target, "/api/v1/profiles");
    for (size_t i = 0; i < upload->label_count; i++) {
        struct series_label label = upload->labels[i];
        bool is_service = strcmp(label.key, LABEL_SERVICE) == 0;
        CLEANUP(freep) char *name = xasprintf("%s%s", is_service ? "" : "label.", label.key);
        url_add_parameter(&target, name, label.value);
    }
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    CLEANUP(strbuf_deinit) struct strbuf receipt = {0};
    TRY(format_write(&pprof_format, upload->profile, &(struct write_options){0}, &bytes));
    return client_upload(client, strbuf_text(&target), strbuf_span(&bytes), upload->idempotency_key,
                         0, &receipt);
}

static struct error *run(const void *untyped, const text_vector *command, int *status)
{
    const struct agent_settings *settings = untyped;
    struct client client = settings->client;
    client.time_limit = UPLOAD_TIME_LIMIT;
    struct destination destination = {check_client, send_upload, &client};
    return watch_run(&settings->watch, command, &destination, status);
}

static const struct option_group groups[] = {
    WATCH_OPTION_GROUPS(offsetof(struct agent_settings, watch)),
    {client_flags, offsetof(struct agent_settings, client)},
    {0},
};

const struct command agent_command = {
    .name = "agent",
    .summary = "Profile continuously, and send the profiles to a server",
    .operands = "[-- COMMAND...]",
    .details = WATCH_HELP " A key is taken from SMOLDER_API_KEY.",
    .options = {groups, .from_environment = true, .runs_command = true},
    .settings_size = sizeof(struct agent_settings),
    .run = run,
};

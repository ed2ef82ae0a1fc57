#include "agent/outbox_targets.h"
#include "cli/command.h"
#include "cli/serve_options.h"
#include "cli/watch.h"

/* There is no spool, so what is not stored by then is lost. */
#define STORE_FLUSH_TIME (30 * SECOND)

struct up_settings {
    struct watch_settings watch;
    struct serve_settings serve;
};

struct own_server {
    const struct serve_settings *settings;
    struct serving serving;
};

static struct error *start_server(void *context)
{
    struct own_server *server = context;
    return serving_start(server->settings, &server->serving);
}

static struct error *run(const void *untyped, const text_vector *command, int *status)
{
    const struct up_settings *settings = untyped;
    struct own_server server = {&settings->serve};
    struct destination destination = {
        {outbox_send_to_store, &server.serving.store, .flush_time = STORE_FLUSH_TIME},
        start_server,
        &server};
    struct error *error = watch_run(&settings->watch, command, &destination, status);
    serving_stop(&server.serving);
    return error;
}

static const struct option_group groups[] = {
    WATCH_OPTION_GROUPS(offsetof(struct up_settings, watch)),
    {serve_options, offsetof(struct up_settings, serve)},
    {0},
};

const struct command up_command = {
    .name = "up",
    .summary = "Profile continuously, keep the profiles, and serve the page",
    .operands = "[-- COMMAND...]",
    .details = WATCH_HELP,
    .options = {groups, .from_environment = true, .runs_command = true},
    .settings_size = sizeof(struct up_settings),
    .run = run,
};

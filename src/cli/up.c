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
    struct serve_settings settings;
    struct serving serving;
};

static struct error *start_server(void *context, struct metrics_source metrics)
{
    struct own_server *server = context;
    server->settings.more_metrics = metrics;
    return serving_start(&server->settings, &server->serving);
}

static void stop_server(void *context)
{
    serving_stop(&((struct own_server *)context)->serving);
}

static struct error *run(const void *untyped, const text_vector *command, int *status)
{
    const struct up_settings *settings = untyped;
    struct own_server server = {settings->serve};
    CLEANUP(freep) char *folder = NULL;
    TRY(choose_store_folder(settings->serve.data, &folder));
    struct destination destination = {
        .outbox = {outbox_send_to_store, &server.serving.store, .flush_time = STORE_FLUSH_TIME},
        .folder = folder,
        .serves = true,
        .open = start_server,
        .close = stop_server,
        .context = &server,
    };
    return watch_run(&settings->watch, command, &destination, status);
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

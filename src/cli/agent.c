#include "agent/outbox_targets.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/sources.h"
#include "cli/watch.h"
#include "server/exporter.h"
#include "server/loopback.h"

struct agent_settings {
    struct watch_settings watch;
    struct client client;
    const char *spool;
    int64_t max_spool_size;
    const char *metrics_listen;
};

static const struct option_spec own_flags[] = {
    {"spool", 0, OPTION_TEXT, offsetof(struct agent_settings, spool), "DIR", NULL,
     "Where profiles wait for the server (default: see above)"},
    {"max-spool-size", 0, OPTION_SIZE, offsetof(struct agent_settings, max_spool_size), "SIZE",
     "256MiB", "Then the oldest are dropped; 0 for no disk"},
    {"metrics-listen", 0, OPTION_TEXT, offsetof(struct agent_settings, metrics_listen), "HOST:PORT",
     NULL, "Serve /metrics and /healthz here, without a key"},
    {0},
};

struct exporting {
    int listener; /* -1 if none was asked for, or the exporter has it */
    struct strbuf address;
    struct exporter *exporter;
};

static struct error *start_exporting(void *context, struct metrics_source metrics)
{
    struct exporting *exporting = context;
    int listener = exporting->listener;
    if (listener < 0 || !metrics.write)
        return NULL;
    exporting->listener = -1;
    TRY(exporter_create(listener, metrics, &exporting->exporter));
    log_message("metrics are at http://%s/metrics", strbuf_text(&exporting->address));
    return NULL;
}

static void stop_exporting(void *context)
{
    struct exporting *exporting = context;
    if (exporting->exporter)
        exporter_destroy(MOVE(exporting->exporter));
    closep(&exporting->listener);
    strbuf_deinit(&exporting->address);
}

static struct error *run(const void *untyped, const text_vector *command, int *status)
{
    const struct agent_settings *settings = untyped;
    if (settings->spool && !*settings->spool)
        return error_create(ERROR_USAGE,
                            "--spool needs a folder; for none, give --max-spool-size 0");
    CLEANUP(connection_close) struct connection connection = {0};
    struct client client = settings->client;
    client.connection = &connection;
    TRY(client_check(&client));

    struct spool_options spool = {{settings->spool}, (uint64_t)settings->max_spool_size};
    CLEANUP(freep) char *shared = NULL;
    if (!settings->spool && spool.max_size) {
        log_error(error_wrap(spool_default_path(&shared), "without --spool, profiles wait only in "
                                                          "memory, where a restart loses them"));
        spool.place = (struct spool_place){shared, client_server(&client)};
    }
    CLEANUP(stop_exporting) struct exporting exporting = {-1};
    /* They are only counts, so they may be offered beyond loopback without a key. */
    if (settings->metrics_listen)
        TRY(error_wrap(loopback_listen(settings->metrics_listen, true, &exporting.listener,
                                       &exporting.address),
                       "--metrics-listen"));
    struct destination destination = {
        .outbox = {outbox_send_to_server, &client, spool},
        .folder = settings->spool ? settings->spool : shared,
        .open = start_exporting,
        .close = stop_exporting,
        .context = &exporting,
    };
    return watch_run(&settings->watch, command, &destination, status);
}

static const struct option_group groups[] = {
    WATCH_OPTION_GROUPS(offsetof(struct agent_settings, watch)),
    {client_flags, offsetof(struct agent_settings, client)},
    {own_flags, 0},
    {0},
};

const struct command agent_command = {
    .name = "agent",
    .summary = "Profile continuously, and send the profiles to a server",
    .operands = "[-- COMMAND...]",
    .details =
        WATCH_HELP " A key is taken from SMOLDER_API_KEY.\n\n"
                   "While the server is away, profiles wait on disk, and outlive a restart: in\n"
                   "/var/lib/smolder/spool for root, and otherwise in smolder/spool under\n"
                   "XDG_STATE_HOME or ~/.local/state. At the end, sending goes on for at most 5 s.",
    .options = {groups, .from_environment = true, .runs_command = true},
    .settings_size = sizeof(struct agent_settings),
    .run = run,
};

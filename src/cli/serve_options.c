#include "cli/serve_options.h"

#include <unistd.h>

#include "analysis/source_file.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "formats/format.h"
#include "server/loopback.h"
#include "server/public_url.h"
#include "server/scraper.h"
#include "server/server.h"
#include "store/sqlite/sqlite_keys.h"
#include "store/sqlite/sqlite_store.h"

enum {
    MOST_CONNECTIONS = 10000,
    VIEW_CONNECTIONS = 256,
};

#define FIELD(name) offsetof(struct serve_settings, name)

const struct option_spec serve_options[] = {
    {"listen", 0, OPTION_TEXT, FIELD(listen), "HOST:PORT", USUAL_ADDRESS,
     "Beyond loopback only with a key; port 0 picks a free one"},
    {"public-url", 0, OPTION_TEXT, FIELD(public_url), "URL", NULL,
     "Where people reach the page, for an assistant's links (default: the Host asked for)"},
    {"metrics-listen", 0, OPTION_TEXT, FIELD(metrics_listen), "HOST:PORT", NULL,
     "Also serve /metrics here, where it needs no key"},
    {"keys-file", 0, OPTION_TEXT, FIELD(keys_file), "FILE", NULL,
     "More keys, as ROLE KEY lines; changes count at once"},
    {"tls-cert", 0, OPTION_TEXT, FIELD(tls_cert), "FILE", NULL,
     "Serve HTTPS with this PEM certificate and its chain"},
    {"tls-key", 0, OPTION_TEXT, FIELD(tls_key), "FILE", NULL, "The certificate's private key"},
    {"max-connections", 0, OPTION_INTEGER, FIELD(max_connections), "N", "256",
     "Further ones are closed"},
    {"idle-timeout", 0, OPTION_DURATION, FIELD(idle_timeout), "DURATION", "30s",
     "A silent connection is closed after this"},
    {"data", 0, OPTION_TEXT, FIELD(data), "DIR", NULL,
     "The store's folder (default: ~/.local/share/smolder; for root, /var/lib/smolder)"},
    {"scrape", 0, OPTION_LIST, FIELD(scrape), "URL", NULL,
     "Pull a Go program's profiles from here; ?service=NAME names it"},
    {"scrape-interval", 0, OPTION_DURATION, FIELD(scrape_interval), "DURATION", "10s",
     "How often to pull them"},
    {"retention", 0, OPTION_DURATION, FIELD(retention), "DURATION", "30d",
     "Drop profiles older than this; 0 keeps all"},
    {"max-disk", 0, OPTION_SIZE, FIELD(max_disk), "SIZE", NULL,
     "Drop the oldest profiles to keep the store within this"},
    {"max-series", 0, OPTION_INTEGER, FIELD(max_series), "N", "100000",
     "Refuse uploads that would make more series; 0 for no limit"},
    {"max-upload-size", 0, OPTION_SIZE, FIELD(max_upload_size), "SIZE", "32MiB",
     "The largest upload, as it is sent"},
    {"max-uploads-per-minute", 0, OPTION_INTEGER, FIELD(max_uploads_per_minute), "N", "6000",
     "For each key; 0 for no limit"},
    SOURCE_PATH_OPTION(FIELD(source_paths)),
    {0},
};

/* Root ignores HOME, which sudo may have kept: its files do not belong in a user's folder. */
text_vector source_paths_or_variable(text_vector given)
{
    static const char *variable;
    variable = getenv("SMOLDER_SOURCE_PATH");
    return given.count || !variable || !*variable ? given : (text_vector){&variable, 1};
}

struct error *choose_store_folder(const char *given, char **folder)
{
    const char *data_home = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
    if (given && !*given)
        return error_create(ERROR_USAGE, "the name of the store's folder is empty");
    if (given)
        *folder = xstrdup(given);
    else if (geteuid() == 0)
        *folder = xstrdup("/var/lib/smolder");
    else if (data_home && *data_home == '/')
        *folder = xasprintf("%s/smolder", data_home);
    else if (home && *home == '/')
        *folder = xasprintf("%s/.local/share/smolder", home);
    else
        return error_create(ERROR_USAGE, "HOME is not set, so name the store's folder with --data");
    return NULL;
}

static struct sqlite_store_limits store_limits(const struct serve_settings *settings)
{
    struct sqlite_store_limits limits = SQLITE_STORE_LIMITS;
    limits.retention = settings->retention;
    limits.disk = settings->max_disk;
    limits.series = settings->max_series;
    limits.upkeep_interval = SECOND;
    return limits;
}

static struct error *prepare_guard(const struct serve_settings *settings, const char *folder,
                                   struct serving *serving)
{
    if (settings->max_connections < 1 || settings->max_connections > MOST_CONNECTIONS)
        return error_create(ERROR_USAGE, "--max-connections must be from 1 to %d",
                            MOST_CONNECTIONS);
    if (settings->idle_timeout < SECOND || settings->idle_timeout > 86400 * SECOND)
        return error_create(ERROR_USAGE, "--idle-timeout must be from 1s to 1d");
    if (!settings->tls_cert != !settings->tls_key)
        return error_create(ERROR_USAGE, "--tls-cert and --tls-key must be given together");
    if (settings->tls_cert)
        TRY(tls_identity_read(settings->tls_cert, settings->tls_key, &serving->tls));
    serving->keys = sqlite_keys_open(folder);
    return guard_create(serving->keys, settings->keys_file, settings->max_uploads_per_minute,
                        &serving->guard);
}

static struct error *start_server(const struct serve_settings *settings, const char *folder,
                                  int listener, struct serving *serving)
{
    struct server_options options = {
        .store = serving->store,
        .folder = folder,
        .guard = serving->guard,
        .tls = settings->tls_cert ? &serving->tls : NULL,
        .limits = {settings->max_upload_size, settings->max_connections, settings->idle_timeout},
        .public_url = settings->public_url,
        .source_paths = settings->source_paths,
        .more_metrics = settings->more_metrics,
    };
    serving->server = server_create(&options);
    TRY(server_listen(serving->server, listener));
    if (!settings->metrics_listen)
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf bound = {0};
    bool has_keys = guard_asks_for_keys(serving->guard);
    TRY(error_wrap(loopback_listen(settings->metrics_listen, has_keys, &listener, &bound),
                   "--metrics-listen"));
    TRY(server_listen_for_metrics(serving->server, listener));
    log_message("metrics are at http://%s/metrics", strbuf_text(&bound));
    return NULL;
}

static struct error *announce(const struct serving *serving)
{
    CLEANUP(freep) char *line = xasprintf("listening on %s\n", strbuf_text(&serving->url));
    return file_write("-", span_of(line));
}

static struct error *start(const struct serve_settings *settings, struct serving *serving)
{
    if (settings->max_upload_size <= 0)
        return error_create(ERROR_USAGE, "--max-upload-size must be more than 0");
    if (settings->max_disk && settings->max_disk < SQLITE_STORE_MIN_DISK)
        return error_create(ERROR_USAGE, "--max-disk must be at least 1MB, or 0 for no limit");
    if (settings->public_url)
        TRY(error_wrap(public_url_check(settings->public_url), "--public-url"));
    TRY(error_wrap(source_check_folders(&settings->source_paths), "--source-path"));
    TRY(scraper_create(&settings->scrape, settings->scrape_interval, &serving->scraper));
    CLEANUP(freep) char *folder = NULL;
    TRY(choose_store_folder(settings->data, &folder));

    /* The address comes first, so that a wrong one leaves no folder behind. */
    strbuf_printf(&serving->url, "%s://", settings->tls_cert ? "https" : "http");
    TRY(prepare_guard(settings, folder, serving));
    int listener = -1;
    TRY(loopback_listen(settings->listen, guard_asks_for_keys(serving->guard), &listener,
                        &serving->url));
    struct error *error = sqlite_store_open(folder, store_limits(settings), &serving->store);
    if (error) {
        closep(&listener);
        return error;
    }
    TRY(start_server(settings, folder, listener, serving));
    TRY(scraper_start(serving->scraper, serving->store));
    return announce(serving);
}

struct error *serving_start(const struct serve_settings *settings, struct serving *serving)
{
    *serving = (struct serving){0};
    struct error *error = start(settings, serving);
    if (error)
        serving_stop(serving);
    return error;
}

struct error *serving_check_view(const char *listen, const text_vector *source_paths)
{
    if (listen && !loopback_has_address(listen))
        return error_create(ERROR_USAGE,
                            "--listen %s: view asks for no key, so it takes only HOST:PORT on "
                            "loopback (127.0.0.1, [::1] or localhost); from another machine, "
                            "use an SSH tunnel",
                            listen);
    return error_wrap(source_check_folders(source_paths), "--source-path");
}

static struct error *start_view(const char *listen, const text_vector *source_paths,
                                struct serving *serving)
{
    TRY(guard_create(NULL, NULL, 0, &serving->guard));
    strbuf_add_text(&serving->url, "http://");
    int listener = -1;
    struct error *error =
        loopback_listen(listen ? listen : USUAL_ADDRESS, false, &listener, &serving->url);
    if (error && !listen) {
        error_destroy(error);
        error = loopback_listen("127.0.0.1:0", false, &listener, &serving->url);
    }
    TRY(error);
    struct server_options options = {
        .store = serving->store,
        .folder = "",
        .guard = serving->guard,
        /* A dropped file crosses no network, so it may be as large as it may inflate to. */
        .limits = {DEFAULT_INFLATED_SIZE, VIEW_CONNECTIONS, 30 * SECOND},
        .source_paths = *source_paths,
        .is_view = true,
    };
    serving->server = server_create(&options);
    TRY(server_listen(serving->server, listener));
    return announce(serving);
}

struct error *serving_start_view(struct store *store, const char *listen,
                                 const text_vector *source_paths, struct serving *serving)
{
    *serving = (struct serving){.store = store};
    struct error *error = start_view(listen, source_paths, serving);
    if (error)
        serving_stop(serving);
    return error;
}

sigset_t serving_hold_signals(void)
{
    /* Neither a closed log nor a limit on file size may end the server: the write fails instead. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigset_t stoppers;
    sigemptyset(&stoppers);
    sigaddset(&stoppers, SIGINT);
    sigaddset(&stoppers, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stoppers, NULL);
    return stoppers;
}

void serving_stop(struct serving *serving)
{
    if (serving->scraper)
        scraper_destroy(MOVE(serving->scraper));
    if (serving->server)
        server_stop(MOVE(serving->server));
    if (serving->guard)
        guard_destroy(MOVE(serving->guard));
    if (serving->keys)
        key_store_close(MOVE(serving->keys));
    tls_identity_deinit(&serving->tls);
    if (serving->store)
        store_close(MOVE(serving->store));
    strbuf_deinit(&serving->url);
}

#include "cli/serve_options.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "server/loopback.h"
#include "server/server.h"
#include "store/sqlite/sqlite_store.h"

#define FIELD(name) offsetof(struct serve_settings, name)

const struct option_spec serve_options[] = {
    {"listen", 0, OPTION_TEXT, FIELD(listen), "HOST:PORT", "127.0.0.1:4747",
     "A loopback address; port 0 picks a free one"},
    {"data", 0, OPTION_TEXT, FIELD(data), "DIR", NULL,
     "The store's folder (default: ~/.local/share/smolder; for root, /var/lib/smolder)"},
    {"retention", 0, OPTION_DURATION, FIELD(retention), "DURATION", "30d",
     "Drop profiles older than this; 0 keeps all"},
    {"max-disk", 0, OPTION_SIZE, FIELD(max_disk), "SIZE", NULL,
     "Drop the oldest profiles to keep the store within this"},
    {"max-series", 0, OPTION_INTEGER, FIELD(max_series), "N", "100000",
     "Refuse uploads that would make more series; 0 for no limit"},
    {"max-upload-size", 0, OPTION_SIZE, FIELD(max_upload_size), "SIZE", "32MiB",
     "The largest upload, as it is sent"},
    {"max-uploads-per-minute", 0, OPTION_INTEGER, FIELD(max_uploads_per_minute), "N", "6000",
     "0 for no limit"},
    {0},
};

/* Root ignores HOME, which sudo may have kept: its files do not belong in a user's folder. */
struct error *choose_store_folder(const char *given, char **folder)
{
    const char *data_home = getenv("XDG_DATA_HOME");
    const char *home = getenv("HOME");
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

static struct error *start(const struct serve_settings *settings, struct serving *serving)
{
    if (settings->max_upload_size <= 0)
        return error_create(ERROR_USAGE, "--max-upload-size must be more than 0");
    if (settings->max_disk && settings->max_disk < SQLITE_STORE_MIN_DISK)
        return error_create(ERROR_USAGE, "--max-disk must be at least 1MB, or 0 for no limit");
    CLEANUP(freep) char *folder = NULL;
    TRY(choose_store_folder(settings->data, &folder));

    /* The address comes first, so that a wrong one leaves no folder behind. */
    CLEANUP(strbuf_deinit) struct strbuf line = {0};
    strbuf_add_text(&line, "listening on ");
    int listener = -1;
    TRY(loopback_listen(settings->listen, &listener, &line));
    struct error *error = sqlite_store_open(folder, store_limits(settings), &serving->store);
    if (error) {
        closep(&listener);
        return error;
    }
    struct server_limits limits = {settings->max_upload_size, settings->max_uploads_per_minute};
    TRY(server_start(listener, serving->store, limits, &serving->server));
    strbuf_add_char(&line, '\n');
    return file_write("-", strbuf_span(&line));
}

struct error *serving_start(const struct serve_settings *settings, struct serving *serving)
{
    *serving = (struct serving){0};
    struct error *error = start(settings, serving);
    if (error)
        serving_stop(serving);
    return error;
}

void serving_stop(struct serving *serving)
{
    if (serving->server)
        server_stop(MOVE(serving->server));
    if (serving->store)
        store_close(MOVE(serving->store));
}

/* The flags that `serve` and `up` share, and the running server that they, or `view`, describe. */
#pragma once

#include <signal.h>

#include "base/prometheus.h"
#include "cli/options.h"
#include "server/tls.h"
#include "store/store.h"

#define USUAL_ADDRESS "127.0.0.1:4747"

/* clang-format off */
#define SOURCE_PATH_OPTION(offset) \
    {"source-path", 0, OPTION_LIST, (offset), "DIR", NULL, \
     "Show source from beneath this folder; repeat, or join with :"}
/* clang-format on */

struct serve_settings {
    const char *listen;
    const char *public_url;
    const char *metrics_listen;
    const char *keys_file;
    const char *tls_cert;
    const char *tls_key;
    int64_t max_connections;
    int64_t idle_timeout;
    const char *data; /* NULL for the user's default folder */
    text_vector scrape;
    int64_t scrape_interval;
    int64_t retention;
    int64_t max_disk;
    int64_t max_series;
    int64_t max_upload_size;
    int64_t max_uploads_per_minute;
    text_vector source_paths;
    struct metrics_source more_metrics; /* no flag sets it */
};

/* Fills a struct serve_settings. */
extern const struct option_spec serve_options[];

/* The folders that were given, else SMOLDER_SOURCE_PATH's. The result is borrowed. */
text_vector source_paths_or_variable(text_vector given);

/* The folder that --data names, or the default one if `given` is NULL. The caller frees it. */
MUST_USE struct error *choose_store_folder(const char *given, char **folder);

/* `{0}` is a stopped one. */
struct serving {
    struct store *store; /* the caller may use it too, until serving_stop */
    struct key_store *keys;
    struct guard *guard;
    struct tls_identity tls;
    struct server *server;
    struct scraper *scraper;
    struct strbuf url;
};

/*
 * Opens the store, starts answering in background threads, and prints "listening on URL" on
 * standard output. The threads block every signal, no disposition is changed, and every descriptor
 * is close-on-exec. A failure leaves `serving` stopped.
 */
MUST_USE struct error *serving_start(const struct serve_settings *settings,
                                     struct serving *serving);
/*
 * The same for a store that is open already, which it takes over even if it fails: on loopback,
 * with no keys. A NULL `listen` is the usual address, or a free port if that is taken.
 */
MUST_USE struct error *serving_start_view(struct store *store, const char *listen,
                                          const text_vector *source_paths, struct serving *serving);
/* Finds the faults in those two, before any work is spent on filling the store. */
MUST_USE struct error *serving_check_view(const char *listen, const text_vector *source_paths);
/* For a command that does nothing but serve: returns the signals to wait for, which it blocks. */
sigset_t serving_hold_signals(void);
/* Lets the requests in progress finish, and closes the store. Also for CLEANUP. */
void serving_stop(struct serving *serving);

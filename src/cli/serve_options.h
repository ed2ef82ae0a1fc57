/* The flags that `serve` and `up` share, and the running server that they describe. */
#pragma once

#include "cli/options.h"
#include "server/tls.h"
#include "store/store.h"

struct serve_settings {
    const char *listen;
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
};

/* Fills a struct serve_settings. */
extern const struct option_spec serve_options[];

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
};

/*
 * Opens the store, starts answering in background threads, and prints "listening on URL" on
 * standard output. The threads block every signal, no disposition is changed, and every descriptor
 * is close-on-exec. A failure leaves `serving` stopped.
 */
MUST_USE struct error *serving_start(const struct serve_settings *settings,
                                     struct serving *serving);
/* Lets the requests in progress finish, and closes the store. Also for CLEANUP. */
void serving_stop(struct serving *serving);

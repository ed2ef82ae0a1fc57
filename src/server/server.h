/* The HTTP server. docs/server.md describes its routes and limits. */
#pragma once

#include "base/prometheus.h"
#include "server/guard.h"
#include "server/tls.h"
#include "store/store.h"

struct server;

struct server_limits {
    int64_t upload_size; /* bytes in a body, as it is sent */
    int64_t connections;
    int64_t idle_time;
};

/* What it points to must outlive the server, except `folder`. */
struct server_options {
    struct store *store;
    const char *folder; /* the store's; "" if it has none */
    struct guard *guard;
    const struct tls_identity *tls; /* NULL for plain HTTP */
    struct server_limits limits;
    const char *public_url;   /* that has passed public_url_check; or NULL */
    text_vector source_paths; /* the folders whose source it may show; see source_file.h */
    bool is_view;             /* it shows the user's own files, whatever their times */
    struct metrics_source more_metrics; /* optional; served after its own */
};

/* It answers nobody until it is given a listener. */
struct server *server_create(const struct server_options *options);
/*
 * Answers on `listener`, which it takes over even if it fails, in threads that block every signal.
 * Call each at most once. The second serves only /metrics and the probes, to anyone, without TLS.
 */
MUST_USE struct error *server_listen(struct server *server, int listener);
MUST_USE struct error *server_listen_for_metrics(struct server *server, int listener);
/* Stops accepting, gives the requests in progress a few seconds to finish, and frees it. */
void server_stop(struct server *server);

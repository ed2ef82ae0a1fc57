/* The HTTP server. docs/server.md describes its routes and limits. */
#pragma once

#include "store/store.h"

struct server;

struct server_limits {
    int64_t upload_size;        /* bytes in a body, as it is sent */
    int64_t uploads_per_minute; /* 0 for no limit */
};

/*
 * Answers on `listener`, which it takes over even if it fails, in threads that block every signal.
 * The store must outlive it.
 */
MUST_USE struct error *server_start(int listener, struct store *store, struct server_limits limits,
                                    struct server **server);
/* Stops accepting, gives the requests in progress a few seconds to finish, and frees it. */
void server_stop(struct server *server);

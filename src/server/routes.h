/*
 * What the server answers. To add a route, write a handler and give it a row in routes.c. An
 * analysis needs neither: each is served under /api/v1/ by its name, as are the listings in
 * query.c.
 */
#pragma once

#include "server/http.h"
#include "store/role.h"

enum route_kind {
    ROUTE_PROBE,  /* GET or HEAD, under any Host: it tells nothing of the data */
    ROUTE_PAGE,   /* GET or HEAD */
    ROUTE_QUERY,  /* GET or HEAD, a few at a time */
    ROUTE_UPLOAD, /* POST, within the limits on size and rate */
    ROUTE_CALL,   /* a query by POST, with a small body */
};

struct route {
    enum route_kind kind;
    /* Runs once the whole body is there, in many threads at once. An error replaces the body. */
    struct error *(*handle)(const struct request *request, struct response *response);
    enum role role; /* that a key must have; admin if the row names none */
    /* Rewrites an error's response for a protocol that has its own form of them; or NULL. */
    void (*reword)(const struct request *request, const struct error *error,
                   struct response *response);
    bool has_many_paths; /* of the client's choosing, so metrics must not be kept for each */
    bool checks_origin;  /* always; others trust a key that a browser would not send by itself */
};

/* NULL if there is none. */
const struct route *route_find(const char *path);

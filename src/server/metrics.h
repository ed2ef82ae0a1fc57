/* What the server counts about itself, for Prometheus. Thread-safe. */
#pragma once

#include "server/http.h"

/* A request that has been answered. */
struct answered {
    const char *route; /* one of a fixed few: never a path that a client made up */
    unsigned status;
    bool is_upload;
    int64_t received; /* bytes in its body */
    int64_t duration;
};

/* `folder` is the store's. */
struct metrics *metrics_create(const char *folder);
void metrics_destroy(struct metrics *metrics);
void metrics_count(struct metrics *metrics, const struct answered *answered);

MUST_USE struct error *handle_metrics(const struct request *request, struct response *response);

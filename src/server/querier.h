/* Pyroscope's querier service, which Grafana's data source calls. See docs/senders.md. */
#pragma once

#include "server/http.h"

#define QUERIER_PATH "/querier.v1.QuerierService/"

/* Both are for any path that begins with QUERIER_PATH. */
bool querier_has_method(const char *path);
MUST_USE struct error *handle_querier(const struct request *request, struct response *response);

/* The routes that take uploads in other people's protocols. See docs/senders.md. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_pyroscope_ingest(const struct request *request,
                                               struct response *response);
MUST_USE struct error *handle_pyroscope_push(const struct request *request,
                                             struct response *response);
MUST_USE struct error *handle_otlp_export(const struct request *request, struct response *response);

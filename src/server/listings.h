/* The routes that say what the store holds. Each sorts its answer by name. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_services(const struct request *request, struct response *response);
MUST_USE struct error *handle_types(const struct request *request, struct response *response);
/* The keys; or with `key`, that label's values. */
MUST_USE struct error *handle_labels(const struct request *request, struct response *response);

/* The routes that answer for many services at once, from query/. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_overview(const struct request *request, struct response *response);
MUST_USE struct error *handle_versions(const struct request *request, struct response *response);
MUST_USE struct error *handle_regressions(const struct request *request, struct response *response);

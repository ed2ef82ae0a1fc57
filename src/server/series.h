/* The route that gives values over time. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_series(const struct request *request, struct response *response);

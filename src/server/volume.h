/* The route that says which labels cause the volume. */
#pragma once

#include "server/http.h"

/* Series, profiles and totals by label key; or with `key`, by that label's value. */
MUST_USE struct error *handle_volume(const struct request *request, struct response *response);

/* The routes that take profiles. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_upload(const struct request *request, struct response *response);
/* The same, but `language` is required too. */
MUST_USE struct error *handle_sentinel_upload(const struct request *request,
                                              struct response *response);

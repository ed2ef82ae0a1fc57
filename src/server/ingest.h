/* The routes that take profiles. */
#pragma once

#include "server/http.h"

/* The label that an upload's parameter sets, or NULL. */
const char *label_key_of(const char *parameter);

MUST_USE struct error *handle_upload(const struct request *request, struct response *response);
/* The same, but `language` is required too. */
MUST_USE struct error *handle_sentinel_upload(const struct request *request,
                                              struct response *response);

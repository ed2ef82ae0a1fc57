/* What the page needs to know of the server before it asks anything else. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_about(const struct request *request, struct response *response);

/* The Model Context Protocol over HTTP: a message in each request, and no session or stream. */
#pragma once

#include "server/http.h"

MUST_USE struct error *handle_mcp(const struct request *request, struct response *response);

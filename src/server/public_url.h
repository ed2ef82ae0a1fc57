/* Where people reach the page, for links that leave the server. */
#pragma once

#include "server/http.h"

/* Whether a link could begin with it. Faults are ERROR_USAGE. */
MUST_USE struct error *public_url_check(const char *url);
/*
 * The server's `public_url`, or else what the request was sent to. It ends in a slash, and the
 * caller frees it. NULL if the Host header is absent, or is not a host and a port.
 */
char *public_url_of(const struct request *request);

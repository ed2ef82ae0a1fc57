/*
 * Keeps the server to this machine. It asks for no key, so it must not listen anywhere else; nor
 * may a web page from elsewhere reach it through the user's browser, whether directly or by
 * pointing its own name at 127.0.0.1.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/*
 * Listens on "HOST:PORT", where HOST is `localhost` or a loopback address, with IPv6 in brackets.
 * Appends the URL, with the port that was picked if PORT is 0. The socket is close-on-exec.
 */
MUST_USE struct error *loopback_listen(const char *address, int *listener, struct strbuf *url);

/* Takes a request's Host and Origin headers, or NULL for one it lacks. Fails as ERROR_PERMISSION.
 */
MUST_USE struct error *loopback_check_request(const char *host, const char *origin);

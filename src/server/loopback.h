/*
 * Keeps a server that asks for no key to this machine. It must not listen anywhere else; nor may a
 * web page from elsewhere reach it through the user's browser, whether directly or by pointing its
 * own name at 127.0.0.1.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/*
 * Listens on "HOST:PORT", where HOST is `localhost` or an address, with IPv6 in brackets; an empty
 * one is 0.0.0.0. Only if `has_keys` may it be beyond loopback. Appends HOST:PORT, with the port
 * that was picked if PORT is 0. The socket is close-on-exec.
 */
MUST_USE struct error *loopback_listen(const char *address, bool has_keys, int *listener,
                                       struct strbuf *bound);

/* Whether it is HOST:PORT with a HOST on loopback. */
bool loopback_has_address(const char *address);

/* Whether an Origin header names the same server as the Host header, which may be NULL. */
bool origin_is_own(const char *origin, const char *host);
/* The same as an ERROR_PERMISSION. A NULL `origin` passes. */
MUST_USE struct error *origin_check(const char *origin, const char *host);
/* Takes a request's Host and Origin headers, or NULL for none. Fails as ERROR_PERMISSION. */
MUST_USE struct error *loopback_check_request(const char *host, const char *origin);

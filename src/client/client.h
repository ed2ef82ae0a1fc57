/* Talking to a Smolder server. Errors name the server, and pass on the cause that it gave. */
#pragma once

#include "base/units.h"
#include "client/transfer.h"

#define DEFAULT_SERVER "http://127.0.0.1:4747"

/* Borrowed. What is NULL comes from the environment, as the key does: SMOLDER_API_KEY. */
struct client {
    const char *server;  /* else SMOLDER_SERVER, else DEFAULT_SERVER */
    const char *trusted; /* a PEM file; else SMOLDER_SERVER_CA, else the system's authorities */
    int64_t time_limit;  /* for each request; 0 for the usual */
    struct connection *connection; /* or NULL, for a new one each time */
};

/* The server's URL, wherever it comes from. */
const char *client_server(const struct client *client);
/* Finds what is wrong with the URL or the key, without a request. */
MUST_USE struct error *client_check(const struct client *client);

/* `target` is a path with its parameters, such as "/api/v1/types?from=0". Replaces `body`. */
MUST_USE struct error *client_get(const struct client *client, const char *target,
                                  struct strbuf *body);
/* Posts a question, once. `headers` are "Name: value". Replaces `body`. */
MUST_USE struct error *client_post(const struct client *client, const char *target,
                                   const text_vector *headers, struct span bytes,
                                   struct strbuf *body);
/* A random one, for client_upload. */
MUST_USE struct error *client_make_key(struct short_text *key);
/*
 * Posts `bytes`, and tries again up to `retries` times while the server is busy or out of reach,
 * saying so on standard error. Every try has the same Idempotency-Key, so they count once: `key`,
 * or a random one if that is NULL.
 */
MUST_USE struct error *client_upload(const struct client *client, const char *target,
                                     struct span bytes, const char *key, int64_t retries,
                                     struct strbuf *body);

/* One try at an upload. */
struct attempt {
    int cancel_fd; /* it fails as soon as this is readable */
    /* What came of it: */
    int64_t retry_after; /* 0 unless the server named a wait */
    bool is_over_rate;
};

/*
 * Posts a profile once, for a sender that has its own retries. It succeeds only if the answer is
 * Smolder's receipt. ERROR_INPUT and ERROR_TOO_LARGE mean that this profile will never be taken,
 * and ERROR_SYSTEM that the server is away or busy. Other kinds say which setting to correct.
 */
MUST_USE struct error *client_offer(const struct client *client, const char *target,
                                    struct span bytes, const char *key, struct attempt *attempt);

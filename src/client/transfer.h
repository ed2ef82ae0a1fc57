/*
 * One HTTP or HTTPS request. Thread-safe. Redirects are never followed, so a request's headers
 * reach only the host that it names.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"

/* Keeps a connection open from one transfer to the next. `{0}` has none. For one thread at a time.
 */
struct connection {
    void *pool;
    bool needs_bundle; /* the system's folder of authorities was not enough */
};

/* Leaves it usable. */
void connection_close(struct connection *connection);

struct transfer {
    const char *url;
    text_vector headers;     /* "Name: value" */
    const struct span *body; /* to POST; NULL to GET */
    const char *trusted;     /* a PEM file of the authorities to trust; NULL for the system's */
    int64_t time_limit;
    size_t size_limit;             /* of the reply's body */
    const int *cancel_fd;          /* or NULL. The transfer fails as soon as it is readable */
    struct connection *connection; /* or NULL, for one that ends with the transfer */
    /*
     * Or NULL. Sees the body of a 200 whenever it has grown, and removes what it has dealt with,
     * which then does not count towards the limit. False fails the transfer.
     */
    bool (*take)(void *context, struct strbuf *body);
    void *context;
};

/* `{0}` is an empty one. */
struct reply {
    long status;
    int64_t retry_after; /* 0 unless the server named a wait */
    struct strbuf body;
};

void reply_deinit(struct reply *reply);

/*
 * Succeeds if a whole reply came, whatever its status. `reply` must be empty. ERROR_SYSTEM is a
 * fault of the network, which a retry may pass. Messages do not repeat the URL.
 */
MUST_USE struct error *transfer_run(const struct transfer *transfer, struct reply *reply);

/* The parts of an http or https URL, borrowed from it. */
struct url {
    struct span base;  /* all before the query, less any slashes at its end */
    struct span host;  /* with its port, and without a user or password */
    struct span query; /* without the `?` */
};

/* Faults are ERROR_USAGE. */
MUST_USE struct error *url_parse(const char *text, struct url *url);
/* Appends `?name=value` or `&name=value`, escaped; or nothing, if `value` is NULL. */
void url_add_parameter(struct strbuf *url, const char *name, const char *value);

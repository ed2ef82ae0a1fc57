#include "server/loopback.h"

#include <arpa/inet.h>
#include <errno.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Returns the host of "HOST[:PORT]", for the caller to free. `port` is NULL if there is none. */
static char *split_host(const char *authority, const char **port)
{
    const char *colon = strrchr(authority, ':');
    *port = colon && !strchr(colon, ']') ? colon + 1 : NULL;
    return *port ? xmemdup(authority, (size_t)(colon - authority)) : xstrdup(authority);
}

/* No name is looked up: whoever owns a name can point it at loopback. */
static bool parse_loopback(const char *host, union address *address)
{
    *address = (union address){.v6 = {0}};
    if (strcasecmp(host, "localhost") == 0)
        host = "127.0.0.1";
    if (strcmp(host, "[::1]") == 0) {
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_addr = in6addr_loopback;
        return true;
    }
    address->v4.sin_family = AF_INET;
    return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1 &&
           ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static in_port_t *port_of(union address *address)
{
    return address->any.sa_family == AF_INET ? &address->v4.sin_port : &address->v6.sin6_port;
}

/* Returns 0 or an errno, and puts the port that it got in `address`. */
static int bind_and_listen(int fd, union address *address)
{
    socklen_t size = address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
    int on = 1;
    if (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) != 0 ||
        bind(fd, &address->any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address->any, &size) != 0)
        return errno;
    return 0;
}

struct error *loopback_listen(const char *address, int *listener, struct strbuf *url)
{
    const char *port_text;
    CLEANUP(freep) char *host = split_host(address, &port_text);
    if (!port_text)
        return error_create(ERROR_USAGE, "cannot listen on \"%s\": it is not HOST:PORT", address);
    int64_t port = 0;
    TRY(error_wrap(parse_integer(port_text, 0, UINT16_MAX, &port), "the port of %s", address));
    union address parsed;
    if (!parse_loopback(host, &parsed))
        return error_create(ERROR_PERMISSION,
                            "refusing to listen on %s: the server asks for no key, so it listens "
                            "only on loopback (127.0.0.1, [::1] or localhost); reach it from "
                            "elsewhere through an SSH tunnel",
                            address);
    *port_of(&parsed) = htons((uint16_t)port);

    int fd = socket(parsed.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int failure = fd < 0 ? errno : bind_and_listen(fd, &parsed);
    if (failure) {
        closep(&fd);
        return error_from_errno(failure, "cannot listen on %s", address);
    }
    strbuf_printf(url, "http://%s:%d", host, ntohs(*port_of(&parsed)));
    *listener = fd;
    return NULL;
}

struct error *loopback_check_request(const char *host, const char *origin)
{
    /* Any port will do, since a tunnel changes it. */
    const char *port;
    CLEANUP(freep) char *name = host ? split_host(host, &port) : NULL;
    union address address;
    if (name && !parse_loopback(name, &address))
        return error_create(ERROR_PERMISSION,
                            "the Host header is \"%s\", but this server answers only to "
                            "localhost and loopback addresses",
                            host);
    CLEANUP(freep) char *own_origin = host ? xasprintf("http://%s", host) : NULL;
    if (origin && (!own_origin || strcasecmp(origin, own_origin) != 0))
        return error_create(ERROR_PERMISSION,
                            "the Origin header is \"%s\", but only this server's own page may "
                            "call it from a browser",
                            origin);
    return NULL;
}

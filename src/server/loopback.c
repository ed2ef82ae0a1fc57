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
static bool parse_host(const char *host, union address *address)
{
    *address = (union address){.v6 = {0}};
    size_t length = strlen(host);
    if (host[0] == '[' && host[length - 1] == ']') {
        CLEANUP(freep) char *inside = xmemdup(host + 1, length - 2);
        address->v6.sin6_family = AF_INET6;
        return inet_pton(AF_INET6, inside, &address->v6.sin6_addr) == 1;
    }
    if (strcasecmp(host, "localhost") == 0)
        host = "127.0.0.1";
    address->v4.sin_family = AF_INET;
    return inet_pton(AF_INET, host, &address->v4.sin_addr) == 1;
}

static bool is_loopback(const char *host)
{
    union address address;
    if (!parse_host(host, &address))
        return false;
    if (address.any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address.v6.sin6_addr);
    return ntohl(address.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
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

struct error *loopback_listen(const char *address, bool has_keys, int *listener,
                              struct strbuf *bound)
{
    const char *port_text;
    CLEANUP(freep) char *host = split_host(address, &port_text);
    if (!port_text)
        return error_create(ERROR_USAGE, "cannot listen on \"%s\": it is not HOST:PORT", address);
    int64_t port = 0;
    TRY(error_wrap(parse_integer(port_text, 0, UINT16_MAX, &port), "the port of %s", address));
    if (!has_keys && !is_loopback(host))
        return error_create(ERROR_PERMISSION,
                            "refusing to listen on %s: with no key, the server listens only on "
                            "loopback (127.0.0.1, [::1] or localhost); make one with `smolder keys "
                            "create`, or give --keys-file",
                            address);
    const char *named = *host ? host : "0.0.0.0";
    union address parsed;
    if (!parse_host(named, &parsed))
        return error_create(ERROR_USAGE,
                            "cannot listen on %s: the host must be localhost or an address, such "
                            "as 0.0.0.0 or [::]",
                            address);
    *port_of(&parsed) = htons((uint16_t)port);

    int fd = socket(parsed.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int failure = fd < 0 ? errno : bind_and_listen(fd, &parsed);
    if (failure) {
        closep(&fd);
        return error_from_errno(failure, "cannot listen on %s", address);
    }
    strbuf_printf(bound, "%s:%d", named, ntohs(*port_of(&parsed)));
    *listener = fd;
    return NULL;
}

bool loopback_has_address(const char *address)
{
    const char *port;
    CLEANUP(freep) char *host = split_host(address, &port);
    return port && is_loopback(host);
}

bool origin_is_own(const char *origin, const char *host)
{
    /* Either scheme, since a proxy may end TLS for us. */
    static const char *const schemes[] = {"http://", "https://"};
    for (size_t i = 0; host && i < ARRAY_SIZE(schemes); i++) {
        size_t length = strlen(schemes[i]);
        if (strncasecmp(origin, schemes[i], length) == 0 && strcasecmp(origin + length, host) == 0)
            return true;
    }
    return false;
}

struct error *origin_check(const char *origin, const char *host)
{
    if (origin && !origin_is_own(origin, host))
        return error_create(ERROR_PERMISSION,
                            "the Origin header is \"%s\", but only this server's own page may "
                            "call it from a browser",
                            origin);
    return NULL;
}

struct error *loopback_check_request(const char *host, const char *origin)
{
    /* Any port will do, since a tunnel changes it. */
    const char *port;
    CLEANUP(freep) char *name = host ? split_host(host, &port) : NULL;
    if (name && !is_loopback(name))
        return error_create(ERROR_PERMISSION,
                            "the Host header is \"%s\", but this server answers only to "
                            "localhost and loopback addresses",
                            host);
    return origin_check(origin, host);
}

#include "server/public_url.h"

#include <microhttpd.h>

#include "client/transfer.h"
#include "server/server.h"

enum {
    MAX_HOST = 255,
    MAX_PORT_DIGITS = 5,
    MAX_URL = 512,
};

#define DIGITS "0123456789"
#define ALPHANUMERIC DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

/* The length of the HOST or HOST:PORT that it begins with; 0 if there is none. */
static size_t authority_length(const char *text)
{
    size_t length = strspn(text, ALPHANUMERIC ".-_");
    if (*text == '[') {
        size_t inside = strspn(text + 1, DIGITS "abcdefABCDEF:.");
        length = inside && text[1 + inside] == ']' ? inside + 2 : 0;
    }
    if (!length || length > MAX_HOST)
        return 0;
    size_t digits = text[length] == ':' ? strspn(text + length + 1, DIGITS) : 0;
    bool has_port =
        digits && digits <= MAX_PORT_DIGITS && strtol(text + length + 1, NULL, 10) <= UINT16_MAX;
    return has_port ? length + 1 + digits : length;
}

struct error *public_url_check(const char *url)
{
    TRY(url_parse(url, &(struct url){0}));
    if (strlen(url) > MAX_URL)
        return error_create(ERROR_USAGE, "it is longer than the limit of %d bytes", MAX_URL);
    const char *host = strchr(url, '/') + 2;
    const char *path = host + authority_length(host);
    if (path == host || (*path && *path != '/') || path[strspn(path, ALPHANUMERIC "/.-_~%")])
        return error_create(ERROR_USAGE,
                            "it must be a host with an optional port and path, such as "
                            "https://example.com/smolder: no password, ? or #, and %%XX for other "
                            "punctuation");
    return NULL;
}

char *public_url_of(const struct request *request)
{
    const char *given = request->server->public_url;
    if (given)
        return xasprintf("%s%s", given, span_ends_with(span_of(given), "/") ? "" : "/");
    const char *host = request_header(request, MHD_HTTP_HEADER_HOST);
    if (!host || !*host || host[authority_length(host)])
        return NULL;
    return xasprintf("%s://%s/", request->server->tls ? "https" : "http", host);
}

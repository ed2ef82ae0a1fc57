#include "client/transfer.h"

#include <ctype.h>
#include <curl/curl.h>
#include <dlfcn.h>
#include <pthread.h>

#include "base/clock.h"
#include "base/units.h"

#define LIBRARY "libcurl.so.4"
#define CONNECT_TIME_LIMIT (10 * SECOND)

/* clang-format off */
#define CURL_FUNCTIONS(X) \
    X(global_init) X(easy_init) X(easy_setopt) X(easy_getinfo) X(easy_strerror) X(easy_cleanup) \
    X(multi_init) X(multi_add_handle) X(multi_perform) X(multi_poll) X(multi_info_read) \
    X(multi_remove_handle) X(multi_cleanup) X(slist_append) X(slist_free_all)
/* clang-format on */

/* Loaded on first use: it and TLS take milliseconds to load, and most commands need neither. */
static struct {
    bool is_loaded;
#define DECLARE(name) __typeof__(curl_##name) *(name);
    CURL_FUNCTIONS(DECLARE)
#undef DECLARE
} curl;

static void load_curl(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        return;
    size_t missing = 0;
#define FIND(name)                             \
    curl.name = dlsym(library, "curl_" #name); \
    missing += !curl.name;
    CURL_FUNCTIONS(FIND)
#undef FIND
    curl.is_loaded = !missing && curl.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

void reply_deinit(struct reply *reply)
{
    strbuf_deinit(&reply->body);
    *reply = (struct reply){0};
}

void connection_close(struct connection *connection)
{
    if (connection->pool)
        curl.multi_cleanup(MOVE(connection->pool));
}

struct exchange {
    const struct transfer *transfer;
    struct reply *reply;
    CURL *easy;
    CURLM *multi;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE];
};

static void exchange_deinit(struct exchange *exchange)
{
    curl.multi_remove_handle(exchange->multi, exchange->easy);
    curl.easy_cleanup(exchange->easy);
    curl.slist_free_all(exchange->headers);
}

static size_t receive(char *bytes, size_t size, size_t count, void *opaque)
{
    const struct exchange *exchange = opaque;
    struct strbuf *body = &exchange->reply->body;
    if (size * count > exchange->transfer->size_limit - body->length)
        return 0;
    strbuf_add(body, bytes, size * count);
    const struct transfer *transfer = exchange->transfer;
    long status = 0;
    if (transfer->take)
        curl.easy_getinfo(exchange->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status == 200 && !transfer->take(transfer->context, body))
        return 0;
    return size * count;
}

/* A proxy's loopback is not ours. */
static void exempt_loopback_from_proxy(CURL *easy)
{
    const char *exempt = getenv("no_proxy");
    exempt = exempt ? exempt : getenv("NO_PROXY");
    if (exempt && strcmp(exempt, "*") == 0)
        return;
    CLEANUP(freep) char *hosts = xasprintf("localhost,127.0.0.1,::1,%s", exempt ? exempt : "");
    curl.easy_setopt(easy, CURLOPT_NOPROXY, hosts);
}

/*
 * libcurl parses the system's whole bundle for each new connection, which costs ten times the
 * handshake. The system's folder usually has the same authorities, and only the needed one is read.
 */
static bool skips_bundle(const struct transfer *transfer)
{
    return !transfer->trusted && transfer->connection && !transfer->connection->needs_bundle;
}

static void configure(struct exchange *exchange)
{
    const struct transfer *transfer = exchange->transfer;
    CURL *easy = exchange->easy;
    vector_for_each(header, &transfer->headers)
        exchange->headers = allocated(curl.slist_append(exchange->headers, *header));
    curl.easy_setopt(easy, CURLOPT_URL, transfer->url);
    curl.easy_setopt(easy, CURLOPT_HTTPHEADER, exchange->headers);
    curl.easy_setopt(easy, CURLOPT_USERAGENT, "smolder/" SMOLDER_VERSION);
    curl.easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl.easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)(CONNECT_TIME_LIMIT / MILLISECOND));
    curl.easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)(transfer->time_limit / MILLISECOND));
    curl.easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->detail);
    curl.easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive);
    curl.easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    exempt_loopback_from_proxy(easy);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Or else a cancelled transfer would still wait for its name server. */
    curl.easy_setopt(easy, CURLOPT_QUICK_EXIT, (long)(transfer->cancel_fd != NULL));
#endif
    if (transfer->trusted) {
        curl.easy_setopt(easy, CURLOPT_CAINFO, transfer->trusted);
        curl.easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    if (skips_bundle(transfer))
        curl.easy_setopt(easy, CURLOPT_CAINFO, NULL);
    if (transfer->body) {
        curl.easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)transfer->body->length);
        curl.easy_setopt(easy, CURLOPT_POSTFIELDS, transfer->body->data);
    }
}

static struct error *explain(const struct exchange *exchange, CURLcode code)
{
    const char *cause = *exchange->detail ? exchange->detail : curl.easy_strerror(code);
    switch (code) {
    case CURLE_OK:
        return NULL;
    case CURLE_WRITE_ERROR:
        return error_create(ERROR_TOO_LARGE, "the reply is larger than the limit of %s",
                            format_size((int64_t)exchange->transfer->size_limit).text);
    case CURLE_COULDNT_CONNECT:
        return error_create(ERROR_SYSTEM, "cannot connect; is it running?");
    case CURLE_PEER_FAILED_VERIFICATION:
        return error_create(ERROR_PERMISSION, "its certificate is not trusted (%s)", cause);
    case CURLE_URL_MALFORMAT:
    case CURLE_SSL_CACERT_BADFILE:
        return error_create(ERROR_USAGE, "%s", cause);
    default:
        return error_create(ERROR_SYSTEM, "%s", cause);
    }
}

static struct error *perform(struct exchange *exchange)
{
    const int *cancel_fd = exchange->transfer->cancel_fd;
    CURLMcode code = curl.multi_add_handle(exchange->multi, exchange->easy);
    while (code == CURLM_OK) {
        int count;
        code = curl.multi_perform(exchange->multi, &count);
        const CURLMsg *done = curl.multi_info_read(exchange->multi, &count);
        if (done)
            return explain(exchange, done->data.result);
        struct curl_waitfd cancel = {cancel_fd ? *cancel_fd : -1, CURL_WAIT_POLLIN};
        if (code == CURLM_OK)
            code = curl.multi_poll(exchange->multi, &cancel, cancel_fd != NULL, 1000, NULL);
        if (cancel.revents)
            return error_create(ERROR_SYSTEM, "the request was cancelled");
    }
    return error_create(ERROR_SYSTEM, "libcurl failed with code %d", (int)code);
}

static struct error *exchange_once(const struct transfer *transfer, struct reply *reply)
{
    CLEANUP(connection_close) struct connection own = {0};
    struct connection *connection = transfer->connection ? transfer->connection : &own;
    if (!connection->pool)
        connection->pool = allocated(curl.multi_init());
    CLEANUP(exchange_deinit)
    struct exchange exchange = {transfer, reply, allocated(curl.easy_init()), connection->pool};
    configure(&exchange);
    TRY(perform(&exchange));
    curl_off_t seconds = 0;
    curl.easy_getinfo(exchange.easy, CURLINFO_RESPONSE_CODE, &reply->status);
    curl.easy_getinfo(exchange.easy, CURLINFO_RETRY_AFTER, &seconds);
    reply->retry_after = seconds > 0 ? MIN(seconds, INT32_MAX) * SECOND : 0;
    return NULL;
}

struct error *transfer_run(const struct transfer *transfer, struct reply *reply)
{
    TRY(url_parse(transfer->url, &(struct url){0}));
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_curl);
    if (!curl.is_loaded)
        return error_create(ERROR_UNSUPPORTED, "cannot load " LIBRARY "; install libcurl4");
    struct error *error = exchange_once(transfer, reply);
    if (!error || error->kind != ERROR_PERMISSION || !skips_bundle(transfer))
        return error;
    error_destroy(error);
    transfer->connection->needs_bundle = true;
    return exchange_once(transfer, reply);
}

struct error *url_parse(const char *text, struct url *url)
{
    if (!span_starts_with(span_of(text), "http://") && !span_starts_with(span_of(text), "https://"))
        return error_create(ERROR_USAGE, "\"%s\" does not begin with http:// or https://", text);
    const char *host = strchr(text, '/') + 2;
    const char *host_end = host + strcspn(host, "/?#");
    const char *at = memrchr(host, '@', (size_t)(host_end - host));
    host = at ? at + 1 : host;
    if (host == host_end)
        return error_create(ERROR_USAGE, "\"%s\" names no host", text);
    const char *end = host_end + strcspn(host_end, "?#");
    const char *query = end + (*end == '?');
    while (end[-1] == '/')
        end--;
    *url = (struct url){
        .base = {text, (size_t)(end - text)},
        .host = {host, (size_t)(host_end - host)},
        .query = {query, strcspn(query, "#")},
    };
    return NULL;
}

static void add_escaped(struct strbuf *url, const char *text)
{
    for (; *text; text++) {
        if (isalnum((unsigned char)*text) || strchr("-._~", *text))
            strbuf_add_char(url, *text);
        else
            strbuf_printf(url, "%%%02X", (unsigned char)*text);
    }
}

void url_add_parameter(struct strbuf *url, const char *name, const char *value)
{
    if (!value)
        return;
    strbuf_add_char(url, strchr(strbuf_text(url), '?') ? '&' : '?');
    add_escaped(url, name);
    strbuf_add_char(url, '=');
    add_escaped(url, value);
}

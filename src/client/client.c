#include "client/client.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/json_reader.h"
#include "base/log.h"
#include "base/units.h"

#define TIME_LIMIT (300 * SECOND)
#define REPLY_SIZE_LIMIT MiB(256)
#define RECEIPT_SIZE_LIMIT KiB(256)
#define FIRST_WAIT (250 * MILLISECOND)
#define LONGEST_WAIT (60 * SECOND)

static const char *setting(const char *given, const char *variable, const char *fallback)
{
    const char *value = given ? given : getenv(variable);
    return value && *value ? value : fallback;
}

const char *client_server(const struct client *client)
{
    return setting(client->server, "SMOLDER_SERVER", DEFAULT_SERVER);
}

/* A request that can be sent more than once. */
struct call {
    struct transfer transfer;
    struct span host;
    char *url;
    char *authorization; /* NULL without a key */
};

static void call_deinit(struct call *call)
{
    vector_deinit(&call->transfer.headers);
    free(call->url);
    free(call->authorization);
}

static struct error *add_key(struct call *call)
{
    const char *key = setting(NULL, "SMOLDER_API_KEY", NULL);
    if (!key)
        return NULL;
    for (const unsigned char *byte = (const unsigned char *)key; *byte; byte++) {
        if (*byte <= ' ' || *byte > '~')
            return error_create(ERROR_USAGE, "SMOLDER_API_KEY has a blank, a line break or "
                                             "another character that no key has");
    }
    call->authorization = xasprintf("Authorization: Bearer %s", key);
    vector_push(&call->transfer.headers, call->authorization);
    return NULL;
}

static struct error *call_init(const struct client *client, const char *target, struct call *call)
{
    struct url server;
    TRY(error_wrap(url_parse(client_server(client), &server), "the server's URL"));
    call->host = server.host;
    call->url = xasprintf("%.*s%s", (int)server.base.length, server.base.data, target);
    call->transfer = (struct transfer){
        .url = call->url,
        .trusted = setting(client->trusted, "SMOLDER_SERVER_CA", NULL),
        .time_limit = client->time_limit ? client->time_limit : TIME_LIMIT,
        .size_limit = REPLY_SIZE_LIMIT,
        .connection = client->connection,
    };
    return add_key(call);
}

static enum error_kind kind_of_status(long status, bool is_upload)
{
    switch (status) {
    case 400:
        return is_upload ? ERROR_INPUT : ERROR_USAGE;
    case 401:
    case 403:
        return ERROR_PERMISSION;
    case 404:
        return is_upload ? ERROR_INPUT : ERROR_NOT_FOUND;
    case 413:
        return ERROR_TOO_LARGE;
    case 429:
    case 502:
    case 503:
    case 504:
        return ERROR_SYSTEM;
    default:
        return ERROR_INPUT;
    }
}

static struct error *explain_refusal(const struct call *call, const struct reply *reply)
{
    enum error_kind kind = kind_of_status(reply->status, call->transfer.body != NULL);
    if (reply->status / 100 == 3)
        return error_create(kind,
                            "it redirects (status %ld), which is not followed; give the "
                            "final URL",
                            reply->status);
    CLEANUP(json_reader_deinit) struct json_reader json = {strbuf_span(&reply->body)};
    struct span cause = {0};
    if (json_find_member(&json, "error"))
        cause = json_read_string(&json);
    if (!cause.length)
        return error_create(kind, "it answered with status %ld, and not as Smolder does",
                            reply->status);
    return error_create(
        kind, "%.*s%s", (int)MIN(cause.length, KiB(4)), cause.data,
        kind == ERROR_PERMISSION && !call->authorization ? "; SMOLDER_API_KEY is not set" : "");
}

static struct error *call_send(const struct call *call, int64_t *retry_after, struct strbuf *body)
{
    CLEANUP(reply_deinit) struct reply reply = {0};
    struct error *error = transfer_run(&call->transfer, &reply);
    if (!error && reply.status != 200)
        error = explain_refusal(call, &reply);
    *retry_after = reply.retry_after;
    strbuf_deinit(body);
    *body = reply.body;
    reply.body = (struct strbuf){0};
    return error_wrap(error, "the server at %.*s", (int)call->host.length, call->host.data);
}

struct error *client_check(const struct client *client)
{
    CLEANUP(call_deinit) struct call call = {0};
    return call_init(client, "/", &call);
}

struct error *client_get(const struct client *client, const char *target, struct strbuf *body)
{
    CLEANUP(call_deinit) struct call call = {0};
    TRY(call_init(client, target, &call));
    return call_send(&call, &(int64_t){0}, body);
}

struct error *client_post(const struct client *client, const char *target,
                          const text_vector *headers, struct span bytes, struct strbuf *body)
{
    CLEANUP(call_deinit) struct call call = {0};
    TRY(call_init(client, target, &call));
    call.transfer.body = &bytes;
    vector_append(&call.transfer.headers, headers->items, headers->count);
    return call_send(&call, &(int64_t){0}, body);
}

struct error *client_make_key(struct short_text *key)
{
    uint64_t random[2];
    if (getrandom(random, sizeof(random), 0) != sizeof(random))
        return error_from_errno(errno, "cannot make an idempotency key");
    snprintf(key->text, sizeof(key->text), "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return NULL;
}

struct error *client_upload(const struct client *client, const char *target, struct span bytes,
                            const char *key, int64_t retries, struct strbuf *body)
{
    struct short_text random;
    TRY(client_make_key(&random));
    CLEANUP(freep) char *header = xasprintf("Idempotency-Key: %s", key ? key : random.text);
    CLEANUP(call_deinit) struct call call = {0};
    TRY(call_init(client, target, &call));
    call.transfer.body = &bytes;
    vector_push(&call.transfer.headers, header);
    vector_push(&call.transfer.headers, "Content-Type: application/octet-stream");
    for (int64_t backoff = FIRST_WAIT;; backoff = MIN(2 * backoff, LONGEST_WAIT)) {
        int64_t wait = 0;
        CLEANUP(error_destroyp) struct error *error = call_send(&call, &wait, body);
        if (!error || error->kind != ERROR_SYSTEM || retries-- <= 0)
            return MOVE(error);
        wait = MIN(MAX(wait, backoff), LONGEST_WAIT);
        log_message("%s (trying again in %s)", error->message, format_duration(wait).text);
        nanosleep(&(struct timespec){wait / SECOND, wait % SECOND}, NULL);
    }
}

static bool reply_has(const struct reply *reply, const char *member)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {strbuf_span(&reply->body)};
    return json_find_member(&json, member);
}

/* Takes `error`. */
static struct error *advise(struct error *error, enum error_kind kind, const char *advice)
{
    struct error *advised = error_create(kind, "%s (%s)", error->message, advice);
    error_destroy(error);
    return advised;
}

#define CHECK_THE_URL "check --server or SMOLDER_SERVER"

static struct error *judge_silence(struct error *error)
{
    if (error->kind == ERROR_PERMISSION)
        return advise(error, ERROR_PERMISSION,
                      "give its authority with --server-ca, and a name that it bears in --server");
    if (error->kind == ERROR_USAGE)
        return advise(error, ERROR_USAGE, "check --server and --server-ca");
    if (error->kind == ERROR_TOO_LARGE)
        return advise(error, ERROR_NOT_FOUND, CHECK_THE_URL);
    if (error->kind == ERROR_SYSTEM)
        return advise(error, ERROR_SYSTEM, "if this lasts, " CHECK_THE_URL);
    return error;
}

/* Whatever else listens at a wrong URL must not make a profile count as stored, or as rejected. */
static struct error *judge_reply(const struct call *call, const struct reply *reply)
{
    long status = reply->status;
    if (status == 200 && reply_has(reply, "ignored_parameters"))
        return NULL;
    struct error *error = explain_refusal(call, reply);
    if (status == 401 || status == 403)
        return advise(error, ERROR_PERMISSION,
                      "check --server, and that SMOLDER_API_KEY is a key that may upload");
    /* A proxy's limit on sizes is as final as the server's. */
    if (status == 413 || (status == 400 && reply_has(reply, "error")))
        return error;
    if (status != 408 && status != 429 && status < 500)
        return advise(error, ERROR_NOT_FOUND, CHECK_THE_URL);
    error->kind = ERROR_SYSTEM;
    return error;
}

struct error *client_offer(const struct client *client, const char *target, struct span bytes,
                           const char *key, struct attempt *attempt)
{
    CLEANUP(freep) char *header = xasprintf("Idempotency-Key: %s", key);
    CLEANUP(call_deinit) struct call call = {0};
    TRY(call_init(client, target, &call));
    call.transfer.body = &bytes;
    call.transfer.size_limit = RECEIPT_SIZE_LIMIT;
    call.transfer.cancel_fd = &attempt->cancel_fd;
    vector_push(&call.transfer.headers, header);
    vector_push(&call.transfer.headers, "Content-Type: application/octet-stream");
    CLEANUP(reply_deinit) struct reply reply = {0};
    struct error *error = transfer_run(&call.transfer, &reply);
    /* With it go the address and the authorities that libcurl remembers, which may be mended. */
    if (error && client->connection)
        connection_close(client->connection);
    error = error ? judge_silence(error) : judge_reply(&call, &reply);
    attempt->retry_after = reply.retry_after;
    attempt->is_over_rate = reply.status == 429;
    return error_wrap(error, "the server at %.*s", (int)call.host.length, call.host.data);
}

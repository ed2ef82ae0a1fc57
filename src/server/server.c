/*
 * Connections, and the life of a request: admit it by its headers, gather its body, run its route,
 * reply. Each connection has a thread, so a route may block; uploads that wait together share a
 * commit.
 */
#include "server/server.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "server/loopback.h"
#include "server/rate_limit.h"
#include "server/routes.h"

enum {
    MAX_CONNECTIONS = 256,
    MAX_HEADER_BYTES = 64 << 10,
    IDLE_SECONDS = 30,
    BODY_SECONDS = 300,
    STOP_SECONDS = 5,
    /* These two bound the memory that work in progress takes. Neither waits for the other. */
    MAX_DECODERS = 4,
    MAX_QUERIES = 4,
};

/* Of all bodies in memory; or two of the largest, if that is more. */
#define BODY_BUDGET ((int64_t)MiB(256))
/*
 * A client that is still sending may never see our refusal if we hang up, so we read and drop this
 * much more than the largest body before we do.
 */
#define DRAIN_ALLOWANCE ((int64_t)MiB(256))

struct server {
    struct MHD_Daemon *daemon;
    struct store *store;
    struct server_limits limits;
    struct rate_limit upload_rate;
    sem_t decoders;
    sem_t queries;
    _Atomic int64_t body_bytes;
    atomic_int exchanges;
    atomic_bool stopping;
};

/* One request and its response. */
struct exchange {
    struct request request;
    struct response response;
    const struct route *route;
    struct error *error; /* once it is set, the body is dropped and the route does not run */
    struct strbuf body;
    int64_t received;
    int64_t deadline;
};

static void drop_body(struct server *server, struct exchange *exchange)
{
    server->body_bytes -= (int64_t)exchange->body.length;
    strbuf_deinit(&exchange->body);
}

static struct error *check_size(const struct server *server, int64_t size)
{
    if (size <= server->limits.upload_size)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "the upload is larger than the limit of %s (--max-upload-size)",
                        format_size(server->limits.upload_size).text);
}

static bool too_long_to_drain(const struct server *server, int64_t size)
{
    return size - DRAIN_ALLOWANCE > server->limits.upload_size;
}

/* 0 if the body comes in chunks. The library has refused a length that is not a number. */
static int64_t declared_size(const struct request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoll(length, NULL, 10) : 0;
}

static struct error *check_method(struct exchange *exchange, const char *method)
{
    bool uploads = exchange->route->kind == ROUTE_UPLOAD;
    if (uploads ? strcmp(method, "POST") == 0
                : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return NULL;
    exchange->response.status = MHD_HTTP_METHOD_NOT_ALLOWED;
    exchange->response.allow = uploads ? "POST" : "GET, HEAD";
    return error_create(ERROR_USAGE, "%s takes %s, not %s", exchange->request.path,
                        uploads ? "POST" : "GET", method);
}

static struct error *check_rate(struct server *server, struct response *response)
{
    int64_t wait = rate_limit_take(&server->upload_rate, clock_monotonic());
    if (!wait)
        return NULL;
    response->status = MHD_HTTP_TOO_MANY_REQUESTS;
    response->retry_seconds = (wait + SECOND - 1) / SECOND;
    return error_create(ERROR_TOO_LARGE,
                        "over the rate limit of %" PRId64
                        " uploads a minute (--max-uploads-per-minute)",
                        server->limits.uploads_per_minute);
}

static struct error *admit(struct server *server, struct exchange *exchange, const char *method)
{
    struct request *request = &exchange->request;
    exchange->route = route_find(request->path);
    if (!exchange->route || exchange->route->kind != ROUTE_PROBE)
        TRY(loopback_check_request(request_header(request, MHD_HTTP_HEADER_HOST),
                                   request_header(request, MHD_HTTP_HEADER_ORIGIN)));
    if (!exchange->route)
        return error_create(ERROR_NOT_FOUND, "there is no route %s", request->path);
    TRY(check_method(exchange, method));
    TRY(request_read_parameters(request));
    if (exchange->route->kind != ROUTE_UPLOAD)
        return NULL;
    TRY(check_size(server, declared_size(request)));
    return check_rate(server, &exchange->response);
}

static struct error *gather(struct server *server, struct exchange *exchange, struct span bytes)
{
    if (exchange->route->kind != ROUTE_UPLOAD)
        return error_create(ERROR_USAGE, "%s takes no body", exchange->request.path);
    TRY(check_size(server, exchange->received));
    strbuf_add_span(&exchange->body, bytes);
    server->body_bytes += (int64_t)bytes.length;
    int64_t held = atomic_load(&server->body_bytes);
    if (held > BODY_BUDGET && held / 2 > server->limits.upload_size)
        return error_create(ERROR_SYSTEM, "too many large uploads are in progress; try again");
    return NULL;
}

static struct error *run_route(struct server *server, struct exchange *exchange)
{
    CLEANUP(turn_endp) sem_t *turn = NULL;
    if (exchange->route->kind == ROUTE_QUERY)
        turn = turn_take(&server->queries);
    exchange->request.body = strbuf_span(&exchange->body);
    return exchange->route->handle(&exchange->request, &exchange->response);
}

static enum MHD_Result reply(struct server *server, struct exchange *exchange)
{
    if (!exchange->error)
        exchange->error = run_route(server, exchange);
    drop_body(server, exchange);
    if (exchange->error && exchange->error->kind == ERROR_SYSTEM)
        log_message("%s: %s", exchange->request.path, exchange->error->message);
    if (exchange->error)
        response_set_error(&exchange->response, exchange->error);
    return response_send(&exchange->response, &exchange->request) ? MHD_YES : MHD_NO;
}

static struct exchange *exchange_create(struct server *server, struct MHD_Connection *connection,
                                        const char *path)
{
    struct exchange *exchange = xcalloc(1, sizeof(*exchange));
    exchange->request = (struct request){
        .connection = connection,
        .path = path,
        .arrival = clock_wall(),
        .store = server->store,
        .decoders = &server->decoders,
        .stopping = server->stopping,
    };
    exchange->deadline = clock_monotonic() + BODY_SECONDS * SECOND;
    server->exchanges++;
    return exchange;
}

/* Called for the headers, for each piece of the body, and at its end. MHD_NO hangs up. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version UNUSED,
                                  const char *data, size_t *size, void **state)
{
    struct server *server = context;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = exchange_create(server, connection, path);
        exchange->error = admit(server, exchange, method);
        bool skips_body = request_header(&exchange->request, MHD_HTTP_HEADER_EXPECT) ||
                          too_long_to_drain(server, declared_size(&exchange->request));
        return exchange->error && skips_body ? reply(server, exchange) : MHD_YES;
    }
    if (!*size)
        return reply(server, exchange);

    exchange->received += (int64_t)*size;
    if (!exchange->error)
        exchange->error = gather(server, exchange, (struct span){data, *size});
    if (exchange->error)
        drop_body(server, exchange);
    *size = 0;
    bool gives_up =
        too_long_to_drain(server, exchange->received) || clock_monotonic() > exchange->deadline;
    return gives_up ? MHD_NO : MHD_YES;
}

static void on_request_ended(void *context, struct MHD_Connection *connection UNUSED, void **state,
                             enum MHD_RequestTerminationCode reason UNUSED)
{
    struct server *server = context;
    struct exchange *exchange = MOVE(*state);
    if (!exchange)
        return;
    drop_body(server, exchange);
    error_destroy(exchange->error);
    request_deinit(&exchange->request);
    strbuf_deinit(&exchange->response.body);
    free(exchange);
    server->exchanges--;
}

static struct MHD_Daemon *start_daemon(struct server *server, int listener)
{
    /* Threads inherit the mask, which leaves every signal to the rest of the program. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES, NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC,
                         0, NULL, NULL, on_request, server, MHD_OPTION_NOTIFY_COMPLETED,
                         on_request_ended, server, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    return daemon;
}

static void server_free(struct server *server)
{
    sem_destroy(&server->decoders);
    sem_destroy(&server->queries);
    free(server);
}

struct error *server_start(int listener, struct store *store, struct server_limits limits,
                           struct server **server)
{
    struct server *started = xcalloc(1, sizeof(*started));
    started->store = store;
    started->limits = limits;
    started->upload_rate.per_minute = limits.uploads_per_minute;
    sem_init(&started->decoders, 0, MAX_DECODERS);
    sem_init(&started->queries, 0, MAX_QUERIES);
    started->daemon = start_daemon(started, listener);
    if (!started->daemon) {
        /* The library may have closed the listener, and a leak is safer than a second close. */
        server_free(started);
        return error_create(ERROR_SYSTEM, "cannot start the HTTP server's thread");
    }
    *server = started;
    return NULL;
}

void server_stop(struct server *server)
{
    server->stopping = true;
    CLEANUP(closep) int listener = MHD_quiesce_daemon(server->daemon);
    /* So that new clients are refused, not left waiting in the backlog. */
    shutdown(listener, SHUT_RDWR);
    int64_t deadline = clock_monotonic() + STOP_SECONDS * SECOND;
    while (server->exchanges && clock_monotonic() < deadline)
        usleep(10 * MILLISECOND / MICROSECOND);
    MHD_stop_daemon(server->daemon);
    server_free(server);
}

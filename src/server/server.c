/*
 * Connections, and the life of a request: admit it by its headers, gather its body, run its route,
 * reply. Each connection has a thread, so a route may block; uploads that wait together share a
 * commit.
 */
#include "server/server.h"

#include <malloc.h>
#include <microhttpd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "server/loopback.h"
#include "server/metrics.h"
#include "server/routes.h"
#include "server/rpc.h"

enum {
    MAX_METRICS_CONNECTIONS = 16,
    MAX_HEADER_BYTES = 64 << 10,
    BODY_SECONDS = 300,
    STOP_SECONDS = 5,
    /* These bound the memory that work in progress takes. Uploads and queries share no turns. */
    MAX_UPLOADS = 16,
    MAX_DECODERS = 4,
    MAX_QUERIES = 4,
    /* Each of malloc's arenas keeps what it once held, and by default there are eight for a CPU. */
    MAX_ARENAS = 4,
};

/* Of all bodies in memory; or two of the largest, if that is more. */
#define BODY_BUDGET ((int64_t)MiB(256))
/* Of all answers that clients have yet to read. Beyond it, queries are put off. */
#define ANSWER_BUDGET ((int64_t)MiB(256))
/*
 * A client that is still sending may never see our refusal if we hang up, so we read and drop this
 * much more than the largest body before we do.
 */
#define DRAIN_ALLOWANCE ((int64_t)MiB(256))

/* A socket that the server answers on. */
struct door {
    struct server *server;
    struct MHD_Daemon *daemon;
    bool is_for_metrics;
    atomic_int connections;
};

struct server {
    struct door main_door;
    struct door metrics_door;
    struct server_options options;
    struct metrics *metrics;
    sem_t uploads;
    sem_t decoders;
    sem_t queries;
    _Atomic int64_t body_bytes;
    _Atomic int64_t answer_bytes;
    _Atomic int64_t next_trim;
    atomic_int exchanges;
    atomic_bool stopping;
    atomic_bool out_of_time; /* for stopping: what has not begun is not begun */
};

/* One request and its response. */
struct exchange {
    struct request request;
    struct response response;
    const struct route *route;
    struct error *error; /* once it is set, the body is dropped and the route does not run */
    struct strbuf body;
    int64_t received;
    int64_t answer_bytes;
    int64_t start;
};

static void drop_body(struct server *server, struct exchange *exchange)
{
    server->body_bytes -= (int64_t)exchange->body.length;
    strbuf_deinit(&exchange->body);
}

static struct error *check_size(const struct server *server, int64_t size)
{
    if (size <= server->options.limits.upload_size)
        return NULL;
    return error_create(ERROR_TOO_LARGE,
                        "the upload is larger than the limit of %s (--max-upload-size)",
                        format_size(server->options.limits.upload_size).text);
}

static bool too_long_to_drain(const struct server *server, int64_t size)
{
    return size - DRAIN_ALLOWANCE > server->options.limits.upload_size;
}

/* 0 if the body comes in chunks. The library has refused a length that is not a number. */
static int64_t declared_size(const struct request *request)
{
    const char *length = request_header(request, MHD_HTTP_HEADER_CONTENT_LENGTH);
    return length ? strtoll(length, NULL, 10) : 0;
}

static struct error *check_method(struct exchange *exchange, const char *method)
{
    bool posts = exchange->route->kind == ROUTE_UPLOAD || exchange->route->kind == ROUTE_CALL;
    if (posts ? strcmp(method, "POST") == 0
              : strcmp(method, "GET") == 0 || strcmp(method, "HEAD") == 0)
        return NULL;
    exchange->response.status = MHD_HTTP_METHOD_NOT_ALLOWED;
    exchange->response.allow = posts ? "POST" : "GET, HEAD";
    return error_create(ERROR_USAGE, "%s takes %s, not %s", exchange->request.path,
                        posts ? "POST" : "GET", method);
}

static struct error *check_access(const struct door *door, struct exchange *exchange,
                                  uint64_t *caller)
{
    const struct route *route = exchange->route;
    if (route && route->kind == ROUTE_PROBE)
        return NULL;
    if (!door->is_for_metrics)
        return guard_admit(door->server->options.guard, &exchange->request, route,
                           &exchange->response, caller);
    const struct request *request = &exchange->request;
    if (!guard_asks_for_keys(door->server->options.guard))
        TRY(loopback_check_request(request_header(request, MHD_HTTP_HEADER_HOST),
                                   request_header(request, MHD_HTTP_HEADER_ORIGIN)));
    if (route && route->handle == handle_metrics)
        return NULL;
    exchange->route = NULL;
    return error_create(ERROR_NOT_FOUND, "this address serves only /metrics, /healthz and /readyz");
}

static struct error *admit(const struct door *door, struct exchange *exchange, const char *method)
{
    struct server *server = door->server;
    struct request *request = &exchange->request;
    exchange->route = route_find(request->path);
    uint64_t caller = 0;
    TRY(check_access(door, exchange, &caller));
    if (!exchange->route)
        return error_create(ERROR_NOT_FOUND, "there is no route %s", request->path);
    TRY(check_method(exchange, method));
    TRY(request_read_parameters(request));
    if (exchange->route->kind != ROUTE_UPLOAD)
        return NULL;
    TRY(check_size(server, declared_size(request)));
    return guard_count_upload(server->options.guard, caller, &exchange->response);
}

static struct error *gather(struct server *server, struct exchange *exchange, struct span bytes)
{
    if (exchange->route->kind == ROUTE_UPLOAD)
        TRY(check_size(server, exchange->received));
    else if (exchange->route->kind != ROUTE_CALL)
        return error_create(ERROR_USAGE, "%s takes no body", exchange->request.path);
    else if (exchange->received > (int64_t)RPC_MAX_QUERY_SIZE)
        return error_create(ERROR_TOO_LARGE, "the request is larger than the limit of %s",
                            format_size(RPC_MAX_QUERY_SIZE).text);
    strbuf_add_span(&exchange->body, bytes);
    server->body_bytes += (int64_t)bytes.length;
    int64_t held = atomic_load(&server->body_bytes);
    if (held > BODY_BUDGET && held / 2 > server->options.limits.upload_size)
        return error_create(ERROR_SYSTEM, "too many large uploads are in progress; try again");
    return NULL;
}

static struct error *run_route(struct server *server, struct exchange *exchange)
{
    CLEANUP(turn_endp) sem_t *turn = NULL;
    if (exchange->route->kind == ROUTE_QUERY || exchange->route->kind == ROUTE_CALL)
        turn = turn_take(&server->queries);
    else if (exchange->route->kind == ROUTE_UPLOAD)
        turn = turn_take(&server->uploads);
    if (server->out_of_time)
        return error_create(ERROR_SYSTEM, "the server is shutting down");
    if (turn == &server->queries && server->answer_bytes > ANSWER_BUDGET)
        return error_create(ERROR_SYSTEM, "too many large answers are still being sent; try again");
    exchange->request.body = strbuf_span(&exchange->body);
    return exchange->route->handle(&exchange->request, &exchange->response);
}

static void count_answer(struct server *server, struct exchange *exchange)
{
    const struct route *route = exchange->route;
    struct answered answered = {
        .route = route && !route->has_many_paths ? exchange->request.path : "other",
        .status = exchange->response.status ? exchange->response.status : MHD_HTTP_OK,
        .is_upload = route && route->kind == ROUTE_UPLOAD,
        .received = exchange->received,
        .duration = clock_monotonic() - exchange->start,
    };
    metrics_count(server->metrics, &answered);
    exchange->answer_bytes = (int64_t)exchange->response.body.length;
    server->answer_bytes += exchange->answer_bytes;
}

/* Agents keep their connections between uploads, and a large fleet must not hold every one. */
static bool is_upload_in_crowd(const struct server *server, const struct exchange *exchange,
                               int64_t percent_in_use)
{
    return exchange->route && exchange->route->kind == ROUTE_UPLOAD &&
           server->main_door.connections >
               server->options.limits.connections * percent_in_use / 100;
}

static unsigned whole_seconds(int64_t duration)
{
    return (unsigned)((duration + SECOND - 1) / SECOND);
}

static void set_idle_time(struct MHD_Connection *connection, int64_t time)
{
    MHD_set_connection_option(connection, MHD_CONNECTION_OPTION_TIMEOUT, whole_seconds(time));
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
    if (exchange->error && exchange->route && exchange->route->reword)
        exchange->route->reword(&exchange->request, exchange->error, &exchange->response);
    exchange->response.ends_connection = is_upload_in_crowd(server, exchange, 75);
    count_answer(server, exchange);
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
        .role = ROLE_ANYONE,
        .server = &server->options,
        .store = server->options.store,
        .decoders = &server->decoders,
        .metrics = server->metrics,
        .stopping = server->stopping,
    };
    set_idle_time(connection, server->options.limits.idle_time);
    exchange->start = clock_monotonic();
    server->exchanges++;
    return exchange;
}

/* Called for the headers, for each piece of the body, and at its end. MHD_NO hangs up. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version UNUSED,
                                  const char *data, size_t *size, void **state)
{
    const struct door *door = context;
    struct server *server = door->server;
    struct exchange *exchange = *state;
    if (!exchange) {
        *state = exchange = exchange_create(server, connection, path);
        exchange->error = admit(door, exchange, method);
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
    bool gives_up = too_long_to_drain(server, exchange->received) ||
                    clock_monotonic() - exchange->start > BODY_SECONDS * SECOND;
    return gives_up ? MHD_NO : MHD_YES;
}

/* malloc keeps whatever the largest burst of requests needed, in each arena, unless it is told. */
static void return_free_memory(struct server *server)
{
    int64_t now = clock_monotonic();
    int64_t due = server->next_trim;
    if (now >= due && atomic_compare_exchange_strong(&server->next_trim, &due, now + 2 * SECOND))
        malloc_trim(0);
}

static void on_request_ended(void *context, struct MHD_Connection *connection, void **state,
                             enum MHD_RequestTerminationCode reason UNUSED)
{
    struct server *server = context;
    struct exchange *exchange = MOVE(*state);
    if (!exchange)
        return;
    /* Long enough for the rest of an interval's profiles. */
    if (is_upload_in_crowd(server, exchange, 50))
        set_idle_time(connection, SECOND);
    drop_body(server, exchange);
    server->answer_bytes -= exchange->answer_bytes;
    error_destroy(exchange->error);
    request_deinit(&exchange->request);
    strbuf_deinit(&exchange->response.body);
    free(exchange);
    return_free_memory(server);
    server->exchanges--;
}

static void on_connection(void *context, struct MHD_Connection *connection UNUSED,
                          void **state UNUSED, enum MHD_ConnectionNotificationCode event)
{
    struct door *door = context;
    door->connections += event == MHD_CONNECTION_NOTIFY_STARTED ? 1 : -1;
}

static struct error *open_door(struct door *door, int listener, const struct tls_identity *tls,
                               int64_t connections)
{
    int64_t idle_seconds = whole_seconds(door->server->options.limits.idle_time);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, listener, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, connections, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, idle_seconds, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, MAX_HEADER_BYTES, NULL},
        /* Without TLS, the list ends here. */
        {tls ? MHD_OPTION_HTTPS_PRIORITIES : MHD_OPTION_END, 0, TLS_PRIORITIES},
        {MHD_OPTION_HTTPS_MEM_CERT, 0, tls ? tls->certificates.data : NULL},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, tls ? tls->key.data : NULL},
        {MHD_OPTION_END, 0, NULL},
    };
    unsigned flags = MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC |
                     (tls ? MHD_USE_TLS : 0);
    /* Threads inherit the mask, which leaves every signal to the rest of the program. */
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    door->daemon =
        MHD_start_daemon(flags, 0, NULL, NULL, on_request, door, MHD_OPTION_NOTIFY_COMPLETED,
                         on_request_ended, door->server, MHD_OPTION_NOTIFY_CONNECTION,
                         on_connection, door, MHD_OPTION_ARRAY, options, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    /* The library may have closed the listener, and a leak is safer than a second close. */
    return door->daemon ? NULL : error_create(ERROR_SYSTEM, "cannot start the HTTP server");
}

struct server *server_create(const struct server_options *options)
{
    mallopt(M_ARENA_MAX, MAX_ARENAS);
    struct server *server = xcalloc(1, sizeof(*server));
    server->main_door = (struct door){server};
    server->metrics_door = (struct door){server, .is_for_metrics = true};
    server->options = *options;
    server->metrics = metrics_create(options->folder);
    sem_init(&server->uploads, 0, MAX_UPLOADS);
    sem_init(&server->decoders, 0, MAX_DECODERS);
    sem_init(&server->queries, 0, MAX_QUERIES);
    return server;
}

struct error *server_listen(struct server *server, int listener)
{
    return open_door(&server->main_door, listener, server->options.tls,
                     server->options.limits.connections);
}

struct error *server_listen_for_metrics(struct server *server, int listener)
{
    return open_door(&server->metrics_door, listener, NULL, MAX_METRICS_CONNECTIONS);
}

static void drain_and_close(struct server *server, struct MHD_Daemon *daemon)
{
    CLEANUP(closep) int listener = MHD_quiesce_daemon(daemon);
    /* So that new clients are refused, not left waiting in the backlog. */
    shutdown(listener, SHUT_RDWR);
    int64_t deadline = clock_monotonic() + STOP_SECONDS * SECOND;
    while (server->exchanges && clock_monotonic() < deadline)
        usleep(10 * MILLISECOND / MICROSECOND);
    server->out_of_time = true;
    MHD_stop_daemon(daemon);
}

void server_stop(struct server *server)
{
    server->stopping = true;
    if (server->main_door.daemon)
        drain_and_close(server, server->main_door.daemon);
    if (server->metrics_door.daemon)
        MHD_stop_daemon(server->metrics_door.daemon);
    metrics_destroy(server->metrics);
    sem_destroy(&server->uploads);
    sem_destroy(&server->decoders);
    sem_destroy(&server->queries);
    free(server);
}

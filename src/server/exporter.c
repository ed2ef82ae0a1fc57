#include "server/exporter.h"

#include <microhttpd.h>
#include <signal.h>

#include "base/clock.h"
#include "server/http.h"

enum {
    MAX_CONNECTIONS = 16,
    IDLE_SECONDS = 10,
};

struct exporter {
    struct MHD_Daemon *daemon;
    struct metrics_source source;
    int64_t start;
};

static struct error *answer(const struct exporter *exporter, const char *method, const char *path,
                            struct response *response)
{
    bool wants_metrics = strcmp(path, "/metrics") == 0;
    if (!wants_metrics && strcmp(path, "/healthz") != 0)
        return error_create(ERROR_NOT_FOUND, "this address serves only /metrics and /healthz");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0) {
        response->status = MHD_HTTP_METHOD_NOT_ALLOWED;
        response->allow = "GET, HEAD";
        return error_create(ERROR_USAGE, "%s takes GET, not %s", path, method);
    }
    response->content_type = PROMETHEUS_CONTENT_TYPE;
    if (!wants_metrics) {
        strbuf_add_text(&response->body, "ok\n");
        return NULL;
    }
    exporter->source.write(exporter->source.context, &response->body);
    prometheus_add_process(&response->body, exporter->start);
    return NULL;
}

/* It answers on the headers, so no body is read, and the library then hangs up. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version UNUSED,
                                  const char *data UNUSED, size_t *size UNUSED, void **state UNUSED)
{
    struct response response = {0};
    CLEANUP(error_destroyp) struct error *error = answer(context, method, path, &response);
    if (error)
        response_set_error(&response, error);
    return response_send(&response, &(struct request){connection, path}) ? MHD_YES : MHD_NO;
}

struct error *exporter_create(int listener, struct metrics_source source,
                              struct exporter **exporter)
{
    CLEANUP(freep) struct exporter *created = xmalloc(sizeof(*created));
    *created = (struct exporter){NULL, source, clock_wall()};
    sigset_t all;
    sigset_t previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    created->daemon = MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL,
                                       on_request, created, MHD_OPTION_LISTEN_SOCKET, listener,
                                       MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
                                       MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (!created->daemon)
        return error_create(ERROR_SYSTEM, "cannot start serving metrics");
    *exporter = MOVE(created);
    return NULL;
}

void exporter_destroy(struct exporter *exporter)
{
    MHD_stop_daemon(exporter->daemon);
    free(exporter);
}

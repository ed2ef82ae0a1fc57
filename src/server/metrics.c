#include "server/metrics.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/prometheus.h"
#include "server/server.h"

static const int64_t bucket_milliseconds[] = {1, 5, 25, 100, 250, 1000, 2500, 10000};

static const struct {
    unsigned status;
    const char *reason;
} refusals[] = {
    {MHD_HTTP_UNAUTHORIZED, "unauthorized"},       {MHD_HTTP_FORBIDDEN, "forbidden"},
    {MHD_HTTP_CONTENT_TOO_LARGE, "too_large"},     {MHD_HTTP_TOO_MANY_REQUESTS, "rate_limited"},
    {MHD_HTTP_SERVICE_UNAVAILABLE, "unavailable"}, {0, "invalid"}, /* any other */
};

struct status_count {
    unsigned status;
    int64_t count;
};

struct route_counts {
    char *route;
    VECTOR(struct status_count) statuses;
    int64_t within[ARRAY_SIZE(bucket_milliseconds)];
    int64_t count;
    double seconds;
};

struct metrics {
    char *folder;
    int64_t start;

    pthread_mutex_t lock; /* for what follows */
    VECTOR(struct route_counts) routes;
    int64_t uploads;
    int64_t upload_bytes;
    int64_t refused[ARRAY_SIZE(refusals)];
};

struct metrics *metrics_create(const char *folder)
{
    struct metrics *metrics = xcalloc(1, sizeof(*metrics));
    metrics->folder = xstrdup(folder);
    metrics->start = clock_wall();
    pthread_mutex_init(&metrics->lock, NULL);
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    vector_for_each(counts, &metrics->routes) {
        free(counts->route);
        vector_deinit(&counts->statuses);
    }
    vector_deinit(&metrics->routes);
    pthread_mutex_destroy(&metrics->lock);
    free(metrics->folder);
    free(metrics);
}

static struct route_counts *counts_of_route(struct metrics *metrics, const char *route)
{
    vector_for_each(counts, &metrics->routes) {
        if (strcmp(counts->route, route) == 0)
            return counts;
    }
    vector_push(&metrics->routes, (struct route_counts){xstrdup(route)});
    return &vector_last(&metrics->routes);
}

static void count_status(struct route_counts *counts, unsigned status)
{
    vector_for_each(entry, &counts->statuses) {
        if (entry->status == status) {
            entry->count++;
            return;
        }
    }
    vector_push(&counts->statuses, (struct status_count){status, 1});
}

static void count_upload(struct metrics *metrics, const struct answered *answered)
{
    if (answered->status < MHD_HTTP_BAD_REQUEST) {
        metrics->uploads++;
        metrics->upload_bytes += answered->received;
        return;
    }
    size_t i = 0;
    while (refusals[i].status && refusals[i].status != answered->status)
        i++;
    metrics->refused[i]++;
}

void metrics_count(struct metrics *metrics, const struct answered *answered)
{
    pthread_mutex_lock(&metrics->lock);
    struct route_counts *counts = counts_of_route(metrics, answered->route);
    count_status(counts, answered->status);
    counts->count++;
    counts->seconds += (double)answered->duration / SECOND;
    for (size_t i = 0; i < ARRAY_SIZE(bucket_milliseconds); i++)
        counts->within[i] += answered->duration <= bucket_milliseconds[i] * MILLISECOND;
    if (answered->is_upload)
        count_upload(metrics, answered);
    pthread_mutex_unlock(&metrics->lock);
}

static void add_requests(const struct metrics *metrics, struct strbuf *out)
{
    const char *name = "smolder_http_requests_total";
    prometheus_add_family(out, name, "counter", "Requests answered.");
    vector_for_each(counts, &metrics->routes) {
        vector_for_each(entry, &counts->statuses)
            strbuf_printf(out, "%s{route=\"%s\",status=\"%u\"} %" PRId64 "\n", name, counts->route,
                          entry->status, entry->count);
    }
}

static void add_durations(const struct metrics *metrics, struct strbuf *out)
{
    const char *name = "smolder_http_request_duration_seconds";
    prometheus_add_family(out, name, "histogram",
                          "From a request's headers until its answer is ready.");
    vector_for_each(counts, &metrics->routes) {
        const char *route = counts->route;
        for (size_t i = 0; i < ARRAY_SIZE(bucket_milliseconds); i++)
            strbuf_printf(out, "%s_bucket{route=\"%s\",le=\"%g\"} %" PRId64 "\n", name, route,
                          (double)(bucket_milliseconds[i] * MILLISECOND) / SECOND,
                          counts->within[i]);
        strbuf_printf(out, "%s_bucket{route=\"%s\",le=\"+Inf\"} %" PRId64 "\n", name, route,
                      counts->count);
        strbuf_printf(out, "%s_sum{route=\"%s\"} %.6f\n", name, route, counts->seconds);
        strbuf_printf(out, "%s_count{route=\"%s\"} %" PRId64 "\n", name, route, counts->count);
    }
}

static void add_uploads(const struct metrics *metrics, struct strbuf *out)
{
    prometheus_add(out, "smolder_uploads_total", "Uploads acknowledged.", (double)metrics->uploads);
    prometheus_add(out, "smolder_upload_bytes_total",
                   "Bytes in the uploads acknowledged, as they were sent.",
                   (double)metrics->upload_bytes);
    const char *name = "smolder_uploads_refused_total";
    prometheus_add_family(out, name, "counter", "Uploads refused.");
    for (size_t i = 0; i < ARRAY_SIZE(refusals); i++)
        strbuf_printf(out, "%s{reason=\"%s\"} %" PRId64 "\n", name, refusals[i].reason,
                      metrics->refused[i]);
}

/* What cannot be measured is left out, rather than given as 0. */
static void add_store_size(const char *path, struct strbuf *out)
{
    DIR *folder = opendir(path);
    if (!folder)
        return;
    int64_t size = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat status;
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            size += status.st_size;
    }
    closedir(folder);
    prometheus_add(out, "smolder_store_size_bytes", "The files in the store's folder.",
                   (double)size);
}

struct error *handle_metrics(const struct request *request, struct response *response)
{
    struct metrics *metrics = request->metrics;
    response->content_type = PROMETHEUS_CONTENT_TYPE;
    pthread_mutex_lock(&metrics->lock);
    add_requests(metrics, &response->body);
    add_durations(metrics, &response->body);
    add_uploads(metrics, &response->body);
    pthread_mutex_unlock(&metrics->lock);
    add_store_size(metrics->folder, &response->body);
    prometheus_add_process(&response->body, metrics->start);
    const struct metrics_source *more = &request->server->more_metrics;
    if (more->write)
        more->write(more->context, &response->body);
    return NULL;
}

#include "agent/kubernetes.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/pods.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "base/units.h"
#include "client/transfer.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount"
#define MAX_LIST_SIZE MiB(32)
#define MAX_EVENT_SIZE MiB(4)
#define MAX_PAGES 1000
#define LIST_TIME_LIMIT (60 * SECOND)
/* The server ends a watch then. If it has not a little later, the connection is dead. */
#define WATCH_SECONDS "240"
#define WATCH_TIME_LIMIT (270 * SECOND)
#define SHORTEST_PAUSE (250 * MILLISECOND)
#define LONGEST_PAUSE (15 * SECOND)

struct kubernetes {
    struct kubernetes_options options;
    char *base;
    int stop;
    pthread_t thread;
    bool has_thread;

    /* The thread's own. */
    struct strbuf version; /* to watch from; empty if the pods must be listed */
    struct error *event_fault;
    u64_vector said; /* the faults since all was well */
    bool is_full;

    pthread_mutex_t lock;
    struct pod_table pods;
};

/* A list is read a pod at a time, so that sampling never waits for all of it. */
static void read_pod(struct kubernetes *kubernetes, struct json_reader *json, bool is_deleted,
                     struct strbuf *version)
{
    pthread_mutex_lock(&kubernetes->lock);
    pod_table_read(&kubernetes->pods, json, is_deleted, clock_monotonic(), version);
    bool is_full = kubernetes->pods.refused;
    pthread_mutex_unlock(&kubernetes->lock);
    if (is_full && !kubernetes->is_full)
        log_message("the names and labels of this node's pods take more than %s, so some pods go "
                    "without",
                    format_size(MAX_POD_BYTES).text);
    kubernetes->is_full = is_full;
}

static const char *credentials_folder(const struct kubernetes *kubernetes)
{
    return kubernetes->options.credentials ? kubernetes->options.credentials : SERVICE_ACCOUNT;
}

/* Read for each request, since it is replaced before it expires. */
static struct error *read_token(const struct kubernetes *kubernetes, struct strbuf *header)
{
    CLEANUP(freep) char *path = xasprintf("%s/token", credentials_folder(kubernetes));
    strbuf_add_text(header, "Authorization: Bearer ");
    size_t start = header->length;
    CLEANUP(error_destroyp) struct error *error = file_read_at(AT_FDCWD, path, KiB(64), header);
    if (error)
        return error_create(
            ERROR_PERMISSION,
            "%s (mount the service account's token, or give --kubernetes-credentials)",
            error->message);
    while (header->length > start && strchr(" \t\r\n", header->data[header->length - 1]))
        strbuf_set_length(header, header->length - 1);
    bool is_token = header->length > start;
    for (size_t i = start; i < header->length; i++)
        is_token &= header->data[i] > ' ' && header->data[i] < 0x7f;
    return is_token ? NULL : error_create(ERROR_PERMISSION, "%s does not hold a token", path);
}

/* `body` may be a Status. Only a version that has expired is ERROR_NOT_FOUND. */
static struct error *explain_status(const struct kubernetes *kubernetes, long status,
                                    struct span body)
{
    if (status == 401)
        return error_create(ERROR_PERMISSION, "it refused the token in %s (401)",
                            credentials_folder(kubernetes));
    if (status == 403)
        return error_create(ERROR_PERMISSION,
                            "it forbids this (403); let the service account list and watch pods "
                            "in all namespaces");
    CLEANUP(json_reader_deinit) struct json_reader json = {body};
    struct span message =
        json_find_member(&json, "message") ? json_read_string(&json) : span_of("");
    return error_create(status == 410 ? ERROR_NOT_FOUND : ERROR_UNSUPPORTED,
                        "it answered %ld%s%.*s", status, message.length ? ": " : "",
                        (int)MIN(message.length, 200U), message.length ? message.data : "");
}

/* `query` is pairs of a name and a value, and then NULL. */
static struct error *request(struct kubernetes *kubernetes, const char *const *query,
                             struct transfer transfer, struct reply *reply)
{
    CLEANUP(strbuf_deinit) struct strbuf url = {0};
    strbuf_printf(&url, "%s/api/v1/pods", kubernetes->base);
    CLEANUP(freep) char *selector = xasprintf("spec.nodeName=%s", kubernetes->options.node);
    url_add_parameter(&url, "fieldSelector", selector);
    for (; *query; query += 2)
        url_add_parameter(&url, query[0], query[1]);

    CLEANUP(vector_deinit) text_vector headers = {0};
    vector_push(&headers, "Accept: application/json");
    /* The service account's token is never sent in the clear unless we are told to. */
    CLEANUP(strbuf_deinit) struct strbuf token = {0};
    if (kubernetes->options.credentials || span_starts_with(span_of(kubernetes->base), "https:")) {
        TRY(read_token(kubernetes, &token));
        vector_push(&headers, strbuf_text(&token));
    }
    CLEANUP(freep) char *authority = xasprintf("%s/ca.crt", credentials_folder(kubernetes));
    transfer.url = strbuf_text(&url);
    transfer.headers = headers;
    transfer.trusted = access(authority, F_OK) == 0 ? authority : NULL;
    transfer.cancel_fd = &kubernetes->stop;
    TRY(transfer_run(&transfer, reply));
    return reply->status == 200
               ? NULL
               : explain_status(kubernetes, reply->status, strbuf_span(&reply->body));
}

static void set_text(struct strbuf *text, struct span value)
{
    strbuf_set_length(text, 0);
    strbuf_add_span(text, value);
}

static struct error *read_page(struct kubernetes *kubernetes, struct span text,
                               struct strbuf *version, struct strbuf *next)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    CLEANUP(strbuf_deinit) struct strbuf unused = {0};
    strbuf_set_length(next, 0);
    strbuf_set_length(version, 0);
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        if (span_is(key, "items") && json_peek(&json) == JSON_TYPE_ARRAY) {
            for (json_enter_array(&json); json_next_item(&json);)
                read_pod(kubernetes, &json, false, &unused);
        } else if (span_is(key, "metadata")) {
            for (json_enter_object(&json); json_next_member(&json, &key);) {
                if (span_is(key, "resourceVersion"))
                    set_text(version, json_read_string(&json));
                else if (span_is(key, "continue") && json_peek(&json) == JSON_TYPE_STRING)
                    set_text(next, json_read_string(&json));
                else
                    json_skip(&json);
            }
        } else {
            json_skip(&json);
        }
    }
    if (!version->length)
        json_fail(&json, "it has no resourceVersion");
    return error_wrap(json_finish(&json), "its answer is not a list of pods");
}

static struct error *list_pods(struct kubernetes *kubernetes)
{
    kubernetes->pods.listing++;
    CLEANUP(strbuf_deinit) struct strbuf version = {0};
    CLEANUP(strbuf_deinit) struct strbuf next = {0};
    for (int page = 0; !page || next.length; page++) {
        if (page == MAX_PAGES)
            return error_create(ERROR_TOO_LARGE, "its list has more than %d pages", MAX_PAGES);
        /* Version 0 is served from its cache, where every node's agent would else go to etcd. */
        const char *query[] = {"limit", "100", page ? "continue" : "resourceVersion",
                               page ? strbuf_text(&next) : "0", NULL};
        CLEANUP(reply_deinit) struct reply reply = {0};
        TRY(request(kubernetes, query,
                    (struct transfer){.time_limit = LIST_TIME_LIMIT, .size_limit = MAX_LIST_SIZE},
                    &reply));
        TRY(read_page(kubernetes, strbuf_span(&reply.body), &version, &next));
    }
    pthread_mutex_lock(&kubernetes->lock);
    pod_table_end_listing(&kubernetes->pods, clock_monotonic());
    pthread_mutex_unlock(&kubernetes->lock);
    set_text(&kubernetes->version, strbuf_span(&version));
    return NULL;
}

static struct error *read_event(struct kubernetes *kubernetes, struct span line)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {line};
    if (json_at_end(&json))
        return NULL;
    size_t object = 0;
    bool is_deleted = false;
    bool is_error = false;
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        if (span_is(key, "type")) {
            struct span type = json_read_string(&json);
            is_deleted = span_is(type, "DELETED");
            is_error = span_is(type, "ERROR");
            continue;
        }
        object = span_is(key, "object") ? json_position(&json) : object;
        json_skip(&json);
    }
    if (!object)
        json_fail(&json, "it has no object");
    json_seek(&json, object);
    if (is_error) {
        long code = json_find_member(&json, "code") ? (long)json_read_int(&json) : 500;
        return explain_status(kubernetes, code,
                              (struct span){line.data + object, line.length - object});
    }
    /* A bookmark is a pod with nothing but a version. */
    read_pod(kubernetes, &json, is_deleted, &kubernetes->version);
    return error_wrap(json_check(&json), "it sent something that is not an event");
}

static void note_recovery(struct kubernetes *kubernetes)
{
    if (kubernetes->said.count)
        log_message("pods are followed again");
    kubernetes->said.count = 0;
}

static bool take_events(void *context, struct strbuf *body)
{
    struct kubernetes *kubernetes = context;
    const char *end = memrchr(body->data, '\n', body->length);
    if (!end)
        return true;
    size_t taken = (size_t)(end - body->data) + 1;
    for (struct span rest = {body->data, taken}, line; span_split(&rest, '\n', &line);) {
        kubernetes->event_fault = read_event(kubernetes, line);
        if (kubernetes->event_fault)
            return false;
    }
    note_recovery(kubernetes);
    memmove(body->data, body->data + taken, body->length - taken);
    strbuf_set_length(body, body->length - taken);
    return true;
}

static struct error *watch_pods(struct kubernetes *kubernetes)
{
    /* clang-format off */
    const char *query[] = {"watch", "true", "allowWatchBookmarks", "true",
                           "timeoutSeconds", WATCH_SECONDS,
                           "resourceVersion", strbuf_text(&kubernetes->version), NULL};
    /* clang-format on */
    struct transfer transfer = {.time_limit = WATCH_TIME_LIMIT,
                                .size_limit = MAX_EVENT_SIZE,
                                .take = take_events,
                                .context = kubernetes};
    CLEANUP(reply_deinit) struct reply reply = {0};
    struct error *error = request(kubernetes, query, transfer, &reply);
    if (kubernetes->event_fault) {
        error_destroy(error);
        error = MOVE(kubernetes->event_fault);
    }
    /* A refusal or a broken connection leaves our place in the stream good. */
    if (error && error->kind != ERROR_SYSTEM && error->kind != ERROR_PERMISSION)
        strbuf_set_length(&kubernetes->version, 0);
    return error;
}

/* The network's messages have times in them, and the server's have versions. */
static void report(struct kubernetes *kubernetes, const struct error *error)
{
    bool varies = error->kind != ERROR_PERMISSION && error->kind != ERROR_USAGE;
    uint64_t key = varies ? error->kind : hash_bytes(error->message, strlen(error->message));
    vector_for_each(said, &kubernetes->said) {
        if (*said == key)
            return;
    }
    if (kubernetes->said.count == 16)
        return;
    vector_push(&kubernetes->said, key);
    log_message("cannot follow pods through the Kubernetes API at %s: %s; new pods go without its "
                "names and labels until that is mended",
                kubernetes->base, error->message);
}

/* False if it is time to stop. */
static bool pause_for(const struct kubernetes *kubernetes, int64_t time)
{
    return poll(&(struct pollfd){kubernetes->stop, POLLIN}, 1, (int)(time / MILLISECOND)) <= 0;
}

static void *follow(void *context)
{
    struct kubernetes *kubernetes = context;
    for (int64_t pause = SHORTEST_PAUSE;; pause = MIN(2 * pause, LONGEST_PAUSE)) {
        CLEANUP(error_destroyp)
        struct error *error = kubernetes->version.length ? NULL : list_pods(kubernetes);
        bool is_listed = !error;
        int64_t start = clock_monotonic();
        if (is_listed)
            error = watch_pods(kubernetes);
        if (!pause_for(kubernetes, 0))
            return NULL;
        int64_t now = clock_monotonic();
        /* Watches are cut now and then, and versions expire: neither is news. */
        bool has_lasted = is_listed && now - start >= LONGEST_PAUSE;
        bool has_expired = is_listed && error && error->kind == ERROR_NOT_FOUND;
        if (has_lasted)
            pause = SHORTEST_PAUSE;
        if (!error || (has_lasted && error->kind == ERROR_SYSTEM))
            note_recovery(kubernetes);
        else if (!has_expired)
            report(kubernetes, error);
        pthread_mutex_lock(&kubernetes->lock);
        pod_table_trim(&kubernetes->pods, now);
        pthread_mutex_unlock(&kubernetes->lock);
        /* The agents of a cluster must not all come back at once. */
        if (!pause_for(kubernetes,
                       pause / 2 + (int64_t)(hash_u64((uint64_t)now) % (uint64_t)(pause / 2))))
            return NULL;
    }
}

static struct error *find_api(const char *given, char **base)
{
    const char *host = getenv("KUBERNETES_SERVICE_HOST");
    const char *port = getenv("KUBERNETES_SERVICE_PORT");
    if (!given && (!host || !*host))
        return error_create(ERROR_USAGE, "--node-name needs --kubernetes-api outside a pod, where "
                                         "KUBERNETES_SERVICE_HOST is not set");
    CLEANUP(freep)
    char *text = given ? xstrdup(given)
                       : xasprintf(strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host,
                                   port && *port ? port : "443");
    struct url url;
    TRY(error_wrap(url_parse(text, &url), "--kubernetes-api"));
    if (url.host.data != strchr(text, '/') + 2)
        return error_create(ERROR_USAGE, "--kubernetes-api takes no user or password; put a token "
                                         "in the folder of --kubernetes-credentials");
    *base = xmemdup(url.base.data, url.base.length);
    return NULL;
}

struct error *kubernetes_create(const struct kubernetes_options *options,
                                struct kubernetes **kubernetes)
{
    size_t length = strlen(options->node);
    if (length > 253 || strspn(options->node, "abcdefghijklmnopqrstuvwxyz0123456789.-") != length)
        return error_create(ERROR_USAGE,
                            "--node-name: \"%s\" is not a node's name, which has up to 253 small "
                            "letters, digits, dots and dashes",
                            options->node);
    CLEANUP(kubernetes_destroyp) struct kubernetes *created = xmalloc(sizeof(*created));
    *created = (struct kubernetes){*options, .stop = -1, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(find_api(options->api, &created->base));
    created->stop = eventfd(0, EFD_CLOEXEC);
    if (created->stop < 0)
        return error_from_errno(errno, "cannot make an event descriptor");
    TRY(thread_start("pods", 0, follow, created, &created->thread));
    created->has_thread = true;
    *kubernetes = MOVE(created);
    return NULL;
}

void kubernetes_destroy(struct kubernetes *kubernetes)
{
    if (kubernetes->has_thread) {
        eventfd_write(kubernetes->stop, 1);
        pthread_join(kubernetes->thread, NULL);
    }
    closep(&kubernetes->stop);
    pod_table_deinit(&kubernetes->pods);
    strbuf_deinit(&kubernetes->version);
    vector_deinit(&kubernetes->said);
    free(kubernetes->base);
    free(kubernetes);
}

bool kubernetes_describe(struct kubernetes *kubernetes, struct span uid, struct span id,
                         struct span name, struct strbuf *facts)
{
    pthread_mutex_lock(&kubernetes->lock);
    bool is_all = pod_table_describe(&kubernetes->pods, uid, id, name, facts);
    pthread_mutex_unlock(&kubernetes->lock);
    return is_all;
}

uint64_t kubernetes_revision(struct kubernetes *kubernetes)
{
    pthread_mutex_lock(&kubernetes->lock);
    uint64_t revision = kubernetes->pods.revision;
    pthread_mutex_unlock(&kubernetes->lock);
    return revision;
}

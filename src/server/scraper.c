#include "server/scraper.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/file.h"
#include "base/log.h"
#include "base/thread.h"
#include "client/transfer.h"
#include "formats/format.h"
#include "server/delta.h"
#include "server/go_types.h"
#include "server/ingest.h"

#define PPROF_PATH "/debug/pprof"
#define REPLY_SIZE_LIMIT MiB(32)
#define TIME_LIMIT (30 * SECOND) /* beyond the time that a CPU profile is asked to take */
#define LONGEST_INTERVAL (3600 * SECOND)

/* The profiles that a program has at hand, as opposed to CPU, which it records when it is asked. */
static const struct snapshot_kind {
    const char *endpoint;
    bool is_optional; /* empty unless the program turned it on */
} snapshot_kinds[] = {
    {"heap"},
    {"goroutine"},
    {"mutex", true},
    {"block", true},
};

/* The last snapshot that was dealt with. */
struct baseline {
    struct profile profile;
    int64_t time; /* monotonic; 0 if there is none */
};

struct target {
    const struct scraper *scraper;
    char *url;        /* up to and with PPROF_PATH */
    const char *host; /* for messages, which must not show a password */
    series_label_vector labels;
    struct arena arena;
    struct baseline baselines[ARRAY_SIZE(snapshot_kinds)];
    pthread_t thread;
    bool is_running;
};

struct scraper {
    struct store *store;
    int64_t interval;
    int stop_fd; /* readable once it is time to stop */
    VECTOR(struct target) targets;
};

static struct error *fetch(const struct target *target, const char *endpoint,
                           struct profile *profile)
{
    CLEANUP(freep) char *url = xasprintf("%s/%s", target->url, endpoint);
    struct transfer transfer = {
        .url = url,
        .time_limit = target->scraper->interval + TIME_LIMIT,
        .size_limit = REPLY_SIZE_LIMIT,
        .cancel_fd = &target->scraper->stop_fd,
    };
    CLEANUP(reply_deinit) struct reply reply = {0};
    TRY(transfer_run(&transfer, &reply));
    if (reply.status != 200) {
        const char *cause = strbuf_text(&reply.body);
        return error_create(ERROR_INPUT, "status %ld: %.*s", reply.status,
                            (int)MIN(strcspn(cause, "\r\n"), 200), cause);
    }
    return format_read(strbuf_span(&reply.body), &upload_read_limits, NULL, profile);
}

static struct error *keep(const struct target *target, const struct profile *profile, int64_t time)
{
    struct upload upload = {profile, target->labels.items, target->labels.count, time};
    return store_add(target->scraper->store, &upload);
}

static struct error *scrape_cpu(const struct target *target)
{
    CLEANUP(freep)
    char *endpoint = xasprintf("profile?seconds=%d", (int)(target->scraper->interval / SECOND));
    int64_t start = clock_wall();
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(fetch(target, endpoint, &profile));
    return keep(target, &profile, start);
}

/* The baseline moves only on success, so the next delta makes up for a failure. */
static struct error *scrape_snapshot(const struct target *target, const struct snapshot_kind *kind,
                                     struct baseline *baseline)
{
    CLEANUP(profile_deinit) struct profile current = {0};
    TRY(fetch(target, kind->endpoint, &current));
    name_go_types(span_of(kind->endpoint), &current);
    int64_t now = clock_monotonic();
    CLEANUP(profile_deinit) struct profile delta = {0};
    delta_build(&baseline->profile, &current, &delta);
    delta.duration = baseline->time ? now - baseline->time : 0;
    if (delta.types.count && (current.samples.count || !kind->is_optional))
        TRY(keep(target, &delta, clock_wall()));
    profile_deinit(&baseline->profile);
    *baseline = (struct baseline){current, now};
    current = (struct profile){0};
    return NULL;
}

static void keep_first(struct error **first, struct error *error, const char *endpoint)
{
    if (*first)
        error_destroy(error);
    else
        *first = error_wrap(error, PPROF_PATH "/%s", endpoint);
}

/* Tries every endpoint, and returns the first failure. */
static struct error *scrape(struct target *target)
{
    struct error *first = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(snapshot_kinds); i++) {
        const struct snapshot_kind *kind = &snapshot_kinds[i];
        keep_first(&first, scrape_snapshot(target, kind, &target->baselines[i]), kind->endpoint);
    }
    keep_first(&first, scrape_cpu(target), "profile");
    return first;
}

/* Waits until that monotonic time at most. */
static bool is_told_to_stop(const struct scraper *scraper, int64_t until)
{
    int64_t wait = MAX(until - clock_monotonic(), 0);
    return poll(&(struct pollfd){scraper->stop_fd, POLLIN}, 1, (int)(wait / MILLISECOND)) > 0;
}

static void *run_target(void *opaque)
{
    struct target *target = opaque;
    const struct scraper *scraper = target->scraper;
    bool was_failing = false;
    for (int64_t due = 0; !is_told_to_stop(scraper, due);) {
        due = clock_monotonic() + scraper->interval;
        CLEANUP(error_destroyp) struct error *error = scrape(target);
        if (is_told_to_stop(scraper, 0))
            break;
        if (error && !was_failing)
            log_message("cannot scrape %s, and will keep trying: %s", target->host, error->message);
        else if (!error && was_failing)
            log_message("scraping %s works again", target->host);
        was_failing = error != NULL;
    }
    return NULL;
}

static const char *decode(struct span text, struct arena *arena)
{
    CLEANUP(strbuf_deinit) struct strbuf decoded = {0};
    url_decode(text, &decoded);
    return arena_copy(arena, strbuf_text(&decoded), decoded.length);
}

static struct error *read_labels(struct span query, struct target *target)
{
    vector_push(&target->labels, (struct series_label){LABEL_SERVICE, target->host});
    vector_push(&target->labels, (struct series_label){"instance", target->host});
    vector_push(&target->labels, (struct series_label){"language", "go"});
    struct span parameter;
    struct span name;
    while (span_split(&query, '&', &parameter)) {
        if (!span_split(&parameter, '=', &name))
            continue;
        const char *key = label_key_of(decode(name, &target->arena));
        if (!key)
            return error_create(ERROR_USAGE,
                                "\"%.*s\" is not service, env, version, host, language or "
                                "label.KEY",
                                (int)name.length, name.data);
        vector_push(&target->labels, (struct series_label){key, decode(parameter, &target->arena)});
    }
    return store_check_labels(target->labels.items, target->labels.count);
}

static struct error *add_target(struct scraper *scraper, const char *text)
{
    struct url url;
    TRY(url_parse(text, &url));
    vector_push(&scraper->targets, (struct target){scraper});
    struct target *target = &vector_last(&scraper->targets);
    target->url = xasprintf("%.*s%s", (int)url.base.length, url.base.data,
                            span_ends_with(url.base, PPROF_PATH) ? "" : PPROF_PATH);
    target->host = arena_copy(&target->arena, url.host.data, url.host.length);
    for (const struct target *other = scraper->targets.items; other < target; other++) {
        if (strcmp(other->url, target->url) == 0)
            return error_create(ERROR_USAGE, "%s is given twice", target->host);
    }
    return read_labels(url.query, target);
}

struct error *scraper_create(const text_vector *urls, int64_t interval, struct scraper **scraper)
{
    if (interval < SECOND || interval > LONGEST_INTERVAL || interval % SECOND)
        return error_create(ERROR_USAGE, "--scrape-interval must be whole seconds, from 1s to 1h");
    int stop_fd = eventfd(0, EFD_CLOEXEC);
    if (stop_fd < 0)
        return error_from_errno(errno, "cannot make an eventfd");
    struct scraper *made = xmalloc(sizeof(*made));
    *made = (struct scraper){.interval = interval, .stop_fd = stop_fd};
    vector_for_each(url, urls) {
        struct error *error = add_target(made, *url);
        if (error) {
            scraper_destroy(made);
            return error_wrap(error, "--scrape");
        }
    }
    *scraper = made;
    return NULL;
}

struct error *scraper_start(struct scraper *scraper, struct store *store)
{
    scraper->store = store;
    vector_for_each(target, &scraper->targets) {
        TRY(thread_start("scrape", 0, run_target, target, &target->thread));
        target->is_running = true;
    }
    return NULL;
}

void scraper_destroy(struct scraper *scraper)
{
    eventfd_write(scraper->stop_fd, 1);
    vector_for_each(target, &scraper->targets) {
        if (target->is_running)
            pthread_join(target->thread, NULL);
        for (size_t i = 0; i < ARRAY_SIZE(target->baselines); i++)
            profile_deinit(&target->baselines[i].profile);
        vector_deinit(&target->labels);
        arena_deinit(&target->arena);
        free(target->url);
    }
    vector_deinit(&scraper->targets);
    closep(&scraper->stop_fd);
    free(scraper);
}

#include "agent/outbox.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "agent/notices.h"
#include "agent/pacing.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/thread.h"
#include "formats/format.h"

#define NEVER INT64_MAX

struct outbox {
    struct outbox_options options;
    struct spool *spool;
    struct short_text run; /* with the count, it makes each profile's key */
    uint64_t posted;
    pthread_t thread;
    bool is_running;
    int wake_fd;
    int cancel_fd;
    _Atomic int64_t deadline; /* of the flush; 0 until then */
    _Atomic uint64_t delivered;
    _Atomic uint64_t failed_attempts;
    _Atomic uint64_t unwritable_profiles;
    _Atomic uint64_t unwritable_samples;

    /* The thread's own. */
    struct pacing pacing;
    struct notices faults;
    struct notices rejections;
};

/* Until that time, or news from the other thread. */
static void doze(struct outbox *outbox, int64_t until)
{
    int64_t left = MAX(until - clock_monotonic(), 0);
    struct timespec timeout = {left / SECOND, left % SECOND};
    struct pollfd wake = {outbox->wake_fd, POLLIN};
    if (ppoll(&wake, 1, until == NEVER ? NULL : &timeout, NULL) > 0)
        eventfd_read(outbox->wake_fd, &(eventfd_t){0});
}

static enum parcel_fate judge(const struct error *error, const struct attempt *attempt)
{
    if (!error)
        return PARCEL_DELIVERED;
    if (error->kind == ERROR_INPUT || error->kind == ERROR_TOO_LARGE)
        return PARCEL_REJECTED;
    return attempt->is_over_rate ? PARCEL_POSTPONED : PARCEL_FAILED;
}

static void report(struct outbox *outbox, enum parcel_fate fate, const struct error *error)
{
    int64_t now = clock_monotonic();
    if (fate == PARCEL_FAILED && outbox->deadline && now >= outbox->deadline)
        return; /* we cancelled it ourselves */
    if (fate == PARCEL_DELIVERED) {
        if (notices_clear(&outbox->faults))
            log_message("profiles are delivered again (%s still waiting)",
                        format_count((int64_t)spool_counts(outbox->spool).waiting_profiles).text);
    } else if (fate == PARCEL_REJECTED) {
        if (notices_admit(&outbox->rejections, error->message, now))
            log_message("a profile is rejected, and counted as lost: %s", error->message);
    } else if (fate == PARCEL_POSTPONED) {
        /* It comes and goes while a backlog drains, so its end is no news. */
        if (notices_admit(&outbox->rejections, "rate", now))
            log_message("profiles are sent more slowly: %s", error->message);
    } else if (notices_admit(&outbox->faults, error->message, now)) {
        log_message("profiles wait, and are tried again: %s", error->message);
    }
}

static enum parcel_fate send_parcel(struct outbox *outbox, const struct parcel *parcel)
{
    struct attempt attempt = {.cancel_fd = outbox->cancel_fd};
    CLEANUP(error_destroyp)
    struct error *error = outbox->options.send(outbox->options.context, parcel, &attempt);
    enum parcel_fate fate = judge(error, &attempt);
    atomic_fetch_add(error ? &outbox->failed_attempts : &outbox->delivered, 1);
    spool_settle(outbox->spool, fate);
    report(outbox, fate, error);
    int64_t now = clock_monotonic();
    if (fate == PARCEL_DELIVERED || fate == PARCEL_REJECTED)
        pacing_note_answer(&outbox->pacing, now);
    else
        pacing_note_failure(&outbox->pacing, now, attempt.retry_after, attempt.is_over_rate,
                            hash_u64((uint64_t)now));
    return fate;
}

/* Sends one profile, or waits until it is worth looking again. */
static void take_turn(struct outbox *outbox)
{
    const struct pacing *pacing = &outbox->pacing;
    int64_t now = clock_monotonic();
    if (now < pacing->retry_at) {
        /* Only now: while all is well, a file is gone before the disk has heard of it. */
        spool_sync(outbox->spool, now + SECOND);
        doze(outbox, pacing->retry_at);
        return;
    }
    bool is_backlog_due = now >= pacing->backlog_at;
    const struct parcel *parcel =
        spool_take(outbox->spool, is_backlog_due ? SPOOL_ANY : SPOOL_FRESH);
    if (parcel)
        send_parcel(outbox, parcel);
    else if (!spool_counts(outbox->spool).waiting_profiles)
        doze(outbox, NEVER);
    else /* one that is due could not be read */
        doze(outbox, is_backlog_due ? now + PACING_LONGEST_BACKOFF : pacing->backlog_at);
}

/* A server that is away is not waited for, unless profiles would be lost. */
static void flush(struct outbox *outbox, int64_t deadline)
{
    struct pacing *pacing = &outbox->pacing;
    pacing->retry_at = pacing->asked_until;
    pacing->backoff = 0;
    while (spool_counts(outbox->spool).waiting_profiles &&
           MAX(clock_monotonic(), pacing->retry_at) < deadline) {
        if (clock_monotonic() < pacing->retry_at) {
            doze(outbox, pacing->retry_at);
            continue;
        }
        const struct parcel *parcel = spool_take(outbox->spool, SPOOL_ANY);
        if (!parcel || (send_parcel(outbox, parcel) == PARCEL_FAILED &&
                        !spool_counts(outbox->spool).profiles_in_memory))
            break;
    }
}

static void *run(void *context)
{
    struct outbox *outbox = context;
    while (!outbox->deadline)
        take_turn(outbox);
    flush(outbox, outbox->deadline);
    return NULL;
}

struct error *outbox_create(const struct outbox_options *options, struct outbox **outbox)
{
    CLEANUP(outbox_destroyp) struct outbox *created = xmalloc(sizeof(*created));
    *created = (struct outbox){*options, .wake_fd = eventfd(0, EFD_CLOEXEC),
                               .cancel_fd = eventfd(0, EFD_CLOEXEC)};
    if (created->wake_fd < 0 || created->cancel_fd < 0)
        return error_from_errno(errno, "cannot create the outbox");
    TRY(client_make_key(&created->run));
    created->spool = spool_create(&options->spool);
    TRY(thread_start("outbox", 0, run, created, &created->thread));
    created->is_running = true;
    *outbox = MOVE(created);
    return NULL;
}

static void stop(struct outbox *outbox, int64_t patience)
{
    if (!outbox->is_running)
        return;
    outbox->deadline = clock_monotonic() + patience;
    eventfd_write(outbox->wake_fd, 1);
    struct timespec until = {outbox->deadline / SECOND, outbox->deadline % SECOND};
    if (pthread_clockjoin_np(outbox->thread, NULL, CLOCK_MONOTONIC, &until) != 0) {
        eventfd_write(outbox->cancel_fd, 1);
        pthread_join(outbox->thread, NULL);
    }
    outbox->is_running = false;
}

void outbox_destroy(struct outbox *outbox)
{
    stop(outbox, 0);
    spool_destroyp(&outbox->spool);
    closep(&outbox->wake_fd);
    closep(&outbox->cancel_fd);
    free(outbox);
}

static void pack(struct outbox *outbox, struct span defaults, const struct service_profile *entry,
                 struct strbuf *batch)
{
    uint64_t samples = (uint64_t)profile_total(&entry->profile, 0);
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    struct error *error = format_write(&pprof_format, &entry->profile, NULL, &bytes);
    if (error) {
        outbox->unwritable_samples += samples;
        if (outbox->unwritable_profiles++ == 0)
            log_message("a profile cannot be written, and is counted as lost: %s", error->message);
        error_destroy(error);
        return;
    }
    CLEANUP(strbuf_deinit) struct strbuf labels = {0};
    strbuf_add_span(&labels, defaults);
    strbuf_add_span(&labels, strbuf_span(&entry->labels));
    CLEANUP(freep) char *key = xasprintf("%s-%" PRIu64, outbox->run.text, ++outbox->posted);
    spool_batch_add(batch, &(struct parcel){key, strbuf_span(&labels), entry->profile.start,
                                            samples, strbuf_span(&bytes)});
}

void outbox_post(struct outbox *outbox, struct span defaults, service_profile_vector *profiles)
{
    CLEANUP(strbuf_deinit) struct strbuf batch = {0};
    vector_for_each(entry, profiles)
        pack(outbox, defaults, entry, &batch);
    if (batch.length) {
        spool_batch_seal(&batch);
        spool_add(outbox->spool, &batch);
        eventfd_write(outbox->wake_fd, 1);
    }
    service_profiles_deinit(profiles);
}

void outbox_finish(struct outbox *outbox)
{
    stop(outbox, outbox->options.flush_time ? outbox->options.flush_time : OUTBOX_FLUSH_TIME);
    spool_finish(outbox->spool);
    spool_sync(outbox->spool, clock_monotonic() + SECOND);
}

struct outbox_counts outbox_counts(struct outbox *outbox)
{
    struct outbox_counts counts = {.spool = spool_counts(outbox->spool)};
    counts.delivered = outbox->delivered;
    counts.failed_attempts = outbox->failed_attempts;
    counts.spool.dropped_profiles += outbox->unwritable_profiles;
    counts.spool.dropped_samples += outbox->unwritable_samples;
    return counts;
}

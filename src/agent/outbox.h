/*
 * Delivers profiles on a thread of its own, so that a slow server holds up nothing else. They wait
 * in a spool until they are delivered, are rejected for good, or make room for newer ones. Faults
 * are said on standard error, and end nothing.
 *
 * outbox_counts may be called from any thread; the rest from one.
 */
#pragma once

#include "agent/spool.h"
#include "base/clock.h"
#include "client/client.h"
#include "recorder/recorder.h"

#define OUTBOX_FLUSH_TIME (5 * SECOND)

struct outbox;

struct outbox_options {
    /*
     * Runs on the outbox's thread. ERROR_INPUT and ERROR_TOO_LARGE drop the profile. After any
     * other kind it is offered again, with the same key.
     */
    struct error *(*send)(void *context, const struct parcel *parcel, struct attempt *attempt);
    void *context;
    struct spool_options spool;
    int64_t flush_time; /* the most that outbox_finish waits; 0 for OUTBOX_FLUSH_TIME */
};

/* Since it was created. */
struct outbox_counts {
    uint64_t delivered; /* profiles */
    uint64_t failed_attempts;
    struct spool_counts spool; /* what waits, what was dropped, and damaged files */
};

/* Starts the thread, which begins with what an earlier run left in the spool. */
MUST_USE struct error *outbox_create(const struct outbox_options *options, struct outbox **outbox);
/* Does not flush. */
void outbox_destroy(struct outbox *outbox);
DEFINE_POINTER_CLEANUP(struct outbox, outbox_destroy)

/*
 * Puts one interval's profiles in the spool, and leaves `profiles` empty. Each gets the labels in
 * `defaults` (as in recorder/labels.h) that it lacks. It never waits for the server.
 */
void outbox_post(struct outbox *outbox, struct span defaults, service_profile_vector *profiles);
/* Delivers what it can within the flush time, and stops. What is then not on disk is dropped. */
void outbox_finish(struct outbox *outbox);

struct outbox_counts outbox_counts(struct outbox *outbox);

/* Profiles continuously, and hands on a profile for each set of labels when told. */
#pragma once

#include "agent/discovery.h"
#include "agent/governor.h"
#include "agent/outbox.h"
#include "recorder/recorder.h"
#include "store/store.h"

struct agent;

struct agent_options {
    struct recorder_options recorder; /* the sampler and the frequency; the agent sets the rest */
    /* A child of ours that is about to exec; or 0 for every process in our PID namespace. */
    uint32_t command;
    /* Borrowed. They override `host`, and those that are found for each process. */
    const struct series_label *labels;
    size_t label_count;

    struct discovery_options discovery;
    struct outbox_options outbox;
    struct governor_options limits; /* the agent sets what is watched */
};

/* Starts sampling. */
MUST_USE struct error *agent_create(const struct agent_options *options, struct agent **agent);
void agent_destroy(struct agent *agent);
DEFINE_POINTER_CLEANUP(struct agent, agent_destroy)

/*
 * Hands what was sampled since the last flush to the outbox, and does not wait for its delivery.
 * Returns the counts since the start, in which profiles that were given up on are lost.
 */
struct recorder_counts agent_flush(struct agent *agent);
/*
 * Holds it to its limits, and may stop its sampling for good. Call it every 1 to 10 s, and best
 * just after a flush.
 */
void agent_review(struct agent *agent);
/* A `struct metrics_source` of an agent. Unlike the rest, it may be called from any thread. */
void agent_write_metrics(void *context, struct strbuf *out);
/* Stops sampling, flushes for the last time, and gives the outbox its time to deliver. */
struct recorder_counts agent_finish(struct agent *agent);

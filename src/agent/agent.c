#include "agent/agent.h"

#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

#include "agent/metrics.h"
#include "base/remarks.h"
#include "recorder/labels.h"

struct agent {
    struct agent_options options;
    struct strbuf defaults; /* the labels of a profile that lacks them */
    struct strbuf given;    /* the labels that every process gets */
    struct discovery *discovery;
    struct outbox *outbox;
    int64_t flushed_at;
    uint64_t flushed_profiles; /* at that time */

    pthread_mutex_t lock;      /* held to change what follows, and by other threads to read it */
    struct recorder *recorder; /* NULL once sampling has stopped */
    struct governor governor;
    struct recorder_counts counts; /* at the last flush */
    double whole_share;
};

static void list_given_labels(struct agent *agent)
{
    for (size_t i = agent->options.label_count; i--;) {
        const struct series_label *label = &agent->options.labels[i];
        /* An empty value removes a label, but nothing can be stored without a service. */
        if (*label->value || strcmp(label->key, LABEL_SERVICE) != 0)
            labels_add(&agent->given, label->key, span_of(label->value));
    }
}

struct error *agent_create(const struct agent_options *options, struct agent **agent)
{
    TRY(store_check_labels(options->labels, options->label_count));
    CLEANUP(agent_destroyp) struct agent *created = xmalloc(sizeof(*created));
    *created = (struct agent){*options, .lock = PTHREAD_MUTEX_INITIALIZER, .whole_share = 1};
    remarks_ration();
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof(host) - 1);
    labels_add(&created->defaults, "host", span_of(host));
    struct recorder_options *recording = &created->options.recorder;
    recording->children = true;
    recording->everything = !options->command;
    recording->is_thrifty = true;
    recording->listens = true;
    recording->max_memory = options->limits.max_memory;
    list_given_labels(created);
    recording->given_labels = strbuf_span(&created->given);
    TRY(discovery_create(&options->discovery, recording, &created->discovery));
    TRY(recorder_create(recording, &created->recorder));
    if (options->command)
        TRY(recorder_add_command(created->recorder, options->command));
    TRY(outbox_create(&options->outbox, &created->outbox));
    created->options.limits.watches_all = recording->everything;
    created->options.limits.cgroup = options->discovery.cgroup;
    governor_init(&created->governor, &created->options.limits, SECOND / recording->frequency);
    recorder_start(created->recorder);
    *agent = MOVE(created);
    return NULL;
}

void agent_destroy(struct agent *agent)
{
    recorder_destroyp(&agent->recorder);
    discovery_destroyp(&agent->discovery);
    outbox_destroyp(&agent->outbox);
    governor_deinit(&agent->governor);
    strbuf_deinit(&agent->defaults);
    strbuf_deinit(&agent->given);
    free(agent);
}

static void note_counts(struct agent *agent)
{
    struct recorder_counts now = recorder_counts(agent->recorder);
    pthread_mutex_lock(&agent->lock);
    const struct recorder_counts *then = &agent->counts;
    uint64_t flawed = now.truncated - then->truncated + now.lost - then->lost;
    if (now.samples > then->samples)
        agent->whole_share = 1 - (double)flawed / (double)(now.samples - then->samples);
    agent->counts = now;
    pthread_mutex_unlock(&agent->lock);
}

static void post_interval(struct agent *agent)
{
    if (!agent->recorder)
        return;
    service_profile_vector profiles = {0};
    recorder_take(agent->recorder, &profiles);
    agent->flushed_profiles = profiles.count;
    outbox_post(agent->outbox, strbuf_span(&agent->defaults), &profiles);
    note_counts(agent);
    agent->flushed_at = clock_monotonic();
}

/* Following processes has a cost too, so the recorder goes altogether. */
static void stop_sampling(struct agent *agent)
{
    recorder_stop(agent->recorder);
    post_interval(agent);
    pthread_mutex_lock(&agent->lock);
    recorder_destroy(MOVE(agent->recorder));
    agent->counts.kernel_bytes = 0;
    pthread_mutex_unlock(&agent->lock);
    malloc_trim(0);
}

static struct recorder_counts count(struct agent *agent)
{
    struct recorder_counts counts = agent->counts;
    counts.lost += outbox_counts(agent->outbox).spool.dropped_samples;
    return counts;
}

struct recorder_counts agent_flush(struct agent *agent)
{
    post_interval(agent);
    return count(agent);
}

void agent_review(struct agent *agent)
{
    if (!agent->recorder)
        return;
    /* What has been sampled takes memory too, and only a flush empties caches. */
    if (recorder_is_short_of_memory(agent->recorder) &&
        clock_monotonic() - agent->flushed_at >= SECOND)
        post_interval(agent);
    uint64_t waiting = outbox_counts(agent->outbox).spool.waiting_profiles;
    uint64_t backlog = waiting - MIN(waiting, agent->flushed_profiles);
    pthread_mutex_lock(&agent->lock);
    bool may_go_on = governor_review(&agent->governor, agent->recorder, backlog);
    pthread_mutex_unlock(&agent->lock);
    if (!may_go_on)
        stop_sampling(agent);
}

void agent_write_metrics(void *context, struct strbuf *out)
{
    struct agent *agent = context;
    pthread_mutex_lock(&agent->lock);
    struct governor *governor = &agent->governor;
    struct agent_figures figures = {
        .recorded = agent->recorder ? recorder_counts(agent->recorder) : agent->counts,
        .sent = outbox_counts(agent->outbox),
        .whole_share = agent->whole_share,
        .cpu = governor_cpu(governor),
        .watched_cpus = governor->cpus,
        .overhead = governor->budget.share,
        .max_overhead = governor->budget.limit,
        .frequency = agent->recorder ? (double)SECOND / (double)governor->budget.period : 0,
        .max_memory = governor->options.max_memory,
    };
    pthread_mutex_unlock(&agent->lock);
    figures.memory = governor_memory(&figures.recorded);
    agent_figures_write(&figures, out);
}

struct recorder_counts agent_finish(struct agent *agent)
{
    if (agent->recorder)
        recorder_stop(agent->recorder);
    post_interval(agent);
    outbox_finish(agent->outbox);
    return count(agent);
}

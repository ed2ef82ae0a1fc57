#include "agent/agent.h"

#include <limits.h>
#include <unistd.h>

#include "agent/environment.h"
#include "recorder/labels.h"

struct agent {
    struct agent_options options;
    struct strbuf defaults; /* the labels of a profile that lacks them */
    struct strbuf given;    /* the labels that every process gets */
    struct recorder *recorder;
    struct outbox *outbox;
};

/* Each source appends what it knows, and the first value of a key counts. */
static bool find_labels(void *context UNUSED, int proc, uint32_t pid, struct strbuf *labels)
{
    return environment_find_labels(proc, pid, labels);
}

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
    *created = (struct agent){*options};
    char host[HOST_NAME_MAX + 1] = {0};
    gethostname(host, sizeof(host) - 1);
    labels_add(&created->defaults, "host", span_of(host));
    struct recorder_options *recording = &created->options.recorder;
    recording->children = true;
    recording->everything = !options->command;
    list_given_labels(created);
    recording->find_labels = find_labels;
    recording->given_labels = strbuf_span(&created->given);
    TRY(recorder_create(recording, &created->recorder));
    if (options->command)
        TRY(recorder_add_command(created->recorder, options->command));
    TRY(outbox_create(&options->outbox, &created->outbox));
    recorder_start(created->recorder);
    *agent = MOVE(created);
    return NULL;
}

void agent_destroy(struct agent *agent)
{
    recorder_destroyp(&agent->recorder);
    outbox_destroyp(&agent->outbox);
    strbuf_deinit(&agent->defaults);
    strbuf_deinit(&agent->given);
    free(agent);
}

static void post_interval(struct agent *agent)
{
    service_profile_vector profiles = {0};
    recorder_take(agent->recorder, &profiles);
    outbox_post(agent->outbox, strbuf_span(&agent->defaults), &profiles);
}

static struct recorder_counts count(struct agent *agent)
{
    struct recorder_counts counts = recorder_counts(agent->recorder);
    counts.lost += outbox_counts(agent->outbox).spool.dropped_samples;
    return counts;
}

struct recorder_counts agent_flush(struct agent *agent)
{
    post_interval(agent);
    return count(agent);
}

struct recorder_counts agent_finish(struct agent *agent)
{
    recorder_stop(agent->recorder);
    post_interval(agent);
    outbox_finish(agent->outbox);
    return count(agent);
}

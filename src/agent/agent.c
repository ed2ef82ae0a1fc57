#include "agent/agent.h"

#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "agent/backlog.h"
#include "agent/environment.h"
#include "base/hash.h"
#include "base/log.h"
#include "client/client.h"
#include "recorder/labels.h"

struct agent {
    struct agent_options options;
    char host[HOST_NAME_MAX + 1];
    struct short_text id; /* of this run */
    struct strbuf given;  /* the labels that every process gets */
    struct recorder *recorder;
    service_profile_vector waiting; /* the oldest first */
    struct backlog_losses dropped;  /* the empty profiles, since they were last reported */
    char *last_failure;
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
    TRY(client_make_key(&created->id));
    gethostname(created->host, sizeof(created->host) - 1);
    struct recorder_options *recording = &created->options.recorder;
    recording->children = true;
    recording->everything = !options->command;
    list_given_labels(created);
    recording->find_labels = find_labels;
    recording->given_labels = strbuf_span(&created->given);
    TRY(recorder_create(recording, &created->recorder));
    if (options->command)
        TRY(recorder_add_command(created->recorder, options->command));
    recorder_start(created->recorder);
    *agent = MOVE(created);
    return NULL;
}

void agent_destroy(struct agent *agent)
{
    recorder_destroyp(&agent->recorder);
    service_profiles_deinit(&agent->waiting);
    strbuf_deinit(&agent->given);
    free(agent->last_failure);
    free(agent);
}

static struct error *deliver(struct agent *agent, const struct service_profile *entry)
{
    CLEANUP(vector_deinit) series_label_vector labels = {0};
    CLEANUP(arena_deinit) struct arena keys = {0};
    vector_push(&labels, (struct series_label){"host", agent->host});
    struct span rest = strbuf_span(&entry->labels);
    for (struct span key, value; labels_next(&rest, &key, &value);)
        vector_push(&labels,
                    (struct series_label){arena_copy(&keys, key.data, key.length), value.data});
    CLEANUP(freep)
    char *key = xasprintf("%s-%" PRIx64 "-%" PRIx64, agent->id.text, entry->profile.start,
                          hash_bytes(entry->labels.data, entry->labels.length));
    struct upload upload = {&entry->profile, labels.items, labels.count, entry->profile.start, key};
    return agent->options.deliver(agent->options.context, &upload);
}

/* A lasting fault is said once. */
static void report(struct agent *agent, const struct error *error)
{
    if (agent->last_failure && strcmp(agent->last_failure, error->message) == 0)
        return;
    log_message("cannot keep a profile: %s", error->message);
    free(agent->last_failure);
    agent->last_failure = xstrdup(error->message);
}

static struct recorder_counts flush(struct agent *agent, struct backlog_limits may_wait)
{
    service_profile_vector *waiting = &agent->waiting;
    recorder_take(agent->recorder, waiting);
    size_t kept = 0;
    bool is_away = false; /* then each of the rest would only wait to fail */
    for (size_t i = 0; i < waiting->count; i++) {
        struct service_profile *entry = &waiting->items[i];
        CLEANUP(error_destroyp) struct error *error = is_away ? NULL : deliver(agent, entry);
        if (error)
            report(agent, error);
        is_away |= error && error->kind == ERROR_SYSTEM;
        if (is_away) {
            waiting->items[kept++] = *entry;
            continue;
        }
        if (error)
            agent->dropped.samples += (uint64_t)profile_total(&entry->profile, 0);
        strbuf_deinit(&entry->labels);
        profile_deinit(&entry->profile);
    }
    waiting->count = kept;
    backlog_trim(waiting, may_wait, &agent->dropped);
    if (agent->dropped.empty_profiles && (!is_away || !may_wait.profiles)) {
        log_message("profiles of idle time were dropped while they waited (%s), so rates over that "
                    "time may read too high",
                    format_count((int64_t)agent->dropped.empty_profiles).text);
        agent->dropped.empty_profiles = 0;
    }
    struct recorder_counts counts = recorder_counts(agent->recorder);
    counts.lost += agent->dropped.samples;
    return counts;
}

struct recorder_counts agent_flush(struct agent *agent)
{
    return flush(agent, BACKLOG_LIMITS);
}

struct recorder_counts agent_finish(struct agent *agent)
{
    recorder_stop(agent->recorder);
    return flush(agent, (struct backlog_limits){0});
}

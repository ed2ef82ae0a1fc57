#include "cli/watch.h"

#include "agent/agent.h"
#include "agent/privileges.h"
#include "base/capabilities.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/supervisor.h"

#define USUAL_MEMORY MiB(256)
#define USUAL_MEMORY_WITH_SERVER MiB(1024)
#define SHORTEST_REVIEW SECOND
#define LONGEST_REVIEW (10 * SECOND)

#define FIELD(name) offsetof(struct watch_settings, name)

const struct option_spec watch_options[] = {
    {"upload-interval", 0, OPTION_DURATION, FIELD(upload_interval), "DURATION", "10s",
     "How often profiles are handed on"},
    {"frequency", 'F', OPTION_INTEGER, FIELD(frequency), "HZ", "99",
     "Samples a second of CPU time"},
    {"service", 0, OPTION_TEXT, FIELD(service), "NAME", NULL, "One service for every process"},
    {"max-overhead", 0, OPTION_PERCENTAGE, FIELD(max_overhead), "PERCENT", "1%",
     "Of the CPUs watched; beyond it, sample less often"},
    {"max-memory", 0, OPTION_SIZE, FIELD(max_memory), "SIZE", NULL,
     "Empty caches to stay within this (default: 256MiB; for up, 1GiB)"},
    {0},
};

static void say_counts(const struct recorder_counts *counts)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    describe_counts(counts, &text);
    log_message("%s", strbuf_text(&text));
}

static void flush(struct agent *agent, uint64_t *losses_said)
{
    struct recorder_counts counts = agent_flush(agent);
    /* Each time that they have doubled, so that a lasting fault is no flood. */
    uint64_t losses = counts.lost + counts.unlabelled + counts.unfollowed + counts.event_losses;
    if (losses > 2 * *losses_said) {
        say_counts(&counts);
        *losses_said = losses;
    }
}

static void run_agent(struct agent *agent, struct supervisor *supervisor, int64_t interval)
{
    int64_t deadline = clock_monotonic() + interval;
    /* Reviews follow flushes where they can, so that each sees the cost of as many. */
    int64_t review_interval = MIN(MAX(interval, SHORTEST_REVIEW), LONGEST_REVIEW);
    int64_t review_at = clock_monotonic() + review_interval;
    uint64_t losses_said = 0;
    for (;;) {
        enum wake_reason reason = supervisor_wait(supervisor, MIN(deadline, review_at));
        /* A command that was asked to stop is profiled until it does. */
        if (reason == WAKE_COMMAND_ENDED || (reason == WAKE_SIGNAL && !supervisor->has_command))
            break;
        int64_t woken = clock_monotonic();
        if (reason == WAKE_SIGNAL || woken >= deadline)
            flush(agent, &losses_said);
        if (woken >= deadline)
            deadline = MAX(deadline + interval, clock_monotonic() + interval / 2);
        if (woken >= review_at - review_interval / 10) {
            agent_review(agent);
            review_at = clock_monotonic() + review_interval;
        }
    }
    struct recorder_counts counts = agent_finish(agent);
    say_counts(&counts);
}

static struct error *choose_limits(const struct watch_settings *settings, bool serves,
                                   struct governor_options *limits)
{
    if (settings->max_overhead <= 0 || settings->max_overhead > 1)
        return error_create(ERROR_USAGE, "--max-overhead must be above 0%%, and at most 100%%");
    size_t usual = serves ? USUAL_MEMORY_WITH_SERVER : USUAL_MEMORY;
    *limits = (struct governor_options){settings->max_overhead,
                                        settings->max_memory ? (size_t)settings->max_memory : usual,
                                        serves};
    if (limits->max_memory < GOVERNOR_LEAST_MEMORY)
        return error_create(ERROR_USAGE, "--max-memory must be at least %s",
                            format_size(GOVERNOR_LEAST_MEMORY).text);
    return NULL;
}

/* `agent` is NULL if only the command is to run. */
static struct error *watch(struct agent *agent, struct supervisor *supervisor, int64_t interval,
                           const struct destination *destination, int *status)
{
    log_error(capabilities_drop());
    TRY(destination->open(destination->context,
                          (struct metrics_source){agent ? agent_write_metrics : NULL, agent}));
    struct error *error = supervisor->has_command ? child_release(&supervisor->child) : NULL;
    if (agent && !error)
        run_agent(agent, supervisor, interval);
    *status = supervisor_finish(supervisor);
    return error;
}

struct error *watch_run(const struct watch_settings *settings, const text_vector *command,
                        const struct destination *destination, int *status)
{
    if (settings->upload_interval < 100 * MILLISECOND || settings->upload_interval > 86400 * SECOND)
        return error_create(ERROR_USAGE, "--upload-interval must be from 100ms to 1d");
    struct agent_options options = {.discovery = settings->discovery,
                                    .outbox = destination->outbox};
    TRY(choose_limits(settings, destination->serves, &options.limits));
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    TRY(sampling_prepare(&settings->sampling, settings->frequency, &options.recorder, &labels));
    if (settings->service)
        vector_push(&labels.labels, (struct series_label){LABEL_SERVICE, settings->service});
    options.labels = labels.labels.items;
    options.label_count = labels.labels.count;

    CLEANUP(supervisor_deinit) struct supervisor supervisor = {0};
    TRY(supervisor_init(&supervisor, command));
    options.command = (uint32_t)supervisor.child.pid;
    /* The command has been forked, and so keeps what it was given. */
    struct privilege_needs needs = {command->count, destination->serves, destination->folder};
    capabilities_plan(privileges_to_keep(capabilities_effective(), &needs));
    CLEANUP(agent_destroyp) struct agent *agent = NULL;
    struct error *error = agent_create(&options, &agent);
    if (error && (!command->count || error->kind == ERROR_USAGE))
        return error;
    /* The command is somebody's service, which our failure must not take down. */
    if (error)
        log_error(error_wrap(error, "%s runs without being profiled", supervisor.child.program));
    error = watch(agent, &supervisor, settings->upload_interval, destination, status);
    destination->close(destination->context);
    return error;
}

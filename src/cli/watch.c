#include "cli/watch.h"

#include "agent/agent.h"
#include "base/clock.h"
#include "base/log.h"
#include "cli/supervisor.h"

#define FIELD(name) offsetof(struct watch_settings, name)

const struct option_spec watch_options[] = {
    {"upload-interval", 0, OPTION_DURATION, FIELD(upload_interval), "DURATION", "10s",
     "How often profiles are handed on"},
    {"frequency", 'F', OPTION_INTEGER, FIELD(frequency), "HZ", "99",
     "Samples a second of CPU time"},
    {"service", 0, OPTION_TEXT, FIELD(service), "NAME", NULL, "One service for every process"},
    {0},
};

static void say_counts(const struct recorder_counts *counts)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    describe_counts(counts, &text);
    log_message("%s", strbuf_text(&text));
}

static void run_agent(struct agent *agent, struct supervisor *supervisor, int64_t interval)
{
    int64_t deadline = clock_monotonic() + interval;
    uint64_t losses_said = 0;
    for (;;) {
        enum wake_reason reason = supervisor_wait(supervisor, deadline);
        /* A command that was asked to stop is profiled until it does. */
        if (reason == WAKE_COMMAND_ENDED || (reason == WAKE_SIGNAL && !supervisor->has_command))
            break;
        struct recorder_counts counts = agent_flush(agent);
        /* Each time that they have doubled, so that a lasting fault is no flood. */
        uint64_t losses = counts.lost + counts.unlabelled + counts.unfollowed + counts.event_losses;
        if (losses > 2 * losses_said) {
            say_counts(&counts);
            losses_said = losses;
        }
        if (reason == WAKE_DEADLINE)
            deadline = MAX(deadline + interval, clock_monotonic() + interval / 2);
    }
    struct recorder_counts counts = agent_finish(agent);
    say_counts(&counts);
}

struct error *watch_run(const struct watch_settings *settings, const text_vector *command,
                        const struct destination *destination, int *status)
{
    if (settings->upload_interval < 100 * MILLISECOND || settings->upload_interval > 86400 * SECOND)
        return error_create(ERROR_USAGE, "--upload-interval must be from 100ms to 1d");
    struct agent_options options = {.outbox = destination->outbox};
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    TRY(sampling_prepare(&settings->sampling, settings->frequency, &options.recorder, &labels));
    if (settings->service)
        vector_push(&labels.labels, (struct series_label){LABEL_SERVICE, settings->service});
    options.labels = labels.labels.items;
    options.label_count = labels.labels.count;

    CLEANUP(supervisor_deinit) struct supervisor supervisor = {0};
    TRY(supervisor_init(&supervisor, command));
    options.command = (uint32_t)supervisor.child.pid;
    CLEANUP(agent_destroyp) struct agent *agent = NULL;
    struct error *error = agent_create(&options, &agent);
    if (error && (!command->count || error->kind == ERROR_USAGE))
        return error;
    /* The command is somebody's service, which our failure must not take down. */
    if (error)
        log_error(error_wrap(error, "%s runs without being profiled", supervisor.child.program));
    if (destination->open)
        TRY(destination->open(destination->context));
    error = command->count ? child_release(&supervisor.child) : NULL;
    if (agent && !error)
        run_agent(agent, &supervisor, settings->upload_interval);
    *status = supervisor_finish(&supervisor);
    return error;
}

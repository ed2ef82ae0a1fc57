#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/sampling.h"
#include "cli/supervisor.h"
#include "cli/targets.h"
#include "formats/format.h"
#include "profile/recorded.h"

/* How often the progress line is redrawn, and the processes given by -p are checked on. */
#define CHECK_INTERVAL (200 * MILLISECOND)

struct record_settings {
    const char *output;
    const char *format;
    int64_t frequency;
    int64_t duration;
    int64_t delay;
    bool timeline;
    struct target_settings targets;
    struct sampling_settings sampling;
};

#define FIELD(name) offsetof(struct record_settings, name)

static const struct option_spec record_options[] = {
    {"output", 'o', OPTION_TEXT, FIELD(output), "FILE", "smolder.pb.gz", "Where to write it"},
    {"format", 0, OPTION_TEXT, FIELD(format), "FORMAT", NULL, "Overrides the file's extension"},
    FREQUENCY_FLAG(FIELD(frequency)),
    {"duration", 'd', OPTION_DURATION, FIELD(duration), "DURATION", NULL,
     "Stop after this long; a command runs on"},
    {"delay", 0, OPTION_DURATION, FIELD(delay), "DURATION", NULL, "Start after this long"},
    {"timeline", 0, OPTION_SWITCH, FIELD(timeline), NULL, NULL, "Keep the time of each sample"},
    {0},
};

struct recording {
    const struct record_settings *settings;
    const struct format *format;
    u32_vector pids;
    struct label_set labels;
    struct event_specs events;
    struct supervisor supervisor;
    struct recorder *recorder;
};

static void recording_deinit(struct recording *recording)
{
    recorder_destroyp(&recording->recorder);
    supervisor_deinit(&recording->supervisor);
    label_set_deinit(&recording->labels);
    vector_deinit(&recording->pids);
}

/* Everything that can fail is tried before the command runs. */
static struct error *prepare(struct recording *recording, const text_vector *command)
{
    const struct record_settings *settings = recording->settings;
    TRY(targets_parse(&settings->targets, &recording->pids));
    if (!recording->pids.count == !command->count)
        return error_create(ERROR_USAGE, "give either a command (smolder record -- COMMAND) or "
                                         "running processes (smolder record -p PID)");
    struct recorder_options options = {.children = !settings->targets.no_children,
                                       .label_ids = true,
                                       .listens = true,
                                       .timeline = settings->timeline};
    TRY(sampling_prepare(&settings->sampling, settings->frequency, &options, &recording->labels));
    recording->events = options.gauges.events;
    TRY(format_choose_writer(settings->format, settings->output, &pprof_format,
                             &recording->format));
    options.timeline |= recording->format->shows_times;
    if (recording->format->is_binary && strcmp(settings->output, "-") == 0 && isatty(STDOUT_FILENO))
        return error_create(ERROR_USAGE, "%s is not for a terminal; give -o FILE",
                            recording->format->name);
    if (command->count && strcmp(settings->output, "-") == 0)
        return error_create(
            ERROR_USAGE,
            "the command's own output would spoil a profile on standard output; give -o FILE");
    TRY(file_check_writable(settings->output));
    TRY(targets_check(&recording->pids));

    TRY(supervisor_init(&recording->supervisor, command));
    TRY(recorder_create(&options, &recording->recorder));
    TRY(targets_add(&recording->pids, recording->recorder));
    if (command->count)
        TRY(recorder_add_command(recording->recorder, (uint32_t)recording->supervisor.child.pid));
    return NULL;
}

/* False if there is nothing more to record. A `length` of 0 has no end. */
static bool wait_for(struct recording *recording, int64_t length, const char *activity)
{
    int64_t start = clock_monotonic();
    bool has_command = recording->supervisor.has_command;
    for (int64_t elapsed = 0; !length || elapsed < length; elapsed = clock_monotonic() - start) {
        int64_t left = length ? length - elapsed : CHECK_INTERVAL;
        if (supervisor_wait(&recording->supervisor, start + elapsed + MIN(left, CHECK_INTERVAL)) !=
                WAKE_DEADLINE ||
            (!has_command && !recorder_has_targets(recording->recorder)))
            return false;
        log_status("%s: %.0f s, %s samples; Ctrl-C ends it", activity,
                   (double)(clock_monotonic() - start) / SECOND,
                   format_count((int64_t)recorder_counts(recording->recorder).samples).text);
    }
    return true;
}

static struct error *sample(struct recording *recording)
{
    const struct record_settings *settings = recording->settings;
    if (!settings->delay)
        recorder_start(recording->recorder);
    if (recording->supervisor.has_command)
        TRY(child_release(&recording->supervisor.child));
    if (settings->delay) {
        if (!wait_for(recording, settings->delay, "waiting to record"))
            return NULL;
        recorder_start(recording->recorder);
    }
    wait_for(recording, settings->duration, "recording");
    recorder_stop(recording->recorder);
    return NULL;
}

static void say_events(const struct profile *profile, const struct event_specs *events)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (size_t i = 0; i < events->count; i++) {
        size_t column;
        CLEANUP(error_destroyp)
        struct error *absent = profile_find_type(profile, events->items[i].name, &column);
        strbuf_printf(&text, "%s%s %s", i ? ", " : "",
                      format_count(absent ? 0 : profile_total(profile, column)).text,
                      events->items[i].name);
    }
    if (text.length)
        log_message("%s", text.data);
}

static char *describe_times(const struct profile *profile)
{
    struct strbuf text = {0};
    for (size_t i = 0; i < profile->types.count; i++) {
        struct span type = profile_string(profile, profile->types.items[i].name);
        if (span_is(type, TYPE_CPU))
            strbuf_printf(&text, "%s of CPU", format_duration(profile_total(profile, i)).text);
        else if (span_is(type, TYPE_OFFCPU))
            strbuf_printf(&text, " and %s of waiting",
                          format_duration(profile_total(profile, i)).text);
    }
    return text.data;
}

static struct error *write_profile(struct recording *recording)
{
    log_status("naming the frames");
    CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
    recorder_take(recording->recorder, &profiles);
    struct profile *profile = &profiles.items[0].profile;
    if (recording->labels.labels.count)
        label_set_attach(&recording->labels, profile);

    struct recorder_counts counts = recorder_counts(recording->recorder);
    CLEANUP(strbuf_deinit) struct strbuf summary = {0};
    describe_counts(&counts, &summary);
    vector_push(&profile->comments, profile_add_string(profile, strbuf_span(&summary)));
    CLEANUP(freep) char *cost = xasprintf("snapshots took %lld ns", (long long)counts.kernel_time);
    vector_push(&profile->comments, profile_add_text(profile, cost));

    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    TRY(format_write(recording->format, profile, NULL, &bytes));
    TRY(file_write(recording->settings->output, strbuf_span(&bytes)));
    CLEANUP(freep) char *times = describe_times(profile);
    log_message("wrote %s (%s): %s in %s %s over %s", recording->settings->output,
                format_size((int64_t)bytes.length).text, times,
                format_count((int64_t)counts.processes).text,
                counts.processes == 1 ? "process" : "processes",
                format_duration(profile->duration).text);
    say_events(profile, &recording->events);
    if (counts.samples || shim_counts_any(&counts.shims))
        log_message("%s", strbuf_text(&summary));
    else
        log_message("no samples: %s", profile->duration ? "nothing used the CPU for long enough"
                                                        : "it was over before the delay was");
    return NULL;
}

static struct error *run_record(const void *settings, const text_vector *command, int *status)
{
    CLEANUP(recording_deinit) struct recording recording = {settings};
    TRY(prepare(&recording, command));
    struct error *error = sample(&recording);
    if (error) {
        *status = recording.supervisor.child.status;
        return error;
    }
    error = write_profile(&recording);
    recorder_destroy(MOVE(recording.recorder));
    if (error && !command->count)
        return error;
    /* Say so now, though the command may run for long yet. */
    bool failed = error;
    log_error(error);
    *status = supervisor_finish(&recording.supervisor);
    if (failed)
        *status = EXIT_OWN_FAILURE;
    return NULL;
}

const struct command record_command = {
    .name = "record",
    .summary = "Profile a command, or running processes, into a file",
    .operands = "(-p PID,... | -- COMMAND...)",
    .details = "Samples the processes, their threads and their descendants, until they end, the\n"
               "duration is over, or Ctrl-C. As root it samples with BPF, which stops nothing\n"
               "and shows the kernel's frames. Anyone else gets ptrace, which stops a running\n"
               "thread of their own for a moment. \"smolder doctor\" says what works here.\n\n"
               "A program that calls the marker library (smolder.h) adds the types markers\n"
               "and regions. Samples are labelled with their trace_id, span_id and span_name\n"
               "where an OpenTelemetry SDK, that library or Go's pprof labels give them.",
    .options = {(const struct option_group[]){{record_options},
                                              {target_options, FIELD(targets)},
                                              {sampling_options, FIELD(sampling)},
                                              {0}},
                .runs_command = true},
    .settings_size = sizeof(struct record_settings),
    .run = run_record,
};

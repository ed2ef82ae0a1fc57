#include <unistd.h>

#include "analysis/excerpt.h"
#include "base/file.h"
#include "base/log.h"
#include "cli/ask.h"
#include "profile/timeline.h"

struct settings {
    struct analysis_request request;
    const char *format;
    const char *output;
    bool timeline;
    struct remote remote;
};

static const struct option_spec flags[] = {
    {"format", 0, OPTION_TEXT, offsetof(struct settings, format), "FORMAT", NULL,
     "The format (default: by the output's extension, else pprof)"},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE", "-",
     "Write the profile here"},
    {"timeline", 0, OPTION_SWITCH, offsetof(struct settings, timeline),
     .help = "Keep the times in a trace, in pprof and otlp too"},
    {0},
};

static const struct option_spec excerpt_flags[] = {EXCERPT_PARAMETERS(PARAMETER_FLAG){0}};

static struct error *choose_format(const struct settings *settings, const struct format **format)
{
    /* An extension that we do not know promises something that pprof would not be. */
    bool has_extension = strchr(path_basename(settings->output), '.');
    TRY(format_choose_writer(settings->format, settings->output,
                             has_extension ? NULL : &pprof_format, format));
    if ((*format)->is_binary && strcmp(settings->output, "-") == 0 && isatty(STDOUT_FILENO))
        return error_create(
            ERROR_USAGE, "%s is binary, and not for a terminal; give -o FILE or another --format",
            (*format)->name);
    return NULL;
}

static const char *title_of(const text_vector *sources)
{
    if (!sources->count)
        return DEFAULT_PROFILE_PATH;
    if (sources->count == 1 && source_is_selector(sources->items[0]))
        return sources->items[0];
    bool is_one_file = sources->count == 1 && strcmp(sources->items[0], "-") != 0;
    return is_one_file ? path_basename(sources->items[0]) : NULL;
}

static struct error *run(const void *opaque, const text_vector *operands, int *status UNUSED)
{
    const struct settings *settings = opaque;
    const struct format *format;
    TRY(choose_format(settings, &format));
    TRY(filter_check(&settings->request.filter));
    TRY(file_check_writable(settings->output));

    CLEANUP(profile_deinit) struct profile loaded = {0};
    struct remote remote = settings->remote;
    remote.keeps_times =
        settings->timeline || format->shows_times || filter_needs_times(&settings->request.filter);
    remote.trace = settings->request.filter.trace;
    remote.span = settings->request.filter.span;
    TRY(sources_load(operands, &remote, settings->request.type, &loaded));
    TRY(filter_check_ids(&settings->request.filter, &loaded, settings->request.type));
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *profile;
    TRY(ask_filter(&settings->request.filter, &loaded, &storage, &profile));
    if (format->shows_times && profile->samples.count && !profile_has_times(profile))
        log_message("the samples have no times, so their stacks are laid end to end; \"smolder "
                    "record --timeline\" keeps times");

    struct analysis_request request = settings->request;
    request.title = title_of(operands);
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    TRY(excerpt_write(&request, format, profile, &bytes));
    return file_write(settings->output, strbuf_span(&bytes));
}

static const struct option_group groups[] = {
    {flags, 0},
    {excerpt_flags, offsetof(struct settings, request)},
    {common_flags, offsetof(struct settings, request)},
    REMOTE_OPTION_GROUPS(offsetof(struct settings, remote)),
    {0},
};

const struct command export_command = {
    .name = "export",
    .summary = "Convert, merge or filter profiles",
    .operands = "[SOURCE...]",
    .details = "The formats are pprof (.pb.gz), folded (.folded), speedscope (.speedscope.json),\n"
               "otlp (.otlp), the flame graphs svg (.svg) and html (.html), and the timelines\n"
               "firefox (.firefox.json) and trace-event (.trace.json, for Perfetto). pprof, otlp\n"
               "and the timelines keep every type; the others hold the one that --type "
               "chooses.\n\n" SOURCES_HELP,
    .options.groups = groups,
    .settings_size = sizeof(struct settings),
    .run = run,
};

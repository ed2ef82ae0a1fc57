#include "cli/sources.h"

#include <fcntl.h>
#include <unistd.h>

#include "analysis/ratios.h"
#include "analysis/selector.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "formats/format.h"
#include "profile/merge.h"
#include "store/store.h"

/* The user's own files may be far larger than an upload. */
#define FILE_SIZE_LIMIT MiB(2048)

const struct option_spec client_flags[] = {
    {"server", 0, OPTION_TEXT, offsetof(struct client, server), "URL", NULL,
     "The server (default: SMOLDER_SERVER, else " DEFAULT_SERVER ")"},
    {"server-ca", 0, OPTION_TEXT, offsetof(struct client, trusted), "FILE", NULL,
     "Trust this PEM certificate for it (default: SMOLDER_SERVER_CA)"},
    {0},
};

const struct option_spec range_flags[] = {
    {"from", 0, OPTION_TEXT, offsetof(struct remote, from), "TIME", NULL,
     "The start of the range on the server, such as now-1d"},
    {"to", 0, OPTION_TEXT, offsetof(struct remote, to), "TIME", NULL, "Its end"},
    {0},
};

struct error *time_flag_check(const char *flag, const char *value)
{
    if (!value)
        return NULL;
    return error_wrap(parse_time(value, clock_wall(), &(int64_t){0}), "--%s", flag);
}

struct error *remote_add_scope(const struct remote *remote, const char *selector, const char *type,
                               struct strbuf *target)
{
    CLEANUP(selector_deinit) struct selector parsed = {0};
    if (selector)
        TRY(error_wrap(selector_parse(selector, &parsed), "%s", selector));
    TRY(time_flag_check("from", remote->from));
    TRY(time_flag_check("to", remote->to));
    url_add_parameter(target, "query", selector);
    url_add_parameter(target, "type", type);
    url_add_parameter(target, "from", remote->from);
    url_add_parameter(target, "to", remote->to);
    return NULL;
}

bool source_is_standard_input(const char *source)
{
    return strcmp(source, "-") == 0;
}

bool source_is_selector(const char *source)
{
    return source[0] == '{' && access(source, F_OK) != 0;
}

bool sources_have_selector(const text_vector *sources)
{
    vector_for_each(source, sources) {
        if (source_is_selector(*source))
            return true;
    }
    return false;
}

const char *source_name(const char *source)
{
    return source_is_standard_input(source) ? "standard input" : source;
}

struct error *source_read_file(const char *path, struct strbuf *bytes)
{
    if (source_is_standard_input(path))
        return error_wrap(fd_read_all(STDIN_FILENO, FILE_SIZE_LIMIT, bytes), "standard input");
    return file_read_at(AT_FDCWD, path, FILE_SIZE_LIMIT, bytes);
}

static struct error *fetch(const char *selector, const struct remote *remote, const char *type,
                           struct strbuf *bytes)
{
    CLEANUP(strbuf_deinit) struct strbuf target = {0};
    strbuf_add_text(&target, "/api/v1/export");
    url_add_parameter(&target, "comparable", remote->is_side ? "true" : NULL);
    url_add_parameter(&target, "drop_ids", remote->drops_ids ? "true" : NULL);
    url_add_parameter(&target, "trace", remote->trace);
    url_add_parameter(&target, "span", remote->span);
    bool with_ratios = remote->wants_ratios && type && type_is_event(span_of(type));
    url_add_parameter(&target, "with_ratios", with_ratios ? "true" : NULL);
    TRY(remote_add_scope(remote, selector, type, &target));
    return client_get(&remote->client, strbuf_text(&target), bytes);
}

static void report_skipped(const char *name, const struct read_report *report)
{
    if (report->skipped_lines == 1)
        log_message("%s: skipped line %zu, which is not in the %s format", name,
                    report->first_skipped_line, report->format->name);
    else if (report->skipped_lines)
        log_message("%s: skipped %zu lines that are not in the %s format; the first is line %zu",
                    name, report->skipped_lines, report->format->name, report->first_skipped_line);
}

static void report_notes(const char *name, const struct read_report *report,
                         const struct profile *profile)
{
    report_skipped(name, report);
    for (size_t i = 0; i < report->note_count; i++)
        log_message("%s: %s", name, profile_text(profile, report->notes[i]));
}

static bool share_a_type(const struct profile *a, const struct profile *b)
{
    vector_for_each(type, &a->types) {
        size_t column;
        CLEANUP(error_destroyp)
        struct error *missing = profile_find_type(b, profile_text(a, type->name), &column);
        if (!missing)
            return true;
    }
    return false;
}

static const char *default_type_of(const struct profile *profile)
{
    size_t column = 0;
    error_destroy(profile_find_type(profile, NULL, &column));
    return profile_text(profile, profile->types.items[column].name);
}

/* For a file that could not simply be added. Takes `refusal`, which says why. */
static struct error *add_one_type(const char *name, struct span bytes,
                                  const struct read_limits *limits, const char *type,
                                  struct error *refusal, struct profile *sum)
{
    CLEANUP(error_destroyp) struct error *unlike = refusal;
    CLEANUP(profile_deinit) struct profile part = {0};
    struct read_report report;
    TRY(format_read(bytes, limits, &report, &part));
    if (!share_a_type(sum, &part))
        return MOVE(unlike);
    bool asked = type && *type;
    if (!asked && strcmp(default_type_of(sum), default_type_of(&part)) != 0)
        return error_create(ERROR_INPUT, "%s; choose one that both have with --type",
                            unlike->message);
    if (!asked)
        type = default_type_of(&part);
    if (!asked)
        log_message("%s: its types differ from those before it, so only %s is merged; --type "
                    "chooses another",
                    name, type);
    size_t ours;
    size_t theirs;
    TRY(error_wrap(profile_find_type(sum, type, &ours), "the sources before it"));
    TRY(profile_find_type(&part, type, &theirs));
    profile_keep_type(sum, ours);
    profile_keep_type(&part, theirs);
    report_notes(name, &report, &part);
    return profile_merge(sum, &part);
}

static struct error *add_source(const char *source, const struct remote *remote, const char *type,
                                struct profile *sum)
{
    const char *name = source_name(source);
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    TRY(source_is_selector(source) ? fetch(source, remote, type, &bytes)
                                   : source_read_file(source, &bytes));
    struct read_report report;
    struct read_limits limits = {.keeps_times = remote->keeps_times};
    bool is_first = !sum->format;
    struct error *error = is_first ? format_read(strbuf_span(&bytes), &limits, &report, sum)
                                   : format_read_more(strbuf_span(&bytes), &limits, &report, sum);
    if (!error)
        report_notes(name, &report, sum);
    else if (!is_first && error->kind == ERROR_INPUT)
        error = add_one_type(name, strbuf_span(&bytes), &limits, type, error, sum);
    return error_wrap(error, "%s", name);
}

struct error *source_load_timeline(const char *source, struct profile *profile,
                                   struct profile *timeline)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    TRY(source_read_file(source, &bytes));
    struct read_report report;
    TRY(error_wrap(format_read_timeline(strbuf_span(&bytes), NULL, &report, profile, timeline),
                   "%s", source_name(source)));
    report_notes(source_name(source), &report, profile);
    return NULL;
}

struct error *sources_check_default(void)
{
    if (access(DEFAULT_PROFILE_PATH, F_OK) == 0)
        return NULL;
    return error_create(ERROR_NOT_FOUND, "there is no " DEFAULT_PROFILE_PATH " here; name a "
                                         "profile, or make one with \"smolder record\"");
}

static bool asks_for_id(const struct remote *remote)
{
    return (remote->trace && *remote->trace) || (remote->span && *remote->span);
}

/* Of several selectors, not each needs to have the id. */
static struct error *add_sources(const text_vector *sources, const struct remote *remote,
                                 const char *type, struct profile *profile)
{
    CLEANUP(error_destroyp) struct error *absence = NULL;
    vector_for_each(source, sources) {
        struct error *error = add_source(*source, remote, type, profile);
        if (error && error->kind == ERROR_NOT_FOUND && asks_for_id(remote) &&
            source_is_selector(*source)) {
            error_destroy(absence);
            absence = error;
        } else if (error) {
            return error;
        }
    }
    return profile->format ? NULL : MOVE(absence);
}

struct error *sources_load(const text_vector *sources, const struct remote *remote,
                           const char *type, struct profile *profile)
{
    text_vector everything = {(const char *[]){"{}"}, 1};
    if (!sources->count && asks_for_id(remote) &&
        (remote->client.server || remote->from || remote->to ||
         access(DEFAULT_PROFILE_PATH, F_OK) != 0))
        sources = &everything;
    bool is_remote = sources_have_selector(sources);
    if (!is_remote && !remote->is_side && (remote->from || remote->to))
        return error_create(ERROR_USAGE, RANGE_NEEDS_SELECTOR);
    if (is_remote && !(type && *type))
        type = TYPE_CPU;
    if (!sources->count) {
        TRY(sources_check_default());
        return add_source(DEFAULT_PROFILE_PATH, remote, type, profile);
    }
    TRY(add_sources(sources, remote, type, profile));
    if (is_remote && !profile->samples.count)
        log_message("the server has no %s for %s in that range; \"smolder services\" and "
                    "\"smolder types\" list what it holds",
                    type, sources->items[0]);
    return NULL;
}

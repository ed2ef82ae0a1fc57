#include "cli/sources.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "formats/format.h"

/* The user's own files may be far larger than an upload. */
#define FILE_SIZE_LIMIT MiB(2048)

static bool is_standard_input(const char *source)
{
    return strcmp(source, "-") == 0;
}

static struct error *read_bytes(const char *source, struct strbuf *bytes)
{
    if (is_standard_input(source))
        return error_wrap(fd_read_all(STDIN_FILENO, FILE_SIZE_LIMIT, bytes), "standard input");
    if (source[0] == '{' && access(source, F_OK) != 0)
        return error_create(ERROR_USAGE,
                            "%s is a selector, and only files can be sources so far; ask the "
                            "server's HTTP API, or use --where to choose samples in a file",
                            source);
    return file_read_at(AT_FDCWD, source, FILE_SIZE_LIMIT, bytes);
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

static struct error *add_source(const char *source, struct profile *sum)
{
    const char *name = is_standard_input(source) ? "standard input" : source;
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    TRY(read_bytes(source, &bytes));
    struct read_report report;
    struct error *error = sum->format ? format_read_more(strbuf_span(&bytes), NULL, &report, sum)
                                      : format_read(strbuf_span(&bytes), NULL, &report, sum);
    TRY(error_wrap(error, "%s", name));
    report_skipped(name, &report);
    for (size_t i = 0; i < report.note_count; i++)
        log_message("%s: %s", name, profile_text(sum, report.notes[i]));
    return NULL;
}

struct error *sources_load(const text_vector *sources, struct profile *profile)
{
    if (!sources->count && access(DEFAULT_PROFILE_PATH, F_OK) != 0)
        return error_create(ERROR_NOT_FOUND, "there is no " DEFAULT_PROFILE_PATH " here; name a "
                                             "profile, or make one with \"smolder record\"");
    if (!sources->count)
        return add_source(DEFAULT_PROFILE_PATH, profile);
    vector_for_each(source, sources)
        TRY(add_source(*source, profile));
    return NULL;
}

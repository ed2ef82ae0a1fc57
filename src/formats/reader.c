#include "formats/reader.h"

#include "base/units.h"

struct error *reader_check_stack(const struct reader *reader, size_t depth)
{
    if (depth > reader->limits.depth)
        return error_create(ERROR_TOO_LARGE, "a stack is deeper than the limit of %s frames",
                            format_count((int64_t)reader->limits.depth).text);
    if (reader->profile->stacks.count + (reader->sum ? reader->sum->stacks.count : 0) >
        reader->limits.stacks)
        return error_create(ERROR_TOO_LARGE, "it has more than the limit of %s distinct call paths",
                            format_count((int64_t)reader->limits.stacks).text);
    return NULL;
}

void reader_skip_line(struct reader *reader, size_t number)
{
    if (!reader->report.skipped_lines++)
        reader->report.first_skipped_line = number;
}

void reader_note(struct reader *reader, const char *format, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    uint32_t note = profile_add_string(reader->profile, strbuf_span(&text));
    vector_push(&reader->profile->comments, note);
    struct read_report *report = &reader->report;
    if (report->note_count < ARRAY_SIZE(report->notes))
        report->notes[report->note_count++] = note;
}

static bool is_blank(char byte)
{
    return byte == ' ' || byte == '\t' || byte == '\r';
}

struct span trim_blanks(struct span text)
{
    while (text.length && is_blank(text.data[text.length - 1]))
        text.length--;
    while (text.length && is_blank(text.data[0]))
        text = (struct span){text.data + 1, text.length - 1};
    return text;
}

bool take_line(struct span *rest, struct span *line)
{
    if (!span_split(rest, '\n', line))
        return false;
    *line = trim_blanks(*line);
    return true;
}

enum frame_kind guess_frame_kind(struct span name, struct span module)
{
    if (span_is(name, MARKER_TRUNCATED) || span_is(name, MARKER_LOST) ||
        span_is(name, MARKER_UNKNOWN) || span_is(name, MARKER_NO_STACK) ||
        span_is(name, MARKER_HIDDEN))
        return FRAME_MARKER;
    /* The suffixes are those of FlameGraph's collapsers. */
    if (span_starts_with(module, "[kernel") || span_ends_with(name, "_[k]"))
        return FRAME_KERNEL;
    return span_ends_with(name, "_[j]") ? FRAME_JIT : FRAME_UNKNOWN;
}

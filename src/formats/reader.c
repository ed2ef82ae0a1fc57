#include "formats/reader.h"

#include <inttypes.h>
#include <limits.h>

#include "base/file.h"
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

int64_t reader_time(struct reader *reader, int64_t offset)
{
    reader->report.has_times = true;
    if (!reader->limits.keeps_times)
        return 0;
    value_add(&offset, reader->profile->start);
    return offset ? offset : 1;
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

struct error *reader_check_skipped(const struct reader *reader, size_t skipped, size_t lines)
{
    if (2 * skipped <= lines)
        return NULL;
    return error_create(ERROR_INPUT,
                        "line %zu: it starts like the format %s, but %s of its %s lines are not; "
                        "it is damaged, or in another format",
                        reader->report.first_skipped_line, reader->report.format->name,
                        format_count((int64_t)skipped).text, format_count((int64_t)lines).text);
}

bool ends_with_newline(struct span bytes)
{
    return span_ends_with(bytes, "\n") || span_ends_with(bytes, "\r");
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

/* A piece at a time, or a file that lacks one kind of ending would be searched whole for each line.
 */
static size_t find_line_end(struct span text)
{
    enum {
        PIECE = 512
    };
    for (size_t at = 0; at < text.length; at += PIECE) {
        const char *piece = text.data + at;
        size_t length = MIN(PIECE, text.length - at);
        const char *feed = memchr(piece, '\n', length);
        const char *carriage = memchr(piece, '\r', feed ? (size_t)(feed - piece) : length);
        if (feed || carriage)
            return (size_t)((carriage ? carriage : feed) - text.data);
    }
    return text.length;
}

bool take_raw_line(struct span *rest, struct span *line)
{
    if (!rest->length)
        return false;
    size_t length = find_line_end(*rest);
    *line = (struct span){rest->data, length};
    struct span after = {rest->data + length, rest->length - length};
    /* CRLF that went through a second conversion is still one ending. */
    size_t ending = MIN(after.length, 1);
    if (span_starts_with(after, "\r\n") || span_starts_with(after, "\r\r\n"))
        ending = after.data[1] == '\n' ? 2 : 3;
    *rest = (struct span){after.data + ending, after.length - ending};

    /* Files joined with `cat` keep their byte order marks. */
    if (span_starts_with(*line, "\xef\xbb\xbf"))
        *line = (struct span){line->data + 3, line->length - 3};
    while (line->length && is_blank(line->data[line->length - 1]))
        line->length--;
    return true;
}

bool take_line(struct span *rest, struct span *line)
{
    if (!take_raw_line(rest, line))
        return false;
    *line = trim_blanks(*line);
    return true;
}

bool take_word(struct span *rest, struct span *word)
{
    size_t start = 0;
    while (start < rest->length && is_blank(rest->data[start]))
        start++;
    size_t end = start;
    while (end < rest->length && !is_blank(rest->data[end]))
        end++;
    *word = (struct span){rest->data + start, end - start};
    *rest = (struct span){rest->data + end, rest->length - end};
    return end > start;
}

bool has_only(struct span text, const char *allowed)
{
    for (size_t i = 0; i < text.length; i++) {
        if (!text.data[i] || !strchr(allowed, text.data[i]))
            return false;
    }
    return true;
}

bool parse_digits(struct span text, unsigned base, uint64_t *value)
{
    uint64_t number = 0;
    for (size_t i = 0; i < text.length; i++) {
        unsigned byte = (unsigned char)text.data[i];
        unsigned letter = (byte | 0x20) - 'a';
        unsigned digit = byte - '0' < 10 ? byte - '0' : letter < 6 ? letter + 10 : base;
        if (digit >= base || __builtin_mul_overflow(number, base, &number) ||
            __builtin_add_overflow(number, digit, &number))
            return false;
    }
    *value = number;
    return text.length > 0;
}

enum frame_kind guess_frame_kind(struct span name, struct span module)
{
    if (span_is(name, MARKER_TRUNCATED) || span_is(name, MARKER_LOST) ||
        span_is(name, MARKER_UNKNOWN) || span_is(name, MARKER_NO_STACK) ||
        span_is(name, MARKER_HIDDEN) || span_starts_with(name, "[wait: "))
        return FRAME_MARKER;
    /* The suffixes are those of FlameGraph's collapsers. */
    if (span_starts_with(module, "[kernel") || span_ends_with(name, "_[k]"))
        return FRAME_KERNEL;
    return span_ends_with(name, "_[j]") ? FRAME_JIT : FRAME_UNKNOWN;
}

bool looks_binary(struct span bytes)
{
    for (size_t i = 0; i < MIN(bytes.length, KiB(4)); i++) {
        if ((uint8_t)bytes.data[i] < '\t')
            return true;
    }
    return false;
}

uint32_t name_by_address(struct profile *profile, struct file_mapping mapping, uint64_t address)
{
    struct span path = profile_string(profile, mapping.file);
    const char *module = path_basename(path.data + path.length - MIN(path.length, NAME_MAX));
    if (!address && !*module)
        return profile_add_text(profile, MARKER_UNKNOWN);
    if (*module && address >= mapping.start)
        address += mapping.offset - mapping.start;
    CLEANUP(freep) char *name = xasprintf("%s%s0x%" PRIx64, module, *module ? "+" : "", address);
    return profile_add_text(profile, name);
}

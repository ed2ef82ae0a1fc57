#include "formats/perf_line.h"

#include <ctype.h>

#include "base/clock.h"
#include "formats/reader.h"

/* The least columns that a field takes, with the blanks before it. */
#define PERIOD_WIDTH 10
#define ADDRESS_WIDTH 17

static struct span between(const char *start, const char *end)
{
    return (struct span){start, (size_t)(end - start)};
}

static const char *end_of(struct span text)
{
    return text.data + text.length;
}

static const char *find(struct span text, const char *wanted)
{
    return memmem(text.data, text.length, wanted, strlen(wanted));
}

static bool cut_suffix(struct span *text, const char *suffix)
{
    if (!span_ends_with(*text, suffix))
        return false;
    text->length -= strlen(suffix);
    return true;
}

/* Also takes the blanks before the word. */
static struct span take_last_word(struct span *text)
{
    const char *end = end_of(*text);
    while (text->length && !isblank((unsigned char)end_of(*text)[-1]))
        text->length--;
    struct span word = between(end_of(*text), end);
    while (text->length && isblank((unsigned char)end_of(*text)[-1]))
        text->length--;
    return word;
}

static bool parse_decimal(struct span text, int64_t *value)
{
    uint64_t number;
    if (!parse_digits(text, 10, &number) || number > INT64_MAX)
        return false;
    *value = (int64_t)number;
    return true;
}

/* perf writes an id that it does not know as -1, padded with zeros in the case of a CPU. */
static bool parse_id(struct span text, int64_t *id)
{
    if (!span_is(text, "-1") && !span_is(text, "-01"))
        return parse_decimal(text, id);
    *id = -1;
    return true;
}

static bool parse_time(struct span word, int64_t *time)
{
    struct span whole;
    int64_t seconds, fraction;
    if (!cut_suffix(&word, ":") || !span_split(&word, '.', &whole) || word.length > 9 ||
        !parse_decimal(whole, &seconds) || !parse_decimal(word, &fraction) ||
        seconds >= INT64_MAX / SECOND)
        return false;
    for (size_t digits = word.length; digits < 9; digits++)
        fraction *= 10;
    *time = seconds * SECOND + fraction;
    return true;
}

static bool parse_cpu(struct span word, int64_t *cpu)
{
    return span_starts_with(word, "[") && cut_suffix(&word, "]") &&
           parse_id(between(word.data + 1, end_of(word)), cpu);
}

/* A number alone is the thread's, as in perf's default fields. */
static bool parse_task(struct span word, struct perf_header *header)
{
    const char *slash = find(word, "/");
    int64_t pid = -1;
    if (slash && !parse_id(between(word.data, slash), &pid))
        return false;
    if (!parse_id(slash ? between(slash + 1, end_of(word)) : word, &header->tid))
        return false;
    header->pid = pid;
    return true;
}

/* The fields misc ("U", "Sp") and tod ("2024-05-01 12:00:00.000001") say nothing that we keep. */
static void drop_misc_and_date(struct span *text)
{
    struct span rest = *text;
    struct span word = take_last_word(&rest);
    if (word.length > 8 && word.data[2] == ':' && has_only(word, "0123456789:.")) {
        if (!has_only(take_last_word(&rest), "0123456789-"))
            return;
        *text = rest;
        word = take_last_word(&rest);
    }
    if (has_only(word, "KUHGgMECSp") && rest.length &&
        (isdigit((unsigned char)end_of(rest)[-1]) || end_of(rest)[-1] == ']'))
        *text = rest;
}

/* From the right, since a comm may hold anything. */
static void parse_leading_fields(struct span text, struct perf_header *header)
{
    while (text.length && isblank((unsigned char)end_of(text)[-1]))
        text.length--;
    struct span rest = text;
    struct span word = take_last_word(&rest);
    if (header->anchor != PERF_ANCHOR_TIME && text.length - rest.length >= PERIOD_WIDTH &&
        parse_decimal(word, &header->period))
        text = rest;
    drop_misc_and_date(&text);
    rest = text;
    if (parse_cpu(take_last_word(&rest), &header->cpu))
        text = rest;
    rest = text;
    if (parse_task(take_last_word(&rest), header))
        text = rest;
    header->comm = trim_blanks(text);
}

/* The last padded address: a tracepoint's arguments or the addr field may come before it. */
static const char *find_address(struct span line)
{
    for (struct span rest = line; rest.length;) {
        size_t length = rest.length;
        uint64_t address;
        struct span word = take_last_word(&rest);
        if (length - rest.length >= ADDRESS_WIDTH && parse_digits(word, 16, &address))
            return end_of(rest);
    }
    return NULL;
}

static bool is_event(struct span word)
{
    return word.length > 1 && span_ends_with(word, ":");
}

static struct span parse_after_time(struct span rest, struct perf_header *header)
{
    struct span word;
    struct span ahead = rest;
    if (take_word(&ahead, &word) && parse_decimal(word, &header->period))
        rest = ahead;
    ahead = rest;
    if (!take_word(&ahead, &word) || !is_event(word))
        return rest;
    header->event = (struct span){word.data, word.length - 1};
    return ahead;
}

void perf_parse_header(struct span line, struct perf_header *header)
{
    *header = (struct perf_header){.pid = -1, .tid = -1, .cpu = -1, .time = -1, .period = -1};
    const char *address = find_address(line);
    if (address) {
        header->has_frame = perf_parse_frame(between(address, end_of(line)), &header->frame);
        line = between(line.data, address);
    }
    struct span leading = line;
    struct span arguments = {0};
    for (struct span word, rest = line; take_word(&rest, &word);) {
        if (parse_time(word, &header->time)) {
            header->anchor = PERF_ANCHOR_TIME;
            header->event = (struct span){0};
            leading = between(line.data, word.data);
            arguments = parse_after_time(rest, header);
            break;
        }
        if (header->anchor == PERF_ANCHOR_NONE && is_event(word)) {
            header->anchor = PERF_ANCHOR_EVENT;
            header->event = (struct span){word.data, word.length - 1};
            leading = between(line.data, word.data);
            arguments = rest;
        }
    }
    parse_leading_fields(leading, header);
    header->has_arguments = header->event.length && arguments.length;
    if (!arguments.length)
        return;
    /* A mail may have squeezed the padding out. But arguments hold numbers too: ask for a module.
     */
    if (!address)
        header->has_frame = perf_parse_frame(arguments, &header->frame);
    header->has_frame &=
        span_starts_with(header->frame.module, "/") || span_starts_with(header->frame.module, "[");
}

static struct span without_offset(struct span text)
{
    size_t length = text.length;
    while (length && isxdigit((unsigned char)text.data[length - 1]))
        length--;
    struct span name = {text.data, length};
    return length < text.length && cut_suffix(&name, "+0x") ? name : text;
}

/* The "(" that the final ")" closes, if a word starts there. */
static const char *find_last_group(struct span text)
{
    if (!span_ends_with(text, ")"))
        return NULL;
    size_t depth = 0;
    for (size_t i = text.length; i--;) {
        depth += text.data[i] == ')';
        if (text.data[i] == '(' && !--depth)
            return !i || isblank((unsigned char)text.data[i - 1]) ? text.data + i : NULL;
    }
    return NULL;
}

/* Symbols have brackets and spaces too, as in "call<void (int)>(char const*)". */
static struct span take_module(struct span *text)
{
    const char *open = find_last_group(*text);
    if (!open) {
        /* More fields follow, or the path has a bracket without a partner. */
        open = find(*text, " (/");
        open = open ? open : find(*text, " ([");
        open = open ? open + 1 : NULL;
    }
    const char *close = open ? memrchr(open, ')', (size_t)(end_of(*text) - open)) : NULL;
    if (!close)
        return (struct span){"", 0};
    *text = trim_blanks(between(text->data, open));
    struct span module = without_offset(between(open + 1, close));
    cut_suffix(&module, " (deleted)");
    return module;
}

bool perf_parse_frame(struct span line, struct perf_frame *frame)
{
    struct span word;
    uint64_t address;
    if (!take_word(&line, &word) || !parse_digits(word, 16, &address))
        return false;
    line = trim_blanks(line);
    *frame = (struct perf_frame){.address = address, .inlined = cut_suffix(&line, " (inlined)")};
    frame->module = frame->inlined ? span_of("") : take_module(&line);
    frame->symbol = without_offset(line);
    return true;
}

bool perf_parse_unindented_frame(struct span line, struct perf_frame *frame)
{
    if (!span_ends_with(line, ")") || !isxdigit((unsigned char)line.data[0]) ||
        !perf_parse_frame(line, frame) || (!frame->module.length && !frame->inlined))
        return false;
    /* A comm such as "dd" is a number too. */
    struct perf_header header;
    perf_parse_header(line, &header);
    return !header.has_frame && header.anchor != PERF_ANCHOR_TIME;
}

bool perf_parse_source(struct span line, struct perf_frame *frame)
{
    if (!span_starts_with(line, "  ") || find_address(line))
        return false;
    line = trim_blanks(line);
    bool inlined = cut_suffix(&line, " (inlined)");
    const char *remark = find(line, " (discriminator ");
    line = remark ? between(line.data, remark) : line;
    const char *colon = memrchr(line.data, ':', line.length);
    uint64_t number;
    if (colon && parse_digits(between(colon + 1, end_of(line)), 10, &number)) {
        struct span file = between(line.data, colon);
        frame->file = span_is(file, "??") ? span_of("") : file;
        frame->line = number <= UINT32_MAX ? (uint32_t)number : 0;
    } else if (!span_ends_with(line, "]") && !span_ends_with(line, ":?") &&
               (find(line, " ") || !find(line, "+"))) {
        /* Without line tables it would be "MODULE[ADDRESS]", "FILE:?" or "SYMBOL+OFFSET". */
        return false;
    }
    frame->inlined |= inlined;
    return true;
}

bool perf_parse_sideband(struct span line, int64_t *lost)
{
    const char *record = find(line, "PERF_RECORD_");
    if (!record || (record > line.data && record[-1] != ' '))
        return false;
    struct span rest = between(record, end_of(line));
    if (!span_starts_with(rest, "PERF_RECORD_LOST") || !parse_decimal(take_last_word(&rest), lost))
        *lost = 0;
    return true;
}

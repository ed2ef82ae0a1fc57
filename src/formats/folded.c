/* Folded stacks: a line a stack, "root;caller;leaf 12". */
#include <ctype.h>
#include <math.h>

#include "base/text.h"
#include "formats/lookalikes.h"
#include "formats/weights.h"
#include "profile/measure.h"

/* A long double holds every int64_t exactly, on x86-64 and on arm64. */
static bool parse_count(struct span text, long double *count)
{
    char digits[64];
    if (!text.length || text.length >= sizeof(digits) || !has_only(text, "0123456789.+-eE"))
        return false;
    memcpy(digits, text.data, text.length);
    digits[text.length] = '\0';
    char *end;
    *count = strtold(digits, &end);
    return !*end && *count >= INT64_MIN && *count <= INT64_MAX;
}

/* The line has no blanks around it. */
static bool parse_line(struct span line, struct span *stack, long double *count)
{
    size_t start = line.length;
    while (start && !isblank((unsigned char)line.data[start - 1]))
        start--;
    *stack = trim_blanks((struct span){line.data, start});
    return parse_count((struct span){line.data + start, line.length - start}, count);
}

/* Not every `#`: Ruby has frames such as #<Class:File>#read. */
static bool is_comment(struct span line)
{
    return !line.length || span_starts_with(line, "// ") ||
           (line.data[0] == '#' && !span_starts_with(line, "#<") &&
            (span_starts_with(line, "# ") || !memchr(line.data, ';', line.length)));
}

/* "port: 80" is a setting, but "main;initWithName: 80" ends in an Objective-C selector. */
static bool looks_like_stack(struct span names)
{
    return (!span_ends_with(names, ":") || memchr(names.data, ';', names.length)) &&
           !has_only(names, "0123456789+-*. \t");
}

/* Much text has some lines that end in a number, so at least half must look like stacks. */
static bool folded_recognise(struct span bytes)
{
    enum {
        LINES_TO_TRY = 200
    };
    if (describe_lookalike(bytes))
        return true;
    /* Other control characters do turn up in names. */
    if (memchr(bytes.data, 0, MIN(bytes.length, KiB(4))))
        return false;
    int stacks = 0;
    int others = 0;
    for (struct span line; stacks + others < LINES_TO_TRY && take_line(&bytes, &line);) {
        struct span stack;
        long double count;
        if (is_comment(line))
            continue;
        if (parse_line(line, &stack, &count) && looks_like_stack(stack))
            stacks++;
        else
            others++;
    }
    return stacks && stacks >= others;
}

static uint32_t add_frame(struct profile *profile, struct span name, u32_vector *frame_of_name)
{
    if (!name.length)
        name = span_of(MARKER_UNKNOWN);
    uint32_t id = profile_add_string(profile, name);
    while (frame_of_name->count <= id)
        vector_push(frame_of_name, 0);
    if (!frame_of_name->items[id]) {
        struct frame frame = {.name = id, .kind = guess_frame_kind(name, span_of(""))};
        frame_of_name->items[id] = profile_add_frame(profile, frame);
    }
    return frame_of_name->items[id];
}

/* A caller in a line. */
struct level {
    size_t end; /* in the line, after the semicolon */
    uint32_t stack;
};

struct last_line {
    struct span names;
    VECTOR(struct level) levels;
};

static void last_line_deinit(struct last_line *last)
{
    vector_deinit(&last->levels);
}

/* Lines mostly begin as the one before did, and that part needs no looking up. */
static struct level keep_shared_levels(struct span names, struct last_line *last)
{
    struct level shared = {0};
    size_t count = 0;
    for (; count < last->levels.count; count++) {
        size_t end = last->levels.items[count].end;
        if (end > names.length ||
            memcmp(names.data + shared.end, last->names.data + shared.end, end - shared.end) != 0)
            break;
        shared = last->levels.items[count];
    }
    last->levels.count = count;
    last->names = names;
    return shared;
}

static struct error *add_line(struct reader *reader, struct span names, long double count,
                              u32_vector *frame_of_name, struct last_line *last,
                              struct weights *weights)
{
    struct profile *profile = reader->profile;
    if (span_is(names, MARKER_NO_STACK))
        names.length = 0;
    struct level shared = keep_shared_levels(names, last);
    uint32_t stack = shared.stack;
    struct span rest = {names.data + shared.end, names.length - shared.end};
    for (struct span name; span_split(&rest, ';', &name);) {
        TRY(reader_check_stack(reader, last->levels.count + 1));
        stack = profile_add_stack(profile, stack, add_frame(profile, name, frame_of_name));
        if (rest.length)
            vector_push(&last->levels, (struct level){names.length - rest.length, stack});
    }
    weights_add(weights, profile, (struct sample){stack}, 0, count);
    return NULL;
}

/*
 * difffolded.pl writes "STACK BEFORE AFTER", but a name may end in a number too. It is sure to be
 * two counts if every line has them, and a leaf without its number is a caller somewhere.
 */
static struct error *check_one_count(struct reader *reader, struct span bytes)
{
    size_t lines = 0;
    size_t proof = 0;
    struct span line;
    for (size_t number = 1; take_line(&bytes, &line); number++) {
        struct span names;
        long double count;
        if (is_comment(line) || !parse_line(line, &names, &count))
            continue;
        if (!parse_line(names, &names, &count) || !names.length)
            return NULL;
        lines++;
        struct span leaf = names;
        while (span_split(&names, ';', &leaf))
            continue;
        uint32_t id;
        if (!proof && leaf.length && interner_find(&reader->profile->strings, leaf, &id))
            proof = number;
    }
    if (proof && lines > 1)
        return error_create(ERROR_INPUT,
                            "line %zu: it has two counts a line, as differential folded stacks do; "
                            "give the two original files to `smolder diff`",
                            proof);
    if (lines > 1)
        reader_note(reader, "every line ends in two numbers; the first was read as part of a name, "
                            "which is wrong if these are differential folded stacks");
    return NULL;
}

static void store_counts(const struct weights *weights, struct reader *reader)
{
    weights_store(weights, reader);
    long double total = 0;
    vector_for_each(sum, &weights->columns[0])
        total += fabsl(*sum);
    if (total > INT64_MAX)
        reader_note(reader, "the counts add up to more than 63 bits hold, so sums stop at %s",
                    format_count(INT64_MAX).text);
}

static struct error *folded_read(struct reader *reader, struct span bytes)
{
    const char *lookalike = describe_lookalike(bytes);
    if (lookalike)
        return error_create(ERROR_INPUT, "%s", lookalike);
    CLEANUP(weights_deinit) struct weights weights = {0};
    size_t lines = 0;
    CLEANUP(vector_deinit) u32_vector frame_of_name = {0};
    CLEANUP(last_line_deinit) struct last_line last = {0};
    profile_add_type(reader->profile, span_of("samples"), span_of("count"));
    struct span line;
    struct span rest = bytes;
    for (size_t number = 1; take_line(&rest, &line); number++) {
        struct span names;
        long double count;
        if (is_comment(line))
            continue;
        lines++;
        if (parse_line(line, &names, &count))
            TRY(error_wrap(add_line(reader, names, count, &frame_of_name, &last, &weights),
                           "line %zu", number));
        else
            reader_skip_line(reader, number);
    }
    TRY(reader_check_skipped(reader, reader->report.skipped_lines, lines));
    store_counts(&weights, reader);
    return check_one_count(reader, bytes);
}

struct line {
    struct span text;
    int64_t value;
};

struct writer {
    const struct profile *profile;
    struct span *names; /* by string id: as it is written, once it was used */
    struct arena arena;
    struct interner texts;
    VECTOR(struct line) lines; /* text N is at N - 1 */
    u32_vector frames;
    struct strbuf text;
};

static void writer_deinit(struct writer *writer)
{
    free(writer->names);
    arena_deinit(&writer->arena);
    interner_deinit(&writer->texts);
    vector_deinit(&writer->lines);
    vector_deinit(&writer->frames);
    strbuf_deinit(&writer->text);
}

static struct span harmless_name(struct writer *writer, uint32_t id)
{
    if (!writer->names[id].data) {
        CLEANUP(strbuf_deinit) struct strbuf name = {0};
        text_add_printable(&name, profile_string(writer->profile, id));
        for (size_t i = 0; i < name.length; i++) {
            if (name.data[i] == ';')
                name.data[i] = ':';
        }
        writer->names[id] =
            (struct span){arena_copy(&writer->arena, name.data, name.length), name.length};
    }
    return writer->names[id];
}

/* Before equal lines are merged, and no further than past the limit. */
static size_t measure_lines(struct writer *writer, const int64_t *values)
{
    const struct profile *profile = writer->profile;
    CLEANUP(freep) size_t *lengths = xcalloc(profile->stacks.count + 1, sizeof(*lengths));
    size_t size = 0;
    for (uint32_t id = 1; id <= profile->stacks.count && size <= MAX_WRITTEN_SIZE; id++) {
        struct stack stack = profile_stack(profile, id);
        uint32_t name = profile_frame(profile, stack.frame)->name;
        lengths[id] = lengths[stack.parent] + harmless_name(writer, name).length + 1;
        size += values[id] ? lengths[id] : 0;
    }
    return size;
}

static void add_stack(struct writer *writer, uint32_t stack, int64_t value)
{
    struct strbuf *text = &writer->text;
    strbuf_set_length(text, 0);
    profile_stack_frames(writer->profile, stack, &writer->frames);
    for (size_t i = writer->frames.count; i--;) {
        uint32_t name = profile_frame(writer->profile, writer->frames.items[i])->name;
        strbuf_add_span(text, harmless_name(writer, name));
        if (i)
            strbuf_add_char(text, ';');
    }
    if (!text->length)
        strbuf_add_text(text, MARKER_NO_STACK);
    if (is_comment(strbuf_span(text)))
        text->data[0] = '_';
    uint32_t id = interner_add(&writer->texts, strbuf_span(text));
    if (id > writer->lines.count)
        vector_push(&writer->lines, (struct line){interner_get(&writer->texts, id)});
    value_add(&writer->lines.items[id - 1].value, value);
}

static int compare_lines(const void *left, const void *right)
{
    return span_compare(((const struct line *)left)->text, ((const struct line *)right)->text);
}

static struct error *folded_write(const struct profile *profile,
                                  const struct write_options *options, struct strbuf *out)
{
    size_t column;
    TRY(profile_find_type(profile, options->type, &column));
    CLEANUP(freep) int64_t *values = xcalloc(profile->stacks.count + 1, sizeof(*values));
    for (size_t i = 0; i < profile->samples.count; i++)
        value_add(&values[profile->samples.items[i].stack], profile_values(profile, i)[column]);

    CLEANUP(writer_deinit) struct writer writer = {profile};
    writer.names = xcalloc(interner_count(&profile->strings), sizeof(*writer.names));
    if (measure_lines(&writer, values) > MAX_WRITTEN_SIZE)
        return error_create(
            ERROR_TOO_LARGE,
            "the folded stacks would be over the limit of %s; filter them, or write pprof",
            format_size(MAX_WRITTEN_SIZE).text);
    for (uint32_t stack = 0; stack <= profile->stacks.count; stack++) {
        if (values[stack])
            add_stack(&writer, stack, values[stack]);
    }
    vector_sort(&writer.lines, compare_lines);
    struct measure measure = measure_of(profile, column);
    vector_for_each(line, &writer.lines) {
        if (!line->value)
            continue;
        strbuf_add_span(out, line->text);
        strbuf_printf(out, " %s\n", measure_format_exact(&measure, line->value).text);
    }
    return NULL;
}

const struct format folded_format = {
    .name = "folded",
    .extensions = {".folded", ".collapsed", ".txt"},
    .media_type = "text/plain; charset=utf-8",
    .recognise = folded_recognise,
    .read = folded_read,
    .write = folded_write,
};

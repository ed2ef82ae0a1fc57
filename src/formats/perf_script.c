/* The text of `perf script`: a header a sample, then its frames, the leaf first. */
#include <ctype.h>
#include <inttypes.h>

#include "base/units.h"
#include "formats/perf_line.h"
#include "formats/reader.h"

#define MAX_EVENTS 256
#define LINES_TO_TRY 200
/* Where the kernel and `perf script` both stop by default, without a word. */
#define PERF_MAX_STACK 127

#define PERF_DATA_MAGIC "PERFILE2"

/* Samples wait in this form, because the types depend on how many events the file has. */
struct perf_sample {
    uint32_t stack;
    uint32_t labels;
    uint32_t event; /* an index */
    int64_t period; /* -1 if there is none */
    int64_t time;   /* likewise */
};

struct perf_event {
    struct span name;
    size_t samples;
    bool has_frames, lacks_periods;
};

struct parser {
    struct reader *reader;
    enum perf_anchor anchor;
    VECTOR(struct perf_event) events;
    VECTOR(struct perf_sample) samples;
    int64_t first_time, last_time;
    int64_t lost, cut;
    size_t lines, warnings; /* lines that are neither blank nor comments */
    bool has_modules;

    /* The sample that is being read. */
    size_t header_line; /* 0 between samples */
    size_t frame_line;  /* of the last frame */
    bool header_is_indented;
    bool frames_are_unindented;
    bool lacks_callers; /* the file ends before they do */
    struct perf_header header;
    VECTOR(struct perf_frame) frames;
};

static void parser_deinit(struct parser *parser)
{
    vector_deinit(&parser->events);
    vector_deinit(&parser->samples);
    vector_deinit(&parser->frames);
}

/* A comm may start with `#`, too. */
static bool is_comment(struct span line)
{
    return span_is(line, "#") || span_starts_with(line, "# ") || span_starts_with(line, "#\t");
}

/* What perf writes to standard error, and could pass for a header. */
static bool is_warning(struct span line)
{
    static const char *const starts[] = {
        "Warning:",   "WARNING:", "Error:", "Failed to ",
        "Processed ", "[ perf ",  "BFD: ",  "addr2line",
    };
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (span_starts_with(line, starts[i]))
            return true;
    }
    return false;
}

/* A tab, then an address in 16 columns. */
static bool is_padded_frame(struct span line)
{
    struct perf_frame frame;
    return line.length > 16 && line.data[0] == '\t' && isxdigit((unsigned char)line.data[16]) &&
           perf_parse_frame(line, &frame);
}

static bool may_follow_header(struct span line)
{
    struct perf_frame frame = {0};
    return isblank((unsigned char)line.data[0]) &&
           (perf_parse_frame(line, &frame) || perf_parse_source(line, &frame));
}

struct survey {
    enum perf_anchor anchor;
    int sure_lines; /* that hardly any other text has */
    int bare_lines; /* that end in a padded number, as those of -F ip and of many tables do */
    int other_lines;
    bool has_preamble; /* that of --header */
};

static struct survey survey_start(struct span bytes)
{
    struct survey survey = {0};
    struct span line;
    bool in_sample = false;
    while (survey.sure_lines + survey.bare_lines + survey.other_lines < LINES_TO_TRY &&
           take_raw_line(&bytes, &line)) {
        in_sample &= line.length > 0;
        survey.has_preamble |= span_starts_with(line, "# captured on");
        if (!line.length || is_comment(line) || is_warning(line))
            continue;
        struct perf_frame frame;
        if (is_padded_frame(line) || (in_sample && perf_parse_unindented_frame(line, &frame))) {
            survey.sure_lines++;
            continue;
        }
        struct perf_header header;
        perf_parse_header(line, &header);
        bool is_timed = header.anchor == PERF_ANCHOR_TIME;
        if (is_timed || line.data[0] != '\t')
            survey.anchor = MAX(survey.anchor, header.anchor);
        bool has_more = header.tid >= 0 || header.cpu >= 0 || header.period >= 0;
        bool is_flat = header.has_frame && line.data[0] == ' ';
        in_sample |= header.anchor != PERF_ANCHOR_NONE;
        if ((is_timed && (has_more || header.event.length)) ||
            (header.has_frame && header.event.length) ||
            (is_flat && (header.frame.symbol.length || header.frame.module.length)))
            survey.sure_lines++;
        else if (is_flat)
            survey.bare_lines++;
        else if (!(survey.sure_lines + survey.bare_lines) || !may_follow_header(line))
            survey.other_lines++;
    }
    return survey;
}

static bool perf_script_recognise(struct span bytes)
{
    if (span_starts_with(bytes, PERF_DATA_MAGIC))
        return true;
    struct survey survey = survey_start(bytes);
    if (!survey.sure_lines)
        return (survey.has_preamble || survey.bare_lines) && !survey.other_lines;
    return 2 * survey.sure_lines >= survey.other_lines;
}

static struct span base_name(struct span path)
{
    const char *slash = memrchr(path.data, '/', path.length);
    size_t start = slash ? (size_t)(slash + 1 - path.data) : 0;
    return (struct span){path.data + start, path.length - start};
}

static enum frame_kind kind_of(const struct perf_frame *frame)
{
    struct span name = base_name(frame->module);
    if (frame->address >> 48 == 0xffff || span_starts_with(name, "[kernel") ||
        span_starts_with(name, "[guest.kernel") || span_starts_with(name, "vmlinux") ||
        span_ends_with(name, ".ko") || memmem(name.data, name.length, ".ko.", 4))
        return FRAME_KERNEL;
    if ((span_starts_with(name, "perf-") && span_ends_with(name, ".map")) ||
        span_starts_with(name, "jitted-") || span_starts_with(name, "[JIT"))
        return FRAME_JIT;
    return name.length || frame->inlined ? FRAME_NATIVE : FRAME_UNKNOWN;
}

/* Addresses are relative in some versions and absolute in others, so the module alone names it. */
static uint32_t name_frame(struct profile *profile, const struct perf_frame *frame)
{
    if (frame->symbol.length && !span_is(frame->symbol, MARKER_UNKNOWN))
        return profile_add_string(profile, frame->symbol);
    struct span module = base_name(frame->module);
    if (span_starts_with(module, "["))
        return profile_add_string(profile, module);
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (module.length) {
        strbuf_add_char(&name, '[');
        strbuf_add_span(&name, module);
        strbuf_add_char(&name, ']');
    } else {
        strbuf_printf(&name, "0x%" PRIx64, frame->address);
    }
    return profile_add_string(profile, strbuf_span(&name));
}

static uint32_t add_frame(struct profile *profile, struct perf_frame frame)
{
    if (span_is(frame.module, MARKER_UNKNOWN) || span_is(frame.module, "unknown"))
        frame.module.length = 0;
    if (!frame.module.length && span_is(frame.symbol, MARKER_UNKNOWN))
        return profile_add_marker(profile, MARKER_UNKNOWN);
    struct frame added = {.line = frame.line, .kind = kind_of(&frame), .inlined = frame.inlined};
    added.name = name_frame(profile, &frame);
    added.file = profile_add_string(profile, frame.file);
    added.module = profile_add_string(profile, frame.module);
    return profile_add_frame(profile, added);
}

static uint32_t add_stack(struct parser *parser)
{
    struct profile *profile = parser->reader->profile;
    size_t real_frames = 0;
    vector_for_each(frame, &parser->frames)
        real_frames += !frame->inlined;
    uint32_t stack = 0;
    parser->cut += real_frames == PERF_MAX_STACK;
    if (real_frames == PERF_MAX_STACK || parser->lacks_callers)
        stack = profile_add_stack(profile, 0, profile_add_marker(profile, MARKER_TRUNCATED));
    for (size_t i = parser->frames.count; i--;) {
        struct perf_frame *frame = &parser->frames.items[i];
        /* "(inlined)" stands where the module would. */
        if (frame->inlined && i + 1 < parser->frames.count && frame[1].address == frame->address)
            frame->module = frame[1].module;
        parser->has_modules |= frame->module.length > 0;
        stack = profile_add_stack(profile, stack, add_frame(profile, *frame));
    }
    return stack;
}

static uint32_t add_labels(struct profile *profile, const struct perf_header *header)
{
    const struct {
        const char *key;
        int64_t value;
    } numbers[] = {{"pid", header->pid}, {"tid", header->tid}, {"cpu", header->cpu}};
    struct label labels[ARRAY_SIZE(numbers) + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        if (numbers[i].value >= 0) {
            labels[count].key = profile_add_text(profile, numbers[i].key);
            labels[count++].number = numbers[i].value;
        }
    }
    if (header->comm.length) {
        labels[count].key = profile_add_text(profile, "thread");
        labels[count++].text = profile_add_string(profile, header->comm);
    }
    return profile_add_labels(profile, labels, count);
}

/* An index; the count of events if it is new. */
static uint32_t find_event(const struct parser *parser, struct span name)
{
    uint32_t i = 0;
    while (i < parser->events.count && !span_equal(parser->events.items[i].name, name))
        i++;
    return i;
}

static struct error *count_event(struct parser *parser, struct span name, uint32_t *index)
{
    uint32_t i = find_event(parser, name);
    if (i == MAX_EVENTS)
        return error_create(ERROR_TOO_LARGE, "it has more than the limit of %d events", MAX_EVENTS);
    if (i == parser->events.count)
        vector_push(&parser->events, (struct perf_event){name});
    parser->events.items[i].samples++;
    parser->events.items[i].has_frames |= parser->frames.count > 0;
    *index = i;
    return NULL;
}

static struct error *keep_sample(struct parser *parser)
{
    const struct perf_header *header = &parser->header;
    struct perf_sample sample = {.period = header->period, .time = header->time};
    TRY(reader_check_stack(parser->reader, parser->frames.count));
    TRY(count_event(parser, header->event, &sample.event));
    parser->events.items[sample.event].lacks_periods |= header->period < 0;
    sample.stack = add_stack(parser);
    sample.labels = add_labels(parser->reader->profile, header);
    vector_push(&parser->samples, sample);
    parser->first_time = MIN(parser->first_time, header->time);
    parser->last_time = MAX(parser->last_time, header->time);
    return NULL;
}

static struct error *end_sample(struct parser *parser)
{
    const struct perf_header *header = &parser->header;
    size_t line = parser->header_line;
    if (!line)
        return NULL;
    /* Without a time, only frames or another field tell a header from stray text. */
    bool is_sample = parser->frames.count || parser->lacks_callers ||
                     header->anchor == PERF_ANCHOR_TIME ||
                     (header->event.length && (header->tid >= 0 || header->period >= 0));
    if (is_sample)
        TRY(error_wrap(keep_sample(parser), "line %zu", line));
    else
        reader_skip_line(parser->reader, line);
    parser->header_line = 0;
    parser->frames.count = 0;
    return NULL;
}

static struct error *begin_sample(struct parser *parser, const struct perf_header *header,
                                  struct span line, size_t number)
{
    TRY(end_sample(parser));
    parser->header = *header;
    parser->header_line = number;
    parser->header_is_indented = span_starts_with(line, " ");
    parser->frames_are_unindented = false;
    if (header->has_frame) {
        vector_push(&parser->frames, header->frame);
        parser->frame_line = number;
    }
    return NULL;
}

static struct error *push_frame(struct parser *parser, struct perf_frame frame, size_t number)
{
    /* What looked like a frame in the header was the addr field: a call graph starts at the ip. */
    if (parser->header.has_frame)
        parser->frames.count = 0;
    parser->header.has_frame = false;
    parser->frame_line = number;
    vector_push(&parser->frames, frame);
    return error_wrap(reader_check_stack(parser->reader, parser->frames.count), "line %zu", number);
}

static struct error *read_frame_line(struct parser *parser, struct span line, size_t number)
{
    struct perf_frame frame;
    bool is_frame = perf_parse_frame(line, &frame);
    if (is_frame && !parser->header_line && parser->anchor == PERF_ANCHOR_NONE) {
        /* With -F ip,sym the header is an empty line. */
        struct perf_header header;
        perf_parse_header(span_of(""), &header);
        TRY(begin_sample(parser, &header, line, number));
    }
    if (!is_frame || !parser->header_line)
        reader_skip_line(parser->reader, number);
    if (!parser->header_line)
        return NULL;
    /* Leaving a damaged frame out would show a call that was never made. */
    if (!is_frame)
        frame = (struct perf_frame){.symbol = span_of(MARKER_UNKNOWN), .module = span_of("")};
    return push_frame(parser, frame, number);
}

static struct error *read_line(struct parser *parser, struct span line, size_t number)
{
    if (!line.length)
        return end_sample(parser);
    /* The second kind continues a PERF_RECORD_NAMESPACES. */
    if (is_comment(line) || span_starts_with(line, "\t\t["))
        return NULL;
    parser->lines++;
    if (line.data[0] == '\t')
        return read_frame_line(parser, line, number);
    int64_t lost;
    if (perf_parse_sideband(line, &lost)) {
        value_add(&parser->lost, lost);
        return end_sample(parser);
    }

    struct perf_header header;
    perf_parse_header(line, &header);
    if (header.anchor == PERF_ANCHOR_TIME)
        return begin_sample(parser, &header, line, number);
    if (parser->frames.count && perf_parse_source(line, &vector_last(&parser->frames)))
        return NULL;
    /* Tabs may have become spaces. */
    struct perf_frame frame;
    bool awaits_frames = parser->header_line && !parser->header.has_frame &&
                         (parser->anchor == PERF_ANCHOR_TIME || !parser->header_is_indented);
    if (awaits_frames && line.data[0] == ' ' && perf_parse_frame(line, &frame))
        return push_frame(parser, frame, number);
    if (awaits_frames && perf_parse_unindented_frame(line, &frame)) {
        parser->frames_are_unindented = true;
        return push_frame(parser, frame, number);
    }
    if (is_warning(line))
        parser->warnings++;
    else if (header.anchor >= parser->anchor)
        return begin_sample(parser, &header, line, number);
    else if (awaits_frames && parser->frames_are_unindented)
        return read_frame_line(parser, line, number);
    reader_skip_line(parser->reader, number);
    return NULL;
}

static bool was_seen(const struct parser *parser, struct span text)
{
    uint32_t id;
    return text.length && interner_find(&parser->reader->profile->strings, text, &id);
}

/* For the frame on a line that has no ending. Without a module, only a known name is sure. */
static bool is_whole(const struct parser *parser, const struct perf_frame *frame)
{
    if (frame->inlined || span_starts_with(frame->module, "/") ||
        span_starts_with(frame->module, "["))
        return true;
    return was_seen(parser, parser->has_modules ? frame->module : frame->symbol);
}

/* Whether all the earlier stacks that have this frame, and there are some, give it a caller. */
static bool always_had_caller(struct profile *profile, struct perf_frame outermost)
{
    uint32_t frame = add_frame(profile, outermost);
    bool had_caller = false;
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        if (stack.frame == frame && !stack.parent)
            return false;
        had_caller |= stack.frame == frame;
    }
    return had_caller && profile_frame(profile, frame)->kind != FRAME_MARKER;
}

/*
 * perf ends every line, and puts a blank one after each call graph. But editors and shells strip
 * those, so their absence alone proves nothing. Drops what is partial, and says if the file is cut.
 */
static bool mend_last_sample(struct parser *parser, size_t unended_line)
{
    if (!parser->header_line)
        return false;
    uint32_t event = find_event(parser, parser->header.event);
    bool is_known = event < parser->events.count;
    if (!parser->frames.count) {
        /* The header may have lost its event, or the end of it. */
        if (parser->header_line == unended_line && !is_known && parser->events.count &&
            !parser->header.has_arguments) {
            parser->header_line = 0;
            return true;
        }
        parser->lacks_callers = is_known && parser->events.items[event].has_frames;
    } else if (parser->frame_line == unended_line &&
               !is_whole(parser, &vector_last(&parser->frames))) {
        parser->frames.count--;
        parser->lacks_callers = true;
    } else if (!parser->header.has_frame) {
        parser->lacks_callers =
            always_had_caller(parser->reader->profile, vector_last(&parser->frames));
    }
    return parser->lacks_callers;
}

static struct error *read_lines(struct parser *parser, struct span bytes, size_t *count)
{
    const struct read_report *report = &parser->reader->report;
    bool is_ended = ends_with_newline(bytes);
    bool is_stub = false; /* the last line is too short to be anything */
    size_t number = 0;
    for (struct span line; take_raw_line(&bytes, &line);) {
        size_t skipped = report->skipped_lines;
        bool is_unended = !bytes.length && !is_ended;
        number++;
        if (line.length || !is_unended)
            TRY(read_line(parser, line, number));
        is_stub = is_unended && (!line.length || report->skipped_lines > skipped);
    }
    bool is_cut = mend_last_sample(parser, is_ended ? 0 : number);
    if (is_stub && parser->header_line && parser->frames.count && !parser->header.has_frame)
        parser->lacks_callers = true;
    if (is_cut || is_stub)
        reader_note(parser->reader, "it seems cut short at line %zu%s", number,
                    parser->lacks_callers ? ", so its last sample has a " MARKER_TRUNCATED " root"
                                          : "");
    *count = number;
    TRY(end_sample(parser));
    return reader_check_skipped(parser->reader, report->skipped_lines - parser->warnings,
                                parser->lines);
}

static size_t add_event_type(struct profile *profile, struct span name)
{
    return profile_add_type(profile, name.length ? name : span_of("period"), span_of("count"));
}

static int64_t *add_row(const struct parser *parser, const struct perf_sample *own)
{
    struct sample sample = {own->stack, own->labels};
    if (parser->first_time >= 0)
        sample.time = reader_time(parser->reader, own->time - parser->first_time);
    return profile_add_sample(parser->reader->profile, sample);
}

static void add_samples_of_one_event(const struct parser *parser)
{
    struct profile *profile = parser->reader->profile;
    profile_add_type(profile, span_of("samples"), span_of("count"));
    size_t column = 0;
    if (parser->samples.items[0].period >= 0)
        column = add_event_type(profile, parser->events.items[0].name);
    vector_for_each(sample, &parser->samples) {
        int64_t *row = add_row(parser, sample);
        row[0]++;
        if (column)
            value_add(&row[column], sample->period < 0 ? 1 : sample->period);
    }
}

/* Samples of unlike events do not add up, so there is no type that counts them all. */
static void add_samples_of_several_events(const struct parser *parser)
{
    struct profile *profile = parser->reader->profile;
    size_t columns[MAX_EVENTS] = {0};
    size_t commonest = 0;
    for (size_t i = 0; i < parser->events.count; i++) {
        columns[i] = add_event_type(profile, parser->events.items[i].name);
        profile->types.items[columns[i]].grain = parser->events.items[i].lacks_periods;
        if (parser->events.items[i].samples > parser->events.items[commonest].samples)
            commonest = i;
    }
    profile->default_type = profile->types.items[columns[commonest]].name;
    vector_for_each(sample, &parser->samples) {
        int64_t *row = add_row(parser, sample);
        value_add(&row[columns[sample->event]], sample->period < 0 ? 1 : sample->period);
    }
}

static struct error *perf_script_read(struct reader *reader, struct span bytes)
{
    if (span_starts_with(bytes, PERF_DATA_MAGIC))
        return error_create(ERROR_INPUT, "it is perf's own binary file; give the text that "
                                         "`perf script -i FILE` makes of it");
    CLEANUP(parser_deinit)
    struct parser parser = {reader, survey_start(bytes).anchor, .first_time = INT64_MAX};
    size_t number = 0;
    TRY(read_lines(&parser, bytes, &number));
    if (!parser.samples.count)
        return error_create(ERROR_INPUT, "line %zu: perf's output ends without any sample", number);

    if (parser.events.count == 1)
        add_samples_of_one_event(&parser);
    else
        add_samples_of_several_events(&parser);
    if (parser.first_time >= 0)
        reader->profile->duration = parser.last_time - parser.first_time;
    if (parser.lost)
        reader_note(reader, "perf lost %s events while recording, which are in no total",
                    format_count(parser.lost).text);
    if (parser.cut)
        reader_note(reader, "stacks that end at perf's limit of %d frames are marked as cut: %s",
                    PERF_MAX_STACK, format_count(parser.cut).text);
    return NULL;
}

const struct format perf_script_format = {
    .name = "perf-script",
    .media_type = "text/plain; charset=utf-8",
    .recognise = perf_script_recognise,
    .read = perf_script_read,
};

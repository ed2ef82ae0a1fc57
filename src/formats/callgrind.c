/* The Callgrind format, of Valgrind's tools, Xdebug and others: costs by line and by call. */
#include <ctype.h>

#include "base/units.h"
#include "formats/call_graph.h"

#define MAX_EVENTS 64
#define MAX_POSITIONS 3   /* instr, bb, line */
#define MAX_COSTS MiB(32) /* lines and calls, times events */
#define LINES_TO_TRY 200

/* Each has its own numbers for compressed names. */
enum name_kind {
    NAME_OBJECT,
    NAME_FILE,
    NAME_FUNCTION,
    NAME_KIND_COUNT,
};

struct name {
    uint32_t text;
    uint32_t context; /* what keeps a function's calls apart, if the file gives it by numbers */
};

/* Strings. Like `struct site`, it is interned as bytes. */
struct function {
    uint32_t object;
    uint32_t file;
    struct name name;
};

struct site {
    uint32_t function; /* an index */
    uint32_t file;     /* not the function's, where code was inlined */
    uint32_t line;
};

/* What a "summary:" or "totals:" line says of its part. */
struct claim {
    size_t line; /* 0 if there is none */
    int64_t costs[MAX_EVENTS];
};

struct part {
    bool has_body;
    int64_t costs[MAX_EVENTS];
    struct claim summary, totals;
};

struct parser {
    struct reader *reader;
    size_t number; /* of the line */
    struct call_graph graph;
    struct map names[NAME_KIND_COUNT];
    struct interner functions, sites; /* an id is an index plus 1 */
    struct map calls;                 /* by site and callee: an index plus 1 */
    uint64_t magnitudes[MAX_EVENTS];  /* of all own costs */
    bool expects_totals, expects_summary;
    bool has_version; /* or another header that Cachegrind does not write */
    bool has_doubted; /* one note on sums is enough */

    struct part part;
    size_t event_count;
    size_t columns[MAX_EVENTS]; /* of the part's events */
    size_t position_count;
    size_t line_position; /* MAX_POSITIONS if there are no lines */

    uint64_t positions[MAX_POSITIONS];
    struct function next; /* what "ob=" and "fl=" have set for the next "fn=" */
    uint32_t function;    /* an id; 0 before the first "fn=" */
    uint32_t file;
    struct function callee;
    bool callee_has_object, callee_has_file;
    bool in_call; /* the next line is the total of a call */
};

static void parser_deinit(struct parser *parser)
{
    call_graph_deinit(&parser->graph);
    for (size_t i = 0; i < NAME_KIND_COUNT; i++)
        map_deinit(&parser->names[i]);
    interner_deinit(&parser->functions);
    interner_deinit(&parser->sites);
    map_deinit(&parser->calls);
}

/* "KEY: VALUE" is a header, and "KEY=VALUE" is part of the body. Returns the separator, or 0. */
static char split_key(struct span line, struct span *key, struct span *value)
{
    size_t length = 0;
    while (length < line.length && isalpha((unsigned char)line.data[length]))
        length++;
    if (!length || length == line.length || (line.data[length] != ':' && line.data[length] != '='))
        return 0;
    *key = (struct span){line.data, length};
    *value = trim_blanks((struct span){line.data + length + 1, line.length - length - 1});
    return line.data[length];
}

static bool callgrind_recognise(struct span bytes)
{
    bool has_header = false;
    bool has_file = false;
    struct span line;
    for (int i = 0; i < LINES_TO_TRY && take_line(&bytes, &line); i++) {
        if (span_is(line, "# callgrind format") || span_starts_with(line, "creator: callgrind") ||
            span_starts_with(line, "creator: xdebug") ||
            (span_starts_with(line, "fn=") && (has_header || has_file)))
            return true;
        has_header |= span_starts_with(line, "events:");
        has_file |= span_starts_with(line, "fl=");
    }
    return has_header && has_file;
}

static struct span after_first(struct span text, size_t count)
{
    return (struct span){text.data + count, text.length - count};
}

static bool parse_number(struct span word, uint64_t *value)
{
    return span_starts_with(word, "0x") ? parse_digits(after_first(word, 2), 16, value)
                                        : parse_digits(word, 10, value);
}

/* Cachegrind has "." for 0, and Xdebug has memory that shrinks. Missing costs are 0. */
static bool parse_costs(const struct parser *parser, struct span text, int64_t *costs)
{
    memset(costs, 0, parser->reader->profile->types.count * sizeof(*costs));
    struct span word;
    for (size_t i = 0; take_word(&text, &word); i++) {
        bool is_negative = word.data[0] == '-';
        uint64_t value = 0;
        if (i == parser->event_count ||
            (!span_is(word, ".") && !parse_number(after_first(word, is_negative), &value)) ||
            value > INT64_MAX)
            return false;
        value_add(&costs[parser->columns[i]], is_negative ? -(int64_t)value : (int64_t)value);
    }
    return true;
}

/* Each is a number, "+N" or "-N" from the last cost line's, or "*" for the same. */
static bool take_positions(struct parser *parser, struct span *line)
{
    for (size_t i = 0; i < parser->position_count; i++) {
        struct span word;
        uint64_t value;
        if (!take_word(line, &word))
            return false;
        if (span_is(word, "*"))
            continue;
        bool is_relative = word.data[0] == '+' || word.data[0] == '-';
        if (!parse_number(after_first(word, is_relative), &value))
            return false;
        parser->positions[i] =
            (is_relative ? parser->positions[i] : 0) + (word.data[0] == '-' ? -value : value);
    }
    return true;
}

static uint32_t add_function(struct parser *parser, struct function function)
{
    return interner_add(&parser->functions, (struct span){(char *)&function, sizeof(function)});
}

static struct function function_at(const struct parser *parser, uint32_t index)
{
    return *(const struct function *)(const void *)interner_get(&parser->functions, index + 1).data;
}

static uint32_t add_site(struct parser *parser)
{
    uint64_t line =
        parser->line_position < MAX_POSITIONS ? parser->positions[parser->line_position] : 0;
    struct site site = {parser->function - 1, parser->file, line <= INT32_MAX ? (uint32_t)line : 0};
    uint32_t id = interner_add(&parser->sites, (struct span){(char *)&site, sizeof(site)});
    struct call_graph *graph = &parser->graph;
    if (id > graph->sites.count) {
        vector_push(&graph->sites, (struct call_site){site.function});
        vector_resize(&graph->site_costs, id * parser->reader->profile->types.count);
    }
    return id - 1;
}

/* A callee is in the caller's object and file, unless this call said otherwise. */
static void add_call(struct parser *parser, const int64_t *costs)
{
    struct call_graph *graph = &parser->graph;
    size_t width = parser->reader->profile->types.count;
    struct function callee = parser->callee;
    callee.object = parser->callee_has_object ? callee.object : parser->next.object;
    callee.file = parser->callee_has_file ? callee.file : parser->file;
    parser->callee_has_object = parser->callee_has_file = false;

    struct call call = {add_site(parser), add_function(parser, callee) - 1};
    struct map_entry *entry = map_put(&parser->calls, (uint64_t)call.site << 32 | call.callee);
    if (!entry->value) {
        vector_push(&graph->calls, call);
        vector_resize(&graph->call_costs, graph->calls.count * width);
        entry->value = graph->calls.count;
    }
    for (size_t i = 0; i < width; i++)
        value_add(&graph->call_costs.items[(entry->value - 1) * width + i], costs[i]);
}

static struct error *add_own_costs(struct parser *parser, const int64_t *costs)
{
    size_t width = parser->reader->profile->types.count;
    size_t site = add_site(parser);
    for (size_t i = 0; i < width; i++) {
        parser->magnitudes[i] += value_magnitude(costs[i]);
        if (parser->magnitudes[i] > INT64_MAX)
            return error_create(ERROR_TOO_LARGE, "the costs add up to more than 63 bits hold");
        parser->graph.site_costs.items[site * width + i] += costs[i];
        parser->part.costs[i] += costs[i];
    }
    return NULL;
}

/* Only positions may be relative. A "-" alone could be a cost that is negative. */
static bool has_relative_cost(struct span costs)
{
    for (struct span word; take_word(&costs, &word);) {
        if (span_is(word, "*") || word.data[0] == '+')
            return true;
    }
    return false;
}

static struct error *read_cost_line(struct parser *parser, struct span line)
{
    if (!parser->event_count)
        return error_create(ERROR_INPUT, "costs come before any \"events:\" line names them");
    if (!parser->function)
        return error_create(ERROR_INPUT, "costs come before any \"fn=\" line");
    if (parser->graph.site_costs.count + parser->graph.call_costs.count > MAX_COSTS)
        return error_create(ERROR_TOO_LARGE, "it has more than the limit of %s distinct costs",
                            format_count(MAX_COSTS).text);
    bool is_call = parser->in_call;
    parser->in_call = false;
    parser->part.has_body = true;
    int64_t costs[MAX_EVENTS];
    bool has_positions = take_positions(parser, &line);
    if (has_positions && has_relative_cost(line))
        return error_create(ERROR_INPUT, "a cost is written as \"*\" or \"+N\", as only positions "
                                         "may be; is its \"positions:\" line missing or wrong?");
    if (!has_positions || !parse_costs(parser, line, costs))
        reader_skip_line(parser->reader, parser->number);
    else if (is_call)
        add_call(parser, costs);
    else
        return add_own_costs(parser, costs);
    return NULL;
}

static uint64_t pack_name(struct name name)
{
    return (uint64_t)name.context << 32 | name.text;
}

/* Takes "(7)" off the start. "(below main)" is only a name. */
static bool take_name_number(struct span *text, uint64_t *number)
{
    const char *close = span_starts_with(*text, "(") ? memchr(text->data, ')', text->length) : NULL;
    size_t length = close ? (size_t)(close - text->data) : 0;
    if (!close || !parse_number((struct span){text->data + 1, length - 1}, number))
        return false;
    *text = trim_blanks(after_first(*text, length + 1));
    return true;
}

static struct error *find_name(struct map *names, uint64_t number, struct name *name)
{
    const struct map_entry *entry = map_find(names, number);
    if (!entry)
        return error_create(ERROR_INPUT, "the name (%ju) is used but was never defined",
                            (uintmax_t)number);
    *name = (struct name){(uint32_t)entry->value, (uint32_t)(entry->value >> 32)};
    return NULL;
}

/*
 * "(7) main" gives the name a number, and "(7)" uses it. With --compress-mangled, "(9) (7)'(3)" is
 * function 7 as called by 3. The callers stay numbers: they only have to differ.
 */
static struct error *read_full_name(struct parser *parser, enum name_kind kind, struct span text,
                                    struct name *name)
{
    struct profile *profile = parser->reader->profile;
    struct map *names = &parser->names[kind];
    uint64_t number, base;
    bool has_number = take_name_number(&text, &number);
    if (has_number && !text.length)
        return find_name(names, number, name);
    struct span context = text;
    if (has_number && kind == NAME_FUNCTION && take_name_number(&context, &base) &&
        (!context.length || context.data[0] == '\'')) {
        TRY(find_name(names, base, name));
        name->context = profile_add_string(profile, context);
    } else {
        *name = (struct name){span_is(text, "???") ? 0 : profile_add_string(profile, text)};
    }
    if (has_number)
        map_put(names, number)->value = pack_name(*name);
    return NULL;
}

static struct error *read_name(struct parser *parser, enum name_kind kind, struct span text,
                               uint32_t *string)
{
    struct name name = {0};
    TRY(read_full_name(parser, kind, text, &name));
    *string = name.text;
    return NULL;
}

static struct error *read_body_line(struct parser *parser, struct span key, struct span value)
{
    uint32_t ignored;
    if (span_is(key, "ob"))
        return read_name(parser, NAME_OBJECT, value, &parser->next.object);
    if (span_is(key, "fi") || span_is(key, "fe"))
        return read_name(parser, NAME_FILE, value, &parser->file);
    if (span_is(key, "cfn"))
        return read_full_name(parser, NAME_FUNCTION, value, &parser->callee.name);
    /* Jumps cost nothing, but may be where a name gets its number. */
    if (span_is(key, "jfi"))
        return read_name(parser, NAME_FILE, value, &ignored);
    if (span_is(key, "jfn") || span_is(key, "frfn"))
        return read_name(parser, NAME_FUNCTION, value, &ignored);

    if (span_is(key, "fl")) {
        TRY(read_name(parser, NAME_FILE, value, &parser->next.file));
        parser->file = parser->next.file;
    } else if (span_is(key, "fn")) {
        TRY(read_full_name(parser, NAME_FUNCTION, value, &parser->next.name));
        parser->function = add_function(parser, parser->next);
        parser->file = parser->next.file;
    } else if (span_is(key, "cob")) {
        TRY(read_name(parser, NAME_OBJECT, value, &parser->callee.object));
        parser->callee_has_object = true;
    } else if (span_is(key, "cfi") || span_is(key, "cfl")) {
        TRY(read_name(parser, NAME_FILE, value, &parser->callee.file));
        parser->callee_has_file = true;
    } else if (span_is(key, "calls")) {
        parser->in_call = true;
    } else if (!span_is(key, "jump") && !span_is(key, "jcnd")) {
        reader_skip_line(parser->reader, parser->number);
    }
    return NULL;
}

/* Only "totals:" must be exact. A summary may include what the profiler left out. */
static void check_part(struct parser *parser)
{
    const struct part *part = &parser->part;
    const struct profile *profile = parser->reader->profile;
    bool is_exact = part->totals.line != 0;
    const struct claim *claim = is_exact ? &part->totals : &part->summary;
    if (!is_exact && parser->expects_totals && !parser->has_doubted) {
        reader_note(parser->reader, "line %zu: there is no \"totals:\" line, so it seems cut short",
                    parser->number);
        parser->has_doubted = true;
    }
    size_t count = !claim->line ? 0 : is_exact ? parser->event_count : 1;
    for (size_t i = 0; i < count && !parser->has_doubted; i++) {
        size_t column = parser->columns[i];
        __int128 gap = (__int128)claim->costs[column] - part->costs[column];
        if (is_exact ? gap == 0 : gap <= claim->costs[column] / 100)
            continue;
        reader_note(parser->reader, "line %zu: the file gives %s %s in all, but its lines have %s",
                    claim->line, format_count(claim->costs[column]).text,
                    profile_text(profile, profile->types.items[column].name),
                    format_count(part->costs[column]).text);
        parser->has_doubted = true;
    }
}

/* Other producers than those that end with a sum give less away. */
static void check_end(struct parser *parser, bool has_open_line)
{
    const struct profile *profile = parser->reader->profile;
    const char *lack = NULL;
    if (parser->expects_summary && !parser->part.summary.line && !parser->part.totals.line)
        lack = "there is no \"summary:\" line";
    else if (has_open_line && parser->part.totals.line != parser->number)
        lack = "the last line has no newline";
    if (lack && !parser->has_doubted)
        reader_note(parser->reader, "line %zu: %s, so it seems cut short", parser->number, lack);
    /* The first event is time or instructions. Only memory, which comes later, can shrink. */
    size_t negative = 0;
    for (size_t i = 0; i < parser->graph.sites.count; i++)
        negative += parser->graph.site_costs.items[i * profile->types.count] < 0;
    if (negative)
        reader_note(parser->reader,
                    "lines whose cost in %s is negative, and lowers the totals: %zu",
                    profile_text(profile, profile->types.items[0].name), negative);
}

static struct error *read_events(struct parser *parser, struct span names)
{
    struct profile *profile = parser->reader->profile;
    parser->event_count = 0;
    for (struct span name; take_word(&names, &name);) {
        size_t column = profile_add_type(profile, name, span_of("count"));
        if (column == MAX_EVENTS || parser->event_count == MAX_EVENTS)
            return error_create(ERROR_TOO_LARGE, "it has more than the limit of %d events",
                                MAX_EVENTS);
        parser->columns[parser->event_count++] = column;
    }
    return NULL;
}

static struct error *read_positions(struct parser *parser, struct span names)
{
    parser->position_count = 0;
    parser->line_position = MAX_POSITIONS;
    for (struct span name; take_word(&names, &name); parser->position_count++) {
        if (parser->position_count == MAX_POSITIONS)
            return error_create(ERROR_INPUT, "there are more positions than instr, bb and line");
        if (span_is(name, "line"))
            parser->line_position = parser->position_count;
    }
    return NULL;
}

static struct error *read_header_line(struct parser *parser, struct span key, struct span value)
{
    if (span_is(key, "summary") || span_is(key, "totals")) {
        struct claim *claim = span_is(key, "totals") ? &parser->part.totals : &parser->part.summary;
        claim->line = parse_costs(parser, value, claim->costs) ? parser->number : 0;
        return NULL;
    }
    if ((parser->part.has_body || parser->part.totals.line) &&
        (span_is(key, "part") || span_is(key, "events") || span_is(key, "version"))) {
        check_part(parser);
        parser->part = (struct part){0};
    }
    if (span_is(key, "version") || span_is(key, "creator") || span_is(key, "pid") ||
        span_is(key, "positions")) {
        parser->has_version = true;
        parser->expects_summary = false;
    } else if (span_is(key, "cmd")) {
        parser->expects_summary = !parser->has_version;
    }
    if (span_is(key, "events"))
        return read_events(parser, value);
    if (span_is(key, "positions"))
        return read_positions(parser, value);
    if (span_is(key, "creator"))
        parser->expects_totals = span_starts_with(value, "callgrind-");
    return NULL;
}

static struct error *read_line(struct parser *parser, struct span line)
{
    if (!line.length || line.data[0] == '#')
        return NULL;
    if (has_only((struct span){line.data, 1}, "0123456789+-*"))
        return read_cost_line(parser, line);
    if (parser->in_call)
        return error_create(ERROR_INPUT, "the call before this line has no cost");
    struct span key, value;
    switch (split_key(line, &key, &value)) {
    case '=':
        return read_body_line(parser, key, value);
    case ':':
        return read_header_line(parser, key, value);
    default:
        reader_skip_line(parser->reader, parser->number);
        return NULL;
    }
}

/* Parts may have different events, and the width of a row must be known from the start. */
static struct error *add_types(struct parser *parser, struct span bytes)
{
    struct span line, key, value;
    for (size_t number = 1; take_line(&bytes, &line); number++) {
        if (split_key(line, &key, &value) == ':' && span_is(key, "events"))
            TRY(error_wrap(read_events(parser, value), "line %zu", number));
    }
    parser->event_count = 0;
    return NULL;
}

/* Some producers do not say which file a callee is in. Its name will do, if no other has it. */
static void resolve_callees(struct parser *parser)
{
    struct call_graph *graph = &parser->graph;
    CLEANUP(freep) bool *has_lines = xcalloc(graph->functions + 1, sizeof(*has_lines));
    CLEANUP(map_deinit) struct map by_name = {0}; /* an index plus 1; UINT64_MAX for several */
    vector_for_each(site, &graph->sites) {
        if (has_lines[site->function])
            continue;
        has_lines[site->function] = true;
        struct map_entry *entry =
            map_put(&by_name, pack_name(function_at(parser, site->function).name));
        entry->value = entry->value ? UINT64_MAX : site->function + 1;
    }
    vector_for_each(call, &graph->calls) {
        const struct map_entry *entry =
            map_find(&by_name, pack_name(function_at(parser, call->callee).name));
        if (!has_lines[call->callee] && entry && entry->value != UINT64_MAX)
            call->callee = (uint32_t)entry->value - 1;
    }
}

/*
 * Callgrind keeps a function's contexts apart as "f'2" (recursion) and "f'caller'caller". They make
 * the paths truer, but are all one function. Other apostrophes, as in "Iter<'a>", are left alone.
 */
static uint32_t name_without_context(struct profile *profile, const struct interner *bases,
                                     uint32_t name)
{
    struct span rest = profile_string(profile, name);
    struct span base, context;
    uint32_t id;
    if (span_split(&rest, '\'', &base) && base.length && span_split(&rest, '\'', &context) &&
        context.length && (has_only(context, "0123456789") || interner_find(bases, context, &id)))
        return profile_add_string(profile, base);
    return name;
}

static void add_frames(struct parser *parser)
{
    struct profile *profile = parser->reader->profile;
    struct call_graph *graph = &parser->graph;
    CLEANUP(interner_deinit) struct interner bases = {0};
    CLEANUP(map_deinit) struct map names = {0}; /* as written: without its context */
    for (uint32_t i = 0; i < graph->functions; i++)
        map_put(&names, function_at(parser, i).name.text);
    map_for_each(entry, &names) {
        struct span name = profile_string(profile, (uint32_t)entry->key);
        struct span base;
        if (span_split(&name, '\'', &base))
            interner_add(&bases, base);
    }
    for (uint32_t i = 0; i < graph->sites.count; i++) {
        const struct site *site = (const void *)interner_get(&parser->sites, i + 1).data;
        struct function function = function_at(parser, site->function);
        struct map_entry *name = map_put(&names, function.name.text);
        if (!name->value)
            name->value = function.name.text
                              ? name_without_context(profile, &bases, function.name.text)
                              : profile_add_text(profile, MARKER_UNKNOWN);
        struct frame frame = {(uint32_t)name->value, site->file, function.object};
        frame.line = site->line;
        frame.kind = function.object      ? FRAME_NATIVE
                     : function.name.text ? FRAME_UNKNOWN
                                          : FRAME_MARKER;
        graph->sites.items[i].frame = profile_add_frame(profile, frame);
    }
}

static struct error *callgrind_read(struct reader *reader, struct span bytes)
{
    CLEANUP(parser_deinit) struct parser parser = {reader, .position_count = 1};
    TRY(add_types(&parser, bytes));
    bool has_open_line = !ends_with_newline(bytes);
    size_t lines = 0;
    for (struct span line; take_line(&bytes, &line);) {
        parser.number++;
        lines += line.length > 0;
        TRY(error_wrap(read_line(&parser, line), "line %zu", parser.number));
    }
    if (parser.in_call || !reader->profile->types.count)
        return error_create(ERROR_INPUT, "line %zu: it ends before %s", parser.number,
                            parser.in_call ? "the cost of a call" : "its \"events:\" line");
    TRY(reader_check_skipped(reader, reader->report.skipped_lines, lines));
    check_part(&parser);
    check_end(&parser, has_open_line);
    reader->profile->default_type = reader->profile->types.items[0].name;
    parser.graph.functions = interner_count(&parser.functions) - 1;
    resolve_callees(&parser);
    add_frames(&parser);
    return call_graph_unfold(&parser.graph, reader);
}

const struct format callgrind_format = {
    .name = "callgrind",
    .media_type = "text/plain; charset=utf-8",
    .recognise = callgrind_recognise,
    .read = callgrind_read,
};

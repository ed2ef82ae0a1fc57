#include "formats/firefox_stacks.h"

#include "formats/firefox_shared.h"

/* Before this version, a script's column was taken for its line, and its line for part of its URL.
 */
#define FIRST_VERSION_WITH_COLUMNS 18

struct string {
    size_t position;
    uint32_t id; /* in the profile; 0 until it is used */
};

struct resolved {
    uint32_t stack; /* 0 until it is used */
    uint32_t depth;
};

struct firefox_stacks {
    struct reader *reader;
    struct firefox_source *source;
    struct firefox_tables at;
    int64_t version;
    struct firefox_stacks *strings_owner, *sources_owner;
    const firefox_libraries *libraries;
    firefox_libraries own_libraries;
    VECTOR(struct string) strings;

    struct {
        firefox_column frame, prefix, prefix_offset;
    } stack;
    struct {
        /* In the Gecko format, which has no functions, `function` is the location's string. */
        firefox_column function, line, address, inline_depth, library, original, category;
    } frame;
    struct {
        firefox_column name, file, source, line, resource, original;
    } function;
    struct {
        firefox_column name, library;
    } resource;
    firefox_column source_file;
    struct {
        firefox_column source, line;
    } original; /* places before compilation, from source maps */

    VECTOR(struct resolved) resolved; /* by stack index */
    u32_vector frame_ids;             /* by frame index; 0 until it is used */
    struct map locations;             /* from a string to the id of the frame that it spells */
    u64_vector pending;
    size_t unnamed;
};

void firefox_tables_locate(struct json_reader *json, struct firefox_tables *tables)
{
    JSON_LOCATE(json, {"stringArray", &tables->strings}, {"stringTable", &tables->strings},
                {"stackTable", &tables->stacks}, {"frameTable", &tables->frames},
                {"funcTable", &tables->functions}, {"resourceTable", &tables->resources},
                {"sources", &tables->sources}, {"sourceLocationTable", &tables->source_locations},
                {"libs", &tables->libraries});
}

static void read_processed_tables(struct firefox_stacks *stacks)
{
    struct firefox_source *source = stacks->source;
    FIREFOX_TABLE_READ(
        source, stacks->at.frames, {"func", &stacks->frame.function}, {"line", &stacks->frame.line},
        {"address", &stacks->frame.address}, {"inlineDepth", &stacks->frame.inline_depth},
        {"lib", &stacks->frame.library}, {"originalLocation", &stacks->frame.original});
    if (source->is_own)
        FIREFOX_TABLE_READ(source, stacks->at.frames, {"category", &stacks->frame.category});
    FIREFOX_TABLE_READ(source, stacks->at.functions, {"name", &stacks->function.name},
                       {"fileName", &stacks->function.file}, {"source", &stacks->function.source},
                       {"lineNumber", &stacks->function.line},
                       {"resource", &stacks->function.resource},
                       {"originalLocation", &stacks->function.original});
    FIREFOX_TABLE_READ(source, stacks->at.resources, {"name", &stacks->resource.name},
                       {"lib", &stacks->resource.library});
    FIREFOX_TABLE_READ(source, stacks->at.sources, {"filename", &stacks->source_file});
    FIREFOX_TABLE_READ(source, stacks->at.source_locations, {"source", &stacks->original.source},
                       {"line", &stacks->original.line});
}

struct firefox_stacks *firefox_stacks_create(struct reader *reader, struct firefox_source *source,
                                             const struct firefox_tables *tables, int64_t version,
                                             struct firefox_stacks *shared,
                                             const firefox_libraries *libraries)
{
    struct json_reader *json = &source->json;
    struct firefox_stacks *stacks = xcalloc(1, sizeof(*stacks));
    *stacks = (struct firefox_stacks){reader, source, *tables, version};
    stacks->strings_owner = shared && !tables->strings ? shared : stacks;
    stacks->sources_owner = shared && !tables->sources ? shared : stacks;
    stacks->libraries = tables->libraries ? &stacks->own_libraries : libraries;
    if (tables->libraries)
        firefox_libraries_read(json_at(json, tables->libraries), reader->profile,
                               &stacks->own_libraries);
    if (tables->strings) {
        for (json_enter_array(json_at(json, tables->strings)); json_next_item(json);
             json_skip(json))
            vector_push(&stacks->strings, (struct string){json_position(json)});
    }
    FIREFOX_TABLE_READ(source, tables->stacks, {"frame", &stacks->stack.frame},
                       {"prefix", &stacks->stack.prefix},
                       {"prefixOffset", &stacks->stack.prefix_offset});
    if (MAX(stacks->stack.prefix.count, stacks->stack.prefix_offset.count) !=
        stacks->stack.frame.count)
        json_fail(json_at(json, tables->stacks), "the stacks do not each have a prefix");
    if (source->is_gecko)
        FIREFOX_TABLE_READ(source, tables->frames, {"location", &stacks->frame.function},
                           {"line", &stacks->frame.line});
    else
        read_processed_tables(stacks);
    vector_resize(&stacks->resolved, stacks->stack.frame.count);
    vector_resize(&stacks->frame_ids, stacks->frame.function.count);
    return stacks;
}

void firefox_stacks_destroy(struct firefox_stacks *stacks)
{
    if (!stacks)
        return;
    void *const vectors[] = {
        &stacks->own_libraries,       &stacks->strings,
        &stacks->stack.frame,         &stacks->stack.prefix,
        &stacks->stack.prefix_offset, &stacks->frame.function,
        &stacks->frame.line,          &stacks->frame.address,
        &stacks->frame.inline_depth,  &stacks->frame.library,
        &stacks->frame.original,      &stacks->frame.category,
        &stacks->function.name,       &stacks->function.file,
        &stacks->function.source,     &stacks->function.line,
        &stacks->function.resource,   &stacks->function.original,
        &stacks->resource.name,       &stacks->resource.library,
        &stacks->source_file,         &stacks->original.source,
        &stacks->original.line,       &stacks->resolved,
        &stacks->frame_ids,           &stacks->pending,
    };
    for (size_t i = 0; i < ARRAY_SIZE(vectors); i++)
        vector_deinit(vectors[i]);
    map_deinit(&stacks->locations);
    free(stacks);
}

/* Whether a table of `count` things has that one. If not, it is a fault of the table at `from`. */
static bool has_row(struct firefox_stacks *stacks, size_t from, const char *thing, size_t index,
                    size_t count)
{
    struct json_reader *json = &stacks->source->json;
    if (index == FIREFOX_NONE)
        json_fail(json_at(json, from), "a row of this table has no %s", thing);
    else if (index >= count)
        json_fail(json_at(json, from), "there is no %s %zu: the table has %zu", thing, index,
                  count);
    return !json->fault;
}

static uint32_t get_string(struct firefox_stacks *stacks, size_t index)
{
    struct firefox_stacks *owner = stacks->strings_owner;
    if (index == FIREFOX_NONE ||
        !has_row(stacks, stacks->at.frames, "string", index, owner->strings.count))
        return 0;
    struct string *string = &owner->strings.items[index];
    if (!string->id)
        string->id = profile_add_string(stacks->reader->profile,
                                        json_string_at(&stacks->source->json, string->position));
    return string->id;
}

static uint32_t get_line(const firefox_column *column, size_t row)
{
    size_t line = firefox_cell(column, row);
    return line <= UINT32_MAX ? (uint32_t)line : 0;
}

static uint32_t get_source_file(struct firefox_stacks *stacks, size_t source)
{
    return get_string(stacks, firefox_cell(&stacks->sources_owner->source_file, source));
}

static struct frame parse_location(struct firefox_stacks *stacks, uint32_t location)
{
    struct profile *profile = stacks->reader->profile;
    if (!location)
        return (struct frame){0};
    struct map_entry *entry = map_put(&stacks->locations, location);
    if (!entry->value)
        entry->value =
            profile_add_frame(profile, firefox_frame_parse(profile, stacks->libraries, location));
    return *profile_frame(profile, (uint32_t)entry->value);
}

static bool is_address(const struct firefox_stacks *stacks, uint32_t name)
{
    uint64_t address;
    return firefox_parse_address(profile_string(stacks->reader->profile, name), &address);
}

static struct frame make_gecko_frame(struct firefox_stacks *stacks, size_t index)
{
    uint32_t location = get_string(stacks, firefox_cell(&stacks->frame.function, index));
    stacks->unnamed += is_address(stacks, location);
    struct frame frame = parse_location(stacks, location);
    /* A label has the line where it was pushed, but no file. */
    if (frame.file && !frame.line)
        frame.line = get_line(&stacks->frame.line, index);
    return frame;
}

static void set_source(struct firefox_stacks *stacks, size_t index, size_t function,
                       struct frame *frame)
{
    size_t original = firefox_cell(&stacks->frame.original, index);
    if (original != FIREFOX_NONE) {
        size_t source = firefox_cell(&stacks->original.source, original);
        size_t definition = firefox_cell(&stacks->function.original, function);
        frame->file = get_source_file(stacks, source);
        frame->line = get_line(&stacks->original.line, original);
        if (firefox_cell(&stacks->original.source, definition) == source)
            frame->start_line = get_line(&stacks->original.line, definition);
        return;
    }
    frame->file = get_string(stacks, firefox_cell(&stacks->function.file, function));
    if (!frame->file)
        frame->file = get_source_file(stacks, firefox_cell(&stacks->function.source, function));
    frame->line = get_line(&stacks->frame.line, index);
    frame->start_line = get_line(&stacks->function.line, function);
    if (stacks->version < FIRST_VERSION_WITH_COLUMNS) {
        struct frame mended = parse_location(stacks, frame->file);
        if (mended.start_line) {
            frame->file = mended.file;
            frame->start_line = mended.start_line;
        }
    }
}

static struct frame make_processed_frame(struct firefox_stacks *stacks, size_t index)
{
    struct profile *profile = stacks->reader->profile;
    struct frame frame = {0};
    size_t function = firefox_cell(&stacks->frame.function, index);
    if (!has_row(stacks, stacks->at.frames, "function", function, stacks->function.name.count))
        return frame;
    frame.name = get_string(stacks, firefox_cell(&stacks->function.name, function));
    frame.inlined = get_line(&stacks->frame.inline_depth, index) > 0;
    set_source(stacks, index, function, &frame);
    bool is_unnamed = !stacks->source->is_own && is_address(stacks, frame.name);
    stacks->unnamed += is_unnamed;

    size_t resource = firefox_cell(&stacks->function.resource, function);
    size_t library = stacks->frame.library.count
                         ? firefox_cell(&stacks->frame.library, index)
                         : firefox_cell(&stacks->resource.library, resource);
    if (library == FIREFOX_NONE ||
        !has_row(stacks, stacks->at.frames, "library", library, stacks->libraries->count))
        return frame;
    firefox_frame_set_library(profile, &stacks->libraries->items[library], &frame);
    size_t offset = firefox_cell(&stacks->frame.address, index);
    if (is_unnamed && offset != FIREFOX_NONE)
        firefox_frame_name_by_offset(profile, &stacks->libraries->items[library], offset, &frame);
    return frame;
}

static void restore_kind(const struct firefox_stacks *stacks, size_t index, struct frame *frame)
{
    size_t category = firefox_cell(&stacks->frame.category, index);
    if (category == FIREFOX_WAIT)
        frame->kind = FRAME_MARKER;
    else if (category >= FIREFOX_KIND && category < FIREFOX_KIND + FRAME_KIND_COUNT)
        frame->kind = (uint16_t)(category - FIREFOX_KIND);
}

/* 0 after a fault. */
static uint32_t get_frame(struct firefox_stacks *stacks, size_t index)
{
    struct profile *profile = stacks->reader->profile;
    if (!has_row(stacks, stacks->at.stacks, "frame", index, stacks->frame_ids.count))
        return 0;
    uint32_t *id = &stacks->frame_ids.items[index];
    if (!*id) {
        struct frame frame = stacks->source->is_gecko ? make_gecko_frame(stacks, index)
                                                      : make_processed_frame(stacks, index);
        restore_kind(stacks, index, &frame);
        *id = frame.name ? profile_add_frame(profile, frame)
                         : profile_add_marker(profile, MARKER_UNKNOWN);
    }
    return *id;
}

/* A prefix comes before its stack, which rules out cycles. FIREFOX_NONE for a root or a fault. */
static size_t get_prefix(struct firefox_stacks *stacks, size_t index)
{
    if (stacks->stack.prefix_offset.count) {
        size_t offset = firefox_cell(&stacks->stack.prefix_offset, index);
        if (offset <= index)
            return offset ? index - offset : FIREFOX_NONE;
    } else {
        size_t prefix = firefox_cell(&stacks->stack.prefix, index);
        if (prefix < index || prefix == FIREFOX_NONE)
            return prefix;
    }
    json_fail(json_at(&stacks->source->json, stacks->at.stacks),
              "the prefix of stack %zu is not an earlier stack", index);
    return FIREFOX_NONE;
}

struct error *firefox_stacks_resolve(struct firefox_stacks *stacks, size_t index, uint32_t *stack)
{
    struct json_reader *json = &stacks->source->json;
    if (index != FIREFOX_NONE &&
        !has_row(stacks, stacks->at.stacks, "stack", index, stacks->resolved.count))
        return json_check(json);
    stacks->pending.count = 0;
    for (; index != FIREFOX_NONE && !stacks->resolved.items[index].stack;
         index = get_prefix(stacks, index))
        vector_push(&stacks->pending, index);
    struct resolved path = {0};
    if (index != FIREFOX_NONE)
        path = stacks->resolved.items[index];
    while (stacks->pending.count) {
        index = stacks->pending.items[--stacks->pending.count];
        uint32_t frame = get_frame(stacks, firefox_cell(&stacks->stack.frame, index));
        TRY(json_check(json));
        TRY(reader_check_stack(stacks->reader, ++path.depth));
        path.stack = profile_add_stack(stacks->reader->profile, path.stack, frame);
        stacks->resolved.items[index] = path;
    }
    *stack = path.stack;
    return NULL;
}

size_t firefox_stacks_count_unnamed(const struct firefox_stacks *stacks)
{
    return stacks->unnamed;
}

#include "formats/firefox_shared.h"

#include <ctype.h>

#include "base/file.h"
#include "profile/timeline.h"
#include "profile/waiting.h"

#define RESOURCE_LIBRARY "1"
/* A Breakpad id is 16 bytes of the build id, in hex, and an age. */
#define BREAKPAD_DIGITS 32

/* These two have no padding, and are interned as bytes: an index is the id less one. */
struct function {
    uint32_t name, start_line, kind;
    uint32_t source, library; /* ids, or 0 */
};

struct library {
    uint32_t path, build_id; /* strings of the profile */
};

struct tables {
    const struct profile *profile;
    firefox_strings *strings;
    struct json_writer *json;
    struct interner functions, libraries;
    struct interner sources;      /* each a string of the profile */
    u32_vector function_of_frame; /* ids, by the frame's index */
};

static void tables_deinit(struct tables *tables)
{
    interner_deinit(&tables->functions);
    interner_deinit(&tables->libraries);
    interner_deinit(&tables->sources);
    vector_deinit(&tables->function_of_frame);
}

void firefox_write_categories(struct json_writer *json)
{
    static const char *const categories[FIREFOX_KIND + FRAME_KIND_COUNT][2] = {
        [FIREFOX_GC] = {"Garbage collection", "orange"},
        [FIREFOX_WAIT] = {"Waiting", "transparent"},
        [FIREFOX_LOCK] = {"GIL or GVL", "red"},
        [FIREFOX_PROGRAM] = {"Regions and markers", "green"},
        /* The first that is grey is the default. */
        [FIREFOX_KIND + FRAME_UNKNOWN] = {"Other", "grey"},
        [FIREFOX_KIND + FRAME_NATIVE] = {"Native", "yellow"},
        [FIREFOX_KIND + FRAME_KERNEL] = {"Kernel", "purple"},
        [FIREFOX_KIND + FRAME_JIT] = {"Other JIT", "brown"},
        [FIREFOX_KIND + FRAME_MARKER] = {"Not code", "darkgrey"},
        [FIREFOX_KIND + FRAME_PYTHON] = {"Python", "blue"},
        [FIREFOX_KIND + FRAME_RUBY] = {"Ruby", "lightred"},
        [FIREFOX_KIND + FRAME_PHP] = {"PHP", "lightblue"},
        [FIREFOX_KIND + FRAME_JAVASCRIPT] = {"JavaScript", "green"},
        [FIREFOX_KIND + FRAME_JAVA] = {"Java", "lightblue"},
        [FIREFOX_KIND + FRAME_DOTNET] = {".NET", "magenta"},
    };
    json_begin_array(json);
    for (size_t i = 0; i < ARRAY_SIZE(categories); i++) {
        bool is_listed = categories[i][0];
        json_begin_object(json);
        json_add_text(json_key(json, "name"),
                      is_listed ? categories[i][0] : frame_kind_name(i - FIREFOX_KIND));
        json_add_text(json_key(json, "color"), is_listed ? categories[i][1] : "brown");
        firefox_write_constant(json, "subcategories", 1, "\"Other\"");
        json_end_object(json);
    }
    json_end_array(json);
}

void firefox_write_constant(struct json_writer *json, const char *key, size_t count,
                            const char *cell)
{
    FIREFOX_COLUMN(json, key, count, json_add_raw(json, span_of(cell)));
}

void firefox_end_table(struct json_writer *json, size_t count)
{
    json_add_int(json_key(json, "length"), (int64_t)count);
    json_end_object(json);
}

void firefox_add_index(struct json_writer *json, uint32_t id)
{
    if (id)
        json_add_int(json, id - 1);
    else
        json_add_raw(json, span_of("null"));
}

static void add_line(struct json_writer *json, uint32_t line)
{
    if (line)
        json_add_int(json, line);
    else
        json_add_raw(json, span_of("null"));
}

static void add_string_index(struct tables *tables, struct span text)
{
    json_add_int(tables->json, interner_add(tables->strings, text));
}

#define INTERN(interner, value) \
    interner_add(interner, (struct span){(const char *)&(value), sizeof(value)})

static const void *row_of(const struct interner *interner, size_t row)
{
    return interner_get(interner, (uint32_t)row + 1).data;
}

static const struct function *function_at(const struct tables *tables, size_t row)
{
    return row_of(&tables->functions, row);
}

static void gather(struct tables *tables)
{
    vector_for_each(frame, &tables->profile->frames) {
        struct library library = {frame->module, frame->build_id};
        struct function function = {frame->name, frame->start_line, frame->kind};
        function.source = frame->file ? INTERN(&tables->sources, frame->file) : 0;
        function.library = frame->module ? INTERN(&tables->libraries, library) : 0;
        vector_push(&tables->function_of_frame, INTERN(&tables->functions, function));
    }
}

static int64_t category_of(const struct profile *profile, const struct frame *frame)
{
    enum wait_reason reason;
    if (is_collector_name(profile_string(profile, frame->name)))
        return FIREFOX_GC;
    if (frame_is_wait(profile, frame, &reason))
        return FIREFOX_WAIT;
    return FIREFOX_KIND + (frame->kind < FRAME_KIND_COUNT ? frame->kind : FRAME_UNKNOWN);
}

/* The first three fields of a GUID are little-endian. */
static void add_breakpad_id(struct json_writer *json, struct span build_id)
{
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    char id[BREAKPAD_DIGITS + 1];
    memset(id, '0', sizeof(id));
    for (size_t i = 0; i < BREAKPAD_DIGITS; i++) {
        size_t from = 2 * (size_t)order[i / 2] + i % 2;
        if (from < build_id.length && isxdigit((unsigned char)build_id.data[from]))
            id[i] = (char)toupper((unsigned char)build_id.data[from]);
    }
    json_add_string(json, (struct span){id, sizeof(id)});
}

static struct span library_name(const struct tables *tables, size_t row)
{
    const struct library *library = row_of(&tables->libraries, row);
    return span_of(path_basename(profile_text(tables->profile, library->path)));
}

static void write_library(struct tables *tables, size_t row)
{
    struct json_writer *json = tables->json;
    const struct library *library = row_of(&tables->libraries, row);
    struct span path = profile_string(tables->profile, library->path);
    struct span build_id = profile_string(tables->profile, library->build_id);
    json_begin_object(json);
    json_add_text(json_key(json, "arch"), "");
    json_add_string(json_key(json, "name"), library_name(tables, row));
    json_add_string(json_key(json, "path"), path);
    json_add_string(json_key(json, "debugName"), library_name(tables, row));
    json_add_string(json_key(json, "debugPath"), path);
    add_breakpad_id(json_key(json, "breakpadId"), build_id);
    if (build_id.length)
        json_add_string(json_key(json, "codeId"), build_id);
    else
        json_add_raw(json_key(json, "codeId"), span_of("null"));
    json_end_object(json);
}

static void write_stacks(struct tables *tables)
{
    struct json_writer *json = tables->json;
    const struct stack *stacks = tables->profile->stacks.items;
    size_t count = tables->profile->stacks.count;
    json_begin_object(json_key(json, "stackTable"));
    FIREFOX_COLUMN(json, "frame", count, json_add_int(json, stacks[row].frame - 1));
    FIREFOX_COLUMN(
        json, "prefixOffset", count,
        json_add_int(json, stacks[row].parent ? (int64_t)row + 1 - stacks[row].parent : 0));
    firefox_end_table(json, count);
}

static void write_frames(struct tables *tables)
{
    struct json_writer *json = tables->json;
    const struct profile *profile = tables->profile;
    const struct frame *frames = profile->frames.items;
    const uint32_t *functions = tables->function_of_frame.items;
    size_t count = tables->function_of_frame.count;
    json_begin_object(json_key(json, "frameTable"));
    FIREFOX_COLUMN(json, "func", count, json_add_int(json, functions[row] - 1));
    FIREFOX_COLUMN(
        json, "lib", count,
        json_add_int(json, (int64_t)function_at(tables, functions[row] - 1)->library - 1));
    FIREFOX_COLUMN(json, "inlineDepth", count, json_add_int(json, frames[row].inlined));
    FIREFOX_COLUMN(json, "category", count, json_add_int(json, category_of(profile, &frames[row])));
    FIREFOX_COLUMN(json, "line", count, add_line(json, frames[row].line));
    firefox_write_constant(json, "subcategory", count, "0");
    firefox_write_constant(json, "address", count, "-1");
    firefox_write_constant(json, "nativeSymbol", count, "null");
    firefox_write_constant(json, "innerWindowID", count, "null");
    firefox_write_constant(json, "column", count, "null");
    firefox_write_constant(json, "originalLocation", count, "null");
    firefox_end_table(json, count);
}

/* The viewer's switch between "JavaScript" and "Native" then serves for any runtime's language. */
static bool is_script(const struct function *function)
{
    return function->kind > FRAME_MARKER;
}

static void write_functions(struct tables *tables)
{
    struct json_writer *json = tables->json;
    size_t count = tables->functions.spans.count;
    json_begin_object(json_key(json, "funcTable"));
    FIREFOX_COLUMN(
        json, "name", count,
        add_string_index(tables, profile_string(tables->profile, function_at(tables, row)->name)));
    FIREFOX_COLUMN(json, "isJS", count, json_add_bool(json, is_script(function_at(tables, row))));
    FIREFOX_COLUMN(json, "relevantForJS", count,
                   json_add_bool(json, function_at(tables, row)->kind == FRAME_MARKER));
    FIREFOX_COLUMN(json, "resource", count,
                   json_add_int(json, (int64_t)function_at(tables, row)->library - 1));
    FIREFOX_COLUMN(json, "source", count,
                   firefox_add_index(json, function_at(tables, row)->source));
    FIREFOX_COLUMN(json, "lineNumber", count, add_line(json, function_at(tables, row)->start_line));
    firefox_write_constant(json, "columnNumber", count, "null");
    firefox_write_constant(json, "originalLocation", count, "null");
    firefox_end_table(json, count);
}

/* There is one for each library. */
static void write_resources(struct tables *tables)
{
    struct json_writer *json = tables->json;
    size_t count = tables->libraries.spans.count;
    json_begin_object(json_key(json, "resourceTable"));
    FIREFOX_COLUMN(json, "name", count, add_string_index(tables, library_name(tables, row)));
    firefox_write_constant(json, "host", count, "null");
    firefox_write_constant(json, "type", count, RESOURCE_LIBRARY);
    firefox_end_table(json, count);
}

static void write_sources(struct tables *tables)
{
    struct json_writer *json = tables->json;
    size_t count = tables->sources.spans.count;
    json_begin_object(json_key(json, "sources"));
    FIREFOX_COLUMN(
        json, "filename", count,
        add_string_index(tables, profile_string(tables->profile,
                                                *(const uint32_t *)row_of(&tables->sources, row))));
    firefox_write_constant(json, "id", count, "null");
    firefox_write_constant(json, "startLine", count, "1");
    firefox_write_constant(json, "startColumn", count, "1");
    firefox_write_constant(json, "sourceMapURL", count, "null");
    firefox_write_constant(json, "content", count, "null");
    firefox_end_table(json, count);
}

void firefox_write_shared(const struct profile *profile, firefox_strings *strings,
                          struct json_writer *json)
{
    CLEANUP(tables_deinit) struct tables tables = {profile, strings, json};
    gather(&tables);
    FIREFOX_COLUMN(json, "libs", tables.libraries.spans.count, write_library(&tables, row));
    json_begin_object(json_key(json, "shared"));
    write_stacks(&tables);
    write_frames(&tables);
    write_functions(&tables);
    write_resources(&tables);
    write_sources(&tables);
    json_add_raw(json_key(json, "nativeSymbols"),
                 span_of("{\"libIndex\":[],\"address\":[],\"name\":[],\"functionSize\":[],"
                         "\"length\":0}"));
    json_add_raw(json_key(json, "sourceLocationTable"),
                 span_of("{\"source\":[],\"line\":[],\"column\":[],\"length\":0}"));
    FIREFOX_COLUMN(json, "stringArray", interner_count(strings),
                   json_add_string(json, interner_get(strings, (uint32_t)row)));
    json_end_object(json);
}

#include "runtimes/v8/functions.h"

#include "base/encoding.h"
#include "base/file.h"
#include "runtimes/v8/heap.h"
#include "runtimes/v8/tables.h"

enum {
    MAX_SOURCE = 64 << 20, /* UTF-16 units; a longer script has no lines */
    MAX_LINES = 1 << 20,
    SOURCE_PIECE = 32768,
    MAX_MINIFIED_NAME = 64,

    /* These are the same in every version. */
    SHARED_DATA = 8,
    DEBUG_INFO_SCRIPT = 24,
    SCRIPT_FIRST_LINE = 24,
    SCRIPT_FIRST_COLUMN = 32,
    SCRIPT_TYPE = 48,
    SCRIPT_TYPE_WASM = 3,
    SCOPE_FLAGS = 8,
    SCOPE_LOCAL_COUNT = 24,
    SCOPE_FIXED_START = 32, /* if its variables begin after that */
    SCOPE_MAX_INLINE_NAMES = 75,
    SCOPE_HAS_CLASS_VARIABLE = 1 << 10,
    SCOPE_HAS_NAME = 3 << 12,
    SCOPE_HAS_INFERRED_NAME = 1 << 14,
};

struct v8_script {
    char *file;
    bool has_lines;
    struct v8_lines lines;
    int32_t first_line, first_column;
    uint64_t fingerprint;
    const struct source_map *map; /* or NULL */
};

static void script_destroy(struct v8_script *script)
{
    free(script->file);
    vector_deinit(&script->lines.starts);
    free(script);
}

DEFINE_POINTER_CLEANUP(struct v8_script, script_destroy)

void v8_forget_functions(struct v8_process *known)
{
    map_for_each(entry, &known->functions) {
        function_release(((struct v8_function *)entry->pointer)->function);
        free(entry->pointer);
    }
    map_deinit(&known->functions);
    map_for_each(entry, &known->scripts)
        script_destroy(entry->pointer);
    map_deinit(&known->scripts);
    script_maps_clear(&known->source_maps);
}

static uint64_t key_of(const struct v8_reader *reader, uint64_t object, uint32_t id)
{
    return hash_u64(object) ^ ((uint64_t)reader->tid << 32 | id);
}

/* Scripts. */

static bool read_lines(const struct v8_reader *reader, uint64_t object, struct v8_script *script)
{
    uint64_t source = v8_word(reader, object, reader->layout->script_source);
    uint32_t length = v8_string_length(reader, source);
    if (!v8_is_string(reader, source))
        return v8_type_of(reader, source) != V8_NO_TYPE;
    if (length > MAX_SOURCE)
        return true;
    CLEANUP(freep) uint16_t *units = xmalloc(SOURCE_PIECE * sizeof(*units));
    for (uint32_t from = 0; from < length; from += SOURCE_PIECE) {
        uint32_t count = MIN(length - from, SOURCE_PIECE);
        if (script->lines.starts.count > MAX_LINES)
            return true;
        if (!v8_read_units(reader, source, from, count, units))
            return false;
        v8_lines_add(&script->lines, units, count);
        for (uint32_t i = 0; i < count; i++)
            script->fingerprint = script_fingerprint(script->fingerprint, units[i]);
    }
    script->has_lines = true;
    /* That took a while. If the process has ended since, what was read is sound. */
    uint64_t now;
    return !target_read(reader->process->pid, object - 1 + reader->layout->script_source, &now,
                        sizeof(now)) ||
           now == source;
}

/* A module's name is a URL. */
static char *path_of(const char *name)
{
    if (!span_starts_with(span_of(name), "file:///"))
        return xstrdup(name);
    struct strbuf path = {0};
    name += strlen("file://");
    url_decode((struct span){name, strcspn(name, "?#")}, &path);
    return strbuf_detach(&path);
}

static const struct v8_script *find_script(const struct v8_reader *reader, uint64_t object)
{
    uint64_t key = key_of(reader, object, (uint32_t)v8_smi(reader, object, V8_SCRIPT_ID));
    const struct v8_script *found = map_get(&reader->known->scripts, key);
    if (found)
        return found;
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    uint64_t string = v8_word(reader, object, reader->layout->script_name);
    if (v8_type_of(reader, string) == V8_NO_TYPE ||
        (v8_is_string(reader, string) && !v8_add_string(reader, string, &name)))
        return NULL;
    CLEANUP(script_destroyp) struct v8_script *script = xcalloc(1, sizeof(*script));
    script->file = path_of(strbuf_text(&name));
    script->first_line = v8_smi(reader, object, SCRIPT_FIRST_LINE);
    script->first_column = v8_smi(reader, object, SCRIPT_FIRST_COLUMN);
    if (!read_lines(reader, object, script))
        return NULL;
    if (script->file[0] == '/' && script->has_lines)
        script->map = script_maps_find(&reader->known->source_maps, reader->process, script->file,
                                       script->fingerprint);
    reader->known->size += sizeof(*script) + name.length + script->lines.starts.capacity * 4;
    map_put(&reader->known->scripts, key)->pointer = script;
    return MOVE(script);
}

static bool locate(const struct v8_script *script, int32_t position, uint32_t *line,
                   uint32_t *column)
{
    if (!script || !script->has_lines || position < 0 || (uint32_t)position > script->lines.length)
        return false;
    v8_lines_find(&script->lines, (uint32_t)position, line, column);
    *column += *line ? 0 : (uint32_t)script->first_column;
    *line += (uint32_t)script->first_line;
    return *line < INT32_MAX;
}

static bool find_original(const struct v8_script *script, int32_t position,
                          struct source_position *original)
{
    uint32_t line;
    uint32_t column;
    return script->map && locate(script, position, &line, &column) &&
           source_map_find(script->map, line, column, original);
}

/* `file` is the function's own, if it is mapped. A minifier may have inlined code of another. */
static uint32_t find_line(const struct v8_script *script, const char *file, int32_t position)
{
    struct source_position found;
    if (file)
        return find_original(script, position, &found) && strcmp(found.file, file) == 0
                   ? found.line + 1
                   : 0;
    return locate(script, position, &found.line, &found.column) ? found.line + 1 : 0;
}

uint32_t v8_find_line(const struct v8_function *function, int32_t position)
{
    return find_line(function->script, function->is_mapped ? function->function->file : NULL,
                     position);
}

/* Functions. */

uint64_t v8_find_bytecode(const struct v8_reader *reader, uint64_t object)
{
    const struct v8_layout *layout = reader->layout;
    if (v8_type_of(reader, object) == layout->type_shared)
        object = v8_word(reader, object, SHARED_DATA);
    if (v8_type_of(reader, object) == layout->type_code)
        object = v8_word(reader, object, layout->code_data);
    if (v8_type_of(reader, object) == layout->type_interpreter_data)
        object = v8_word(reader, object, SHARED_DATA);
    return v8_type_of(reader, object) == layout->type_bytecode ? object : 0;
}

static uint32_t number_in_script(const struct v8_reader *reader, uint64_t shared)
{
    return (uint32_t)(v8_word(reader, shared, reader->layout->shared_flags) >> 32);
}

static uint32_t read_stamp(const struct v8_reader *reader, uint64_t shared)
{
    const struct v8_layout *layout = reader->layout;
    if (layout->has_unique_ids)
        return (uint32_t)v8_word(reader, shared, layout->shared_flags + 8);
    uint64_t script = v8_word(reader, shared, layout->shared_script);
    return v8_stamp_of((uint32_t)v8_smi(reader, script, V8_SCRIPT_ID),
                       number_in_script(reader, shared));
}

/* A name that is absent is zero, or undefined. */
static bool add_name(const struct v8_reader *reader, uint64_t name, struct strbuf *out)
{
    if (v8_is_string(reader, name))
        return v8_add_string(reader, name, out);
    return !name || v8_type_of(reader, name) != V8_NO_TYPE;
}

/* The name, and where the function's parameters begin. */
static bool read_scope(const struct v8_reader *reader, uint64_t scope, struct strbuf *name,
                       int32_t *start)
{
    /* The flags are a small integer, or in later versions a plain one. */
    uint64_t word = v8_word(reader, scope, SCOPE_FLAGS);
    uint32_t flags = (uint32_t)word ? (uint32_t)word : (uint32_t)(word >> 32);
    uint64_t locals = (uint32_t)v8_smi(reader, scope, SCOPE_LOCAL_COUNT);
    uint64_t variables = 8 + 8 * (uint64_t)reader->layout->scope_variables;
    uint64_t at = variables + 8 * (locals + (locals < SCOPE_MAX_INLINE_NAMES ? locals : 1));
    at += flags & SCOPE_HAS_CLASS_VARIABLE ? 8 : 0;
    if (flags & SCOPE_HAS_NAME && !add_name(reader, v8_word(reader, scope, at), name))
        return false;
    at += flags & SCOPE_HAS_NAME ? 16 : 0;
    if (flags & SCOPE_HAS_INFERRED_NAME && !name->length &&
        !add_name(reader, v8_word(reader, scope, at), name))
        return false;
    at += flags & SCOPE_HAS_INFERRED_NAME ? 8 : 0;
    *start = v8_smi(reader, scope, variables > SCOPE_FIXED_START ? SCOPE_FIXED_START : at);
    return true;
}

static bool read_name(const struct v8_reader *reader, uint64_t shared, bool has_script,
                      struct strbuf *name, int32_t *start)
{
    /* A script's own code has no name, and a module's scope has another layout. */
    *start = 0;
    if (has_script && !number_in_script(reader, shared))
        return true;
    uint64_t object = v8_word(reader, shared, reader->layout->shared_name);
    if (v8_type_of(reader, object) == reader->layout->type_scope)
        return read_scope(reader, object, name, start);
    *start = -1;
    return add_name(reader, object, name);
}

/* Undoes a minifier's renaming, if the name is written just before the parameters. */
static void restore_name(const struct v8_reader *reader, uint64_t object,
                         const struct v8_script *script, int32_t start, struct strbuf *name)
{
    uint16_t units[MAX_MINIFIED_NAME];
    struct source_position at;
    struct source_position before;
    int32_t from = start - (int32_t)name->length;
    if (!name->length || name->length > ARRAY_SIZE(units) || !find_original(script, from, &at) ||
        !at.name ||
        (find_original(script, from - 1, &before) && before.line == at.line &&
         before.column == at.column) ||
        !v8_read_units(reader, v8_word(reader, object, reader->layout->script_source),
                       (uint32_t)from, (uint32_t)name->length, units))
        return;
    for (size_t i = 0; i < name->length; i++)
        if (units[i] != (uint8_t)name->data[i])
            return;
    strbuf_set_length(name, 0);
    strbuf_add_text(name, at.name);
}

static void read_positions(const struct v8_reader *reader, uint64_t shared,
                           v8_position_vector *positions)
{
    uint64_t table =
        v8_word(reader, v8_find_bytecode(reader, shared), reader->layout->bytecode_positions);
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    if (!v8_add_byte_array(reader, table, &bytes) ||
        !v8_parse_positions(strbuf_span(&bytes), reader->layout->position_flag_bits, positions))
        positions->count = 0;
}

/* Sets the file and the lines. Returns whether they are a source map's. */
static bool add_lines(const struct v8_reader *reader, uint64_t shared,
                      const struct v8_script *script, int32_t start, struct function_draft *draft)
{
    CLEANUP(vector_deinit) v8_position_vector positions = {0};
    read_positions(reader, shared, &positions);
    struct source_position original;
    bool is_mapped = find_original(script, start, &original);
    /* A generated script begins with lines that nobody wrote. */
    for (size_t i = 0; script->map && !start && !is_mapped && i < positions.count; i++)
        is_mapped = find_original(script, positions.items[i].position.in_script, &original);
    const char *file = is_mapped ? original.file : NULL;
    strbuf_add_text(&draft->file, file ? file : script->file);
    draft->start_line = is_mapped && !start ? 1 : find_line(script, file, start);
    function_draft_add_line(draft, 0, 0);
    vector_for_each(entry, &positions)
        function_draft_add_line(draft, entry->offset,
                                find_line(script, file, entry->position.in_script));
    return is_mapped;
}

/* As in an imported .cpuprofile, so that the two compare. */
static void name_anonymous(struct function_draft *draft)
{
    if (!draft->file.length)
        strbuf_add_text(&draft->name, "(anonymous)");
    else if (!draft->start_line)
        strbuf_printf(&draft->name, "(anonymous %.100s)", path_basename(draft->file.data));
    else
        strbuf_printf(&draft->name, "(anonymous %.100s:%u)", path_basename(draft->file.data),
                      draft->start_line);
}

static bool describe(const struct v8_reader *reader, uint64_t shared, struct v8_function *function)
{
    const struct v8_layout *layout = reader->layout;
    uint64_t script = v8_word(reader, shared, layout->shared_script);
    if (v8_type_of(reader, script) == V8_NO_TYPE)
        return false;
    if (!layout->has_unique_ids && v8_word(reader, script, SHARED_DATA) == shared)
        script = v8_word(reader, script, DEBUG_INFO_SCRIPT);
    bool has_script = v8_type_of(reader, script) == layout->type_script;
    function->script = has_script ? find_script(reader, script) : NULL;
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    int32_t start;
    if (has_script != (function->script != NULL) ||
        !read_name(reader, shared, has_script, &draft.name, &start))
        return false;
    if (has_script) {
        function->is_wasm = v8_smi(reader, script, SCRIPT_TYPE) == SCRIPT_TYPE_WASM;
        restore_name(reader, script, function->script, start, &draft.name);
        function->is_mapped = add_lines(reader, shared, function->script, start, &draft);
    }
    if (!draft.name.length && !has_script)
        strbuf_add_text(&draft.name, "(builtin)");
    else if (!draft.name.length)
        name_anonymous(&draft);
    function->function = function_create(FRAME_JAVASCRIPT, &draft);
    reader->known->size += sizeof(*function) + sizeof(struct function) + draft.name.length +
                           draft.file.length + draft.lines.count * sizeof(struct line_entry) +
                           4 * sizeof(struct map_entry);
    return true;
}

const struct v8_function *v8_find_function(const struct v8_reader *reader, uint64_t shared,
                                           uint32_t stamp)
{
    uint64_t key = key_of(reader, shared, stamp);
    struct v8_function *function = map_get(&reader->known->functions, key);
    if (LIKELY(function))
        return function;
    reader->known->sample.has_learnt = true;
    struct v8_function read = {.stamp = stamp};
    if (v8_type_of(reader, shared) != reader->layout->type_shared ||
        read_stamp(reader, shared) != stamp || !describe(reader, shared, &read))
        return NULL;
    function = xmalloc(sizeof(*function));
    *function = read;
    map_put(&reader->known->functions, key)->pointer = function;
    return function;
}

const struct v8_function *v8_read_function(const struct v8_reader *reader, uint64_t shared)
{
    if (v8_type_of(reader, shared) != reader->layout->type_shared)
        return NULL;
    return v8_find_function(reader, shared, read_stamp(reader, shared));
}

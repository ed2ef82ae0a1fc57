/* Tells a CPython's version, and works out its layout. */
#include "base/cursor.h"
#include "binary/symbol_lookup.h"
#include "capture/walker.h"
#include "runtimes/python/python.h"

#define COOKIE "xdebugpy"

enum {
    OLDEST_MINOR = 9,
    FIELDS = sizeof(struct python_offsets) / sizeof(uint32_t),
    /* No offset within a small object is this far. */
    FARTHEST = WALKER_OBJECT_SIZE - 8,
};

struct row {
    unsigned minor;
    bool free_threaded;
    struct python_offsets at;
    /* From 3.13: where _Py_DebugOffsets gives a field, whose word is then taken over ours. */
    struct python_offsets told;
};

static const struct row rows[] = {
#define LAYOUT(...) {__VA_ARGS__},
#include "runtimes/python/layouts.def"
#undef LAYOUT
};

bool python_is_in(struct binary *binary)
{
    /* A function, since a program that only uses the library may have copies of its variables. */
    Elf64_Sym symbol;
    return binary_find_section(binary, ".PyRuntime") ||
           binary_find_mark(binary, "PyEval_EvalCode", STT_FUNC, &symbol);
}

/* As PY_VERSION_HEX; or 0. Older versions tell it only by the functions that they have. */
static uint32_t find_version(struct binary *binary)
{
    uint64_t address = binary_symbol_address(binary, "Py_Version", STT_OBJECT);
    struct cursor cursor = cursor_of(binary_bytes_from(binary, address));
    if (address)
        return cursor_u32(&cursor);
    if (binary_symbol_address(binary, "PyErr_GetHandledException", STT_FUNC))
        return 0;
    if (binary_symbol_address(binary, "PyIter_Send", STT_FUNC))
        return 0x030a0000;
    return binary_symbol_address(binary, "PyCMethod_New", STT_FUNC) ? 0x03090000 : 0;
}

static const struct row *find_row(uint32_t version, bool free_threaded)
{
    for (size_t i = 0; i < ARRAY_SIZE(rows); i++) {
        if (version >> 16 == (3 << 8 | rows[i].minor) && rows[i].free_threaded == free_threaded)
            return &rows[i];
    }
    return NULL;
}

static void take_offsets(const struct row *row, struct span table, struct python_offsets *offsets)
{
    uint32_t at[FIELDS];
    uint32_t told[FIELDS];
    memcpy(at, &row->at, sizeof(at));
    memcpy(told, &row->told, sizeof(told));
    for (size_t i = 0; i < FIELDS; i++) {
        struct cursor cursor = cursor_at(table, told[i]);
        uint64_t value = cursor_u64(&cursor);
        if (told[i])
            at[i] = cursor.failed ? UINT32_MAX : (uint32_t)MIN(value, UINT32_MAX);
    }
    memcpy(offsets, at, sizeof(at));
}

static uint32_t reach_of(const uint32_t *offsets, size_t count)
{
    uint32_t last = 0;
    for (size_t i = 0; i < count; i++)
        last = MAX(last, offsets[i]);
    return (MIN(last, FARTHEST + 8) & ~7U) + 8;
}

#define REACH(...) reach_of((uint32_t[]){__VA_ARGS__}, ARRAY_SIZE(((uint32_t[]){__VA_ARGS__})))

/* False if the offsets cannot be right. */
static bool measure_objects(struct python_layout *layout)
{
    const struct python_offsets *at = &layout->at;
    layout->thread_size = REACH(at->thread_next, at->thread_interpreter, at->thread_id,
                                at->thread_frame, at->thread_cframe);
    layout->frame_size = REACH(at->frame_previous, at->frame_code, at->frame_position,
                               at->frame_owner, at->frame_is_entry, at->frame_copy_index);
    layout->code_size = REACH(at->code_name, at->code_file, at->code_lines, at->code_first_line,
                              at->code_copies, at->code_argument_count, at->code_variables);
    return REACH(layout->thread_size, layout->frame_size, layout->code_size, at->bytes_data,
                 at->string_ascii_data, at->string_data) <= WALKER_OBJECT_SIZE &&
           at->frame_previous != at->frame_code && at->code_name != at->code_file &&
           at->thread_id != at->thread_next;
}

struct error *python_find_layout(struct binary *binary, struct python_build *build)
{
    struct python_layout *layout = &build->layout;
    Elf64_Sym runtime;
    if (!binary_find_symbol(binary, "_PyRuntime", STT_OBJECT, &runtime)) {
        struct region section = binary_section(binary, ".PyRuntime");
        runtime = (Elf64_Sym){.st_value = section.address, .st_size = section.bytes.length};
    }
    layout->runtime = runtime.st_value;
    build->runtime_size = runtime.st_size;
    /* _Py_DebugOffsets is constant, so the file has it. */
    struct span table = binary_bytes_from(binary, layout->runtime);
    bool has_table = layout->runtime && span_starts_with(table, COOKIE);
    struct cursor cursor = cursor_at(table, strlen(COOKIE));
    uint32_t version = has_table ? (uint32_t)cursor_u64(&cursor) : find_version(binary);
    bool free_threaded = has_table && cursor_u64(&cursor);

    unsigned newest = rows[ARRAY_SIZE(rows) - 1].minor;
    if (!version || !layout->runtime)
        return error_create(ERROR_UNSUPPORTED, "this CPython is older than 3.%d, or has no symbols",
                            OLDEST_MINOR);
    snprintf(build->base.version, sizeof(build->base.version), "CPython %u.%u%s", version >> 24,
             version >> 16 & 0xff, free_threaded ? "t" : "");
    const struct row *row = find_row(version, free_threaded);
    if (!row)
        return error_create(ERROR_UNSUPPORTED,
                            "%s is not among the versions that we read (3.%d to 3.%u)",
                            build->base.version, OLDEST_MINOR, newest);
    layout->minor = row->minor;
    layout->code_type = binary_symbol_address(binary, "PyCode_Type", STT_OBJECT);
    layout->string_type = binary_symbol_address(binary, "PyUnicode_Type", STT_OBJECT);
    take_offsets(row, table, &layout->at);
    if (!measure_objects(layout) || (row->told.thread_id && !has_table))
        return error_create(ERROR_UNSUPPORTED,
                            "this build of %s describes itself in a way that we do not know",
                            build->base.version);
    return NULL;
}

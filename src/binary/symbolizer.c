#include "binary/symbolizer.h"

#include "base/map.h"
#include "binary/debug_file.h"
#include "binary/dwarf_frames.h"
#include "binary/go_table.h"
#include "binary/plt.h"
#include "binary/symbol_name.h"

/* What describes code that is not Go's. A Go program seldom needs any of it. */
struct native_tables {
    struct binary *debug_file; /* the binary's own, `downloaded` or NULL */
    struct binary *downloaded;
    struct binary *shared_file;
    struct symbol_table *symbols; /* NULL until these tables are loaded */
    struct plt *plt;
    bool tried_dwarf;
    struct dwarf_frames *dwarf;
};

struct symbolizer {
    struct binary *binary;
    struct interner strings;
    struct map demangled; /* the place of a symbol's name -> its function's name */
    bool tried_go;
    struct go_table *go;
    struct native_tables native;
    bool distrusts_debug_files, skips_dwarf;
};

struct symbolizer *symbolizer_create(struct binary *binary)
{
    struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));
    symbolizer->binary = binary;
    return symbolizer;
}

static void native_tables_deinit(struct native_tables *native)
{
    dwarf_frames_destroy(native->dwarf);
    plt_destroy(native->plt);
    symbol_table_destroy(native->symbols);
    binary_destroy(native->shared_file);
    binary_destroy(native->downloaded);
    *native = (struct native_tables){0};
}

void symbolizer_destroy(struct symbolizer *symbolizer)
{
    if (!symbolizer)
        return;
    native_tables_deinit(&symbolizer->native);
    go_table_destroy(symbolizer->go);
    map_deinit(&symbolizer->demangled);
    interner_deinit(&symbolizer->strings);
    free(symbolizer);
}

void symbolizer_skip_dwarf(struct symbolizer *symbolizer)
{
    symbolizer->skips_dwarf = true;
}

static bool has_dwarf(const struct binary *binary)
{
    return binary && binary_find_section(binary, ".debug_info");
}

static void load_symbols(struct symbolizer *symbolizer)
{
    struct binary *binary = symbolizer->binary;
    struct native_tables *native = &symbolizer->native;
    if (!has_dwarf(binary) && !symbolizer->distrusts_debug_files) {
        native->debug_file = binary_debug_file(binary);
        if (!has_dwarf(native->debug_file))
            native->downloaded = debug_file_download(binary_build_id(binary));
        if (native->downloaded)
            native->debug_file = native->downloaded;
    }
    native->symbols = symbol_table_create(binary, native->debug_file);
    native->plt = plt_create(binary);
    binary_release_pages(binary);
}

static void load_dwarf(struct symbolizer *symbolizer)
{
    struct native_tables *native = &symbolizer->native;
    struct binary *source = native->debug_file ? native->debug_file : symbolizer->binary;
    native->tried_dwarf = true;
    if (!has_dwarf(source) || symbolizer->skips_dwarf)
        return;
    if (!symbolizer->distrusts_debug_files)
        native->shared_file = debug_file_find_shared(source);
    native->dwarf =
        dwarf_frames_create(source, native->shared_file, native->symbols, &symbolizer->strings);
}

static const char *function_name(struct symbolizer *symbolizer, struct span symbol)
{
    if (!symbol.length)
        return NULL;
    struct map_entry *entry = map_put(&symbolizer->demangled, (uintptr_t)symbol.data);
    if (!entry->pointer)
        entry->pointer = (void *)symbol_name_keep(&symbolizer->strings, symbol);
    return entry->pointer;
}

static const char *stub_name(struct symbolizer *symbolizer, uint64_t address)
{
    struct span target = plt_target(symbolizer->native.plt, symbolizer->native.symbols, address);
    if (!target.length)
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    symbol_name_add(&name, target);
    strbuf_add_text(&name, "@plt");
    return name_keep(&symbolizer->strings, strbuf_span(&name));
}

static void add_native_frames(struct symbolizer *symbolizer, uint64_t address,
                              uint64_t function_start, source_frame_vector *frames)
{
    struct native_tables *native = &symbolizer->native;
    if (!native->symbols)
        load_symbols(symbolizer);

    const char *function;
    if (plt_contains(native->plt, address)) {
        function = stub_name(symbolizer, address);
    } else {
        /* The symbol names the real function, so it is the same with DWARF and without. */
        struct span symbol = symbol_table_find(native->symbols, address, function_start);
        function = function_name(symbolizer, symbol);
        if (!native->tried_dwarf)
            load_dwarf(symbolizer);
        if (native->dwarf)
            dwarf_frames_add(native->dwarf, address, function, frames);
    }
    if (function && !frames->count)
        vector_push(frames, (struct source_frame){function});
}

const char *symbolizer_symbol(struct symbolizer *symbolizer, uint64_t address,
                              uint64_t function_start)
{
    struct native_tables *native = &symbolizer->native;
    if (!native->symbols && binary_is_intact(symbolizer->binary))
        load_symbols(symbolizer);
    if (!native->symbols || plt_contains(native->plt, address))
        return NULL;
    return function_name(symbolizer, symbol_table_find(native->symbols, address, function_start));
}

static void add_go_frames(struct symbolizer *symbolizer, uint64_t address,
                          source_frame_vector *frames)
{
    if (!symbolizer->tried_go)
        symbolizer->go = go_table_create(symbolizer->binary);
    symbolizer->tried_go = true;
    struct go_function function;
    if (symbolizer->go && go_table_find(symbolizer->go, address, &function))
        go_table_add_frames(symbolizer->go, &function, address, &symbolizer->strings, frames);
}

/* True if a debug file has changed. From then on, only the binary itself is read. */
static bool drop_changed_debug_files(struct symbolizer *symbolizer)
{
    struct native_tables *native = &symbolizer->native;
    if ((!native->debug_file || binary_is_intact(native->debug_file)) &&
        (!native->shared_file || binary_is_intact(native->shared_file)))
        return false;
    native_tables_deinit(native);
    map_deinit(&symbolizer->demangled);
    symbolizer->distrusts_debug_files = true;
    return true;
}

void symbolizer_lookup(struct symbolizer *symbolizer, uint64_t address, uint64_t function_start,
                       source_frame_vector *frames)
{
    frames->count = 0;
    /* Checked before, so as not to parse garbage, and after, in case it changed meanwhile. */
    if (!binary_is_code(symbolizer->binary, address) || !binary_is_intact(symbolizer->binary))
        return;
    drop_changed_debug_files(symbolizer);

    add_go_frames(symbolizer, address, frames);
    if (!frames->count)
        add_native_frames(symbolizer, address, function_start, frames);

    if (drop_changed_debug_files(symbolizer)) {
        frames->count = 0;
        add_native_frames(symbolizer, address, function_start, frames);
    }
    if (!binary_is_intact(symbolizer->binary))
        frames->count = 0;
}

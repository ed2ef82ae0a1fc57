/* Recognises CRuby, and works out where the walker starts in one build of it. */
#include "runtimes/ruby/ruby.h"

#include "base/alloc.h"
#include "base/cursor.h"
#include "binary/symbol_lookup.h"
#include "runtimes/ruby/accessors.h"

static const struct row {
    unsigned major, minor, patch;
    struct ruby_offsets offsets;
} rows[] = {
#define LAYOUT(major, minor, patch, ...) {major, minor, patch, {__VA_ARGS__}},
#include "runtimes/ruby/layouts.def"
#undef LAYOUT
};

const struct ruby_offsets *ruby_find_offsets(unsigned major, unsigned minor, unsigned patch)
{
    const struct ruby_offsets *found = NULL;
    for (const struct row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
        if (row->major == major && row->minor == minor && (!found || row->patch <= patch))
            found = &row->offsets;
    }
    return found;
}

/* Empty unless there is such a string. */
static struct span find_text(struct binary *binary, const char *name)
{
    Elf64_Sym symbol;
    if (!binary_find_mark(binary, name, STT_OBJECT, &symbol))
        return span_of("");
    struct cursor bytes = cursor_of(binary_bytes_from(binary, symbol.st_value));
    return cursor_string(&bytes);
}

static bool parse_version(struct span text, unsigned numbers[3])
{
    struct span part;
    for (int i = 0; i < 3; i++) {
        if (!span_split(&text, '.', &part) || !part.length || part.length > 3)
            return false;
        numbers[i] = 0;
        for (size_t j = 0; j < part.length; j++) {
            if (part.data[j] < '0' || part.data[j] > '9')
                return false;
            numbers[i] = numbers[i] * 10 + (unsigned)(part.data[j] - '0');
        }
    }
    return true;
}

/* Its code is empty if there is no such function. */
static struct accessor find_accessor(struct binary *binary, const char *name)
{
    Elf64_Sym symbol;
    if (!binary_find_symbol(binary, name, STT_FUNC, &symbol))
        return (struct accessor){0};
    return (struct accessor){binary_segment_at(binary, symbol.st_value), symbol.st_value,
                             symbol.st_size, binary_machine(binary) == EM_AARCH64};
}

/* glibc's table of thread-local blocks has two words for each, and musl's one. */
static uint16_t find_tls_stride(struct binary *binary)
{
    struct span names = binary_dynamic_table(binary, DT_STRTAB, DT_STRSZ);
    return names.length && memmem(names.data, names.length, "GLIBC_", strlen("GLIBC_")) ? 16 : 8;
}

/* A program may have more than CRuby in it, which the linker keeps together. */
static void find_own_code(struct binary *binary, struct ruby_build *build)
{
    build->own_end = UINT64_MAX;
    if (!binary_is_program(binary))
        return;
    bool is_stripped = !binary_find_section(binary, ".symtab");
    struct cursor symbols =
        cursor_of(binary_section(binary, is_stripped ? ".dynsym" : ".symtab").bytes);
    struct span names = binary_section(binary, is_stripped ? ".dynstr" : ".strtab").bytes;
    build->own_start = build->vm_exec;
    build->own_end = build->vm_exec + 1;
    while (cursor_left(&symbols)) {
        Elf64_Sym symbol;
        cursor_read(&symbols, &symbol, sizeof(symbol));
        struct cursor at = cursor_at(names, symbol.st_name);
        struct span name = cursor_string(&at);
        /* Rarely run code is put before the entry point, with that of the rest of the program. */
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !symbol.st_shndx ||
            !span_starts_with(name, "rb_") || symbol.st_value < binary_entry(binary))
            continue;
        build->own_start = MIN(build->own_start, symbol.st_value);
        build->own_end = MAX(build->own_end, symbol.st_value + symbol.st_size);
    }
}

static struct error *find_roots(struct binary *binary, struct ruby_build *build)
{
    struct ruby_layout *layout = &build->layout;
    if (!ruby_find_context(find_accessor(binary, "rb_current_receiver"), &layout->context))
        return error_create(ERROR_UNSUPPORTED,
                            "cannot tell where this build of %s keeps its threads",
                            build->base.version);
    layout->context.stride = find_tls_stride(binary);

    build->vm_exec = binary_symbol_address(binary, "rb_vm_exec", STT_FUNC);
    if (!build->vm_exec)
        build->vm_exec = ruby_find_last_callee(find_accessor(binary, "rb_iseq_eval"));
    if (!build->vm_exec)
        return error_create(ERROR_UNSUPPORTED, "cannot find the interpreter in this build of %s",
                            build->base.version);

    /* Without these, C methods have no names, collections no frame, and the GVL is any lock. */
    layout->symbol_names = ruby_find_symbol_names(find_accessor(binary, "rb_id2str"));
    ruby_find_gc_flag(find_accessor(binary, "rb_during_gc"), &layout->gc);
    layout->thread_unblock = ruby_find_unblock(find_accessor(binary, "rb_thread_wakeup_alive"));

    layout->plain_module = binary_symbol_address(binary, "rb_mWaitWritable", STT_OBJECT);
    find_own_code(binary, build);
    return NULL;
}

static struct error *recognise(struct module *module, struct runtime_build **found)
{
    struct binary *binary = module->binary;
    Elf64_Sym mark;
    /* A program that only uses the library may have copies of its variables, but not of code. */
    if (!binary_find_mark(binary, "rb_iseq_eval", STT_FUNC, &mark) ||
        !span_is(find_text(binary, "ruby_engine"), "ruby"))
        return NULL;
    unsigned version[3];
    if (!parse_version(find_text(binary, "ruby_version"), version))
        return error_create(ERROR_UNSUPPORTED, "this build of CRuby does not give its version");

    CLEANUP(freep) struct ruby_build *build = xcalloc(1, sizeof(*build));
    snprintf(build->base.version, sizeof(build->base.version), "CRuby %u.%u.%u", version[0],
             version[1], version[2]);
    const struct ruby_offsets *offsets = ruby_find_offsets(version[0], version[1], version[2]);
    if (!offsets) {
        const struct row *last = &rows[ARRAY_SIZE(rows) - 1];
        return error_create(
            ERROR_UNSUPPORTED, "%s is not among the versions that we read (%u.%u to %u.%u)",
            build->base.version, rows->major, rows->minor, last->major, last->minor);
    }
    TRY(runtime_check_cpu(module, build->base.version));
    build->layout.at = *offsets;
    if (module->arch == &arch_arm64) {
        /* A mutex is a word larger here. One lies before the first field, and two before the other.
         */
        build->layout.at.vm_lock_owner += sizeof(uint64_t);
        build->layout.at.ractor_context += 2 * sizeof(uint64_t);
    }
    build->may_have_zjit = version[0] >= 4;
    build->joins_waits = version[0] >= 4 || version[1] >= 3;
    TRY(find_roots(binary, build));
    build->base.layout = (struct span){(const char *)&build->layout, sizeof(build->layout)};
    *found = &MOVE(build)->base;
    return NULL;
}

static void destroy_build(struct runtime_build *build)
{
    map_deinit(&((struct ruby_build *)build)->yielders);
    free(build);
}

static bool is_machinery(const struct runtime_build *base, const struct site *site,
                         const char *symbol)
{
    const struct ruby_build *build = (const struct ruby_build *)base;
    return (site->address >= build->own_start && site->address < build->own_end) ||
           (symbol && span_starts_with(span_of(symbol), "rb_"));
}

static const char *const labels[] = {[RUBY_LABEL_GC] = MARKER_GC};

const struct runtime_type ruby_runtime = {
    .kind = FRAME_RUBY,
    .recognise = recognise,
    .destroy_build = destroy_build,
    .destroy_state = free,
    .walker = &ruby_walker,
    .labels = labels,
    .label_count = ARRAY_SIZE(labels),
    .describe = ruby_describe,
    .step = ruby_step,
    .place = ruby_place,
    .explain_wait = ruby_explain_wait,
    .is_machinery = is_machinery,
};

/* Recognises V8, and finds what is needed in its binary. */
#include "runtimes/v8/v8.h"

#include "base/cursor.h"
#include "binary/symbol_lookup.h"
#include "binary/symbol_table.h"
#include "runtimes/v8/arm64.h"
#include "unwind/arch/x86_64_decode.h"

enum {
    /* How far into the isolate the root register points. The rows below are x86-64's. */
    X86_64_ROOT_REGISTER_BIAS = 128,
    ROOT_REGISTER_BIAS = ARCH_ARM64 ? 256 : X86_64_ROOT_REGISTER_BIAS,
};

static const struct {
    uint32_t major, minor;
    unsigned node;
    struct v8_layout layout;
} releases[] = {
#define LAYOUT(major, minor, node, ...) {major, minor, node, {__VA_ARGS__}},
#include "runtimes/v8/layouts.def"
#undef LAYOUT
};

/* A symbol is v8dbg_NAME, or v8dbg_NAME__TYPE with a type that varies. */
static const struct constant {
    const char *name;
    size_t field;
} constants[] = {
#define CONSTANT(name, field)                   \
    {                                           \
        name, offsetof(struct v8_layout, field) \
    }
    CONSTANT("class_JSFunction__shared", closure_shared),
    CONSTANT("class_SharedFunctionInfo__name_or_scope_info", shared_name),
    CONSTANT("class_SharedFunctionInfo__script", shared_script),
    CONSTANT("class_SharedFunctionInfo__script_or_debug_info", shared_script),
    CONSTANT("class_SharedFunctionInfo__flags", shared_flags),
    CONSTANT("class_Map__instance_type", map_type),
    CONSTANT("class_Script__source", script_source),
    CONSTANT("class_Script__name", script_name),
    CONSTANT("scopeinfo_idx_first_vars", scope_variables),
    CONSTANT("class_BytecodeArray__data", bytecode_start),
    CONSTANT("class_InstructionStream__instruction_start", stream_header),
    CONSTANT("class_Code__instruction_stream", code_stream),
    CONSTANT("class_Code__instruction_start", code_start),
    CONSTANT("class_Code__flags", code_flags),
    CONSTANT("class_Code__instruction_size", code_size),
    CONSTANT("DeoptimizationDataLiteralArrayIndex", data_literals),
    CONSTANT("DeoptimizationDataSharedFunctionInfoIndex", data_shared),
    CONSTANT("DeoptimizationDataWrappedSharedFunctionInfoIndex", data_shared),
    CONSTANT("DeoptimizationDataSharedFunctionInfoWrapperIndex", data_shared),
    CONSTANT("DeoptimizationDataInliningPositionsIndex", data_inlinings),
    CONSTANT("CodeKindBaseline", kind_baseline),
    CONSTANT("frametype_WasmFrame", frame_wasm),
    CONSTANT("frametype_IrregexpFrame", frame_regexp),
    CONSTANT("type_JSFunction__JS_FUNCTION_TYPE", type_closure),
    CONSTANT("type_SharedFunctionInfo", type_shared),
    CONSTANT("type_Script", type_script),
    CONSTANT("type_ScopeInfo", type_scope),
    CONSTANT("type_BytecodeArray", type_bytecode),
    CONSTANT("type_Code", type_code),
    CONSTANT("type_InterpreterData", type_interpreter_data),
#undef CONSTANT
};

#define INTERNAL "_ZN2v88internal"
#define MARK_COMPACT "4Heap11MarkCompactEv"

bool v8_find_release(uint32_t major, uint32_t minor, struct v8_layout *layout, unsigned *node)
{
    for (size_t i = 0; i < ARRAY_SIZE(releases); i++) {
        if (releases[i].major == major && releases[i].minor == minor) {
            *layout = releases[i].layout;
            *node = releases[i].node;
            return true;
        }
    }
    return false;
}

static bool starts_with_any(struct span text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (span_starts_with(text, prefixes[i]))
            return true;
    return false;
}

static bool take_prefix(struct span *text, const char *prefix)
{
    if (!span_starts_with(*text, prefix))
        return false;
    *text = (struct span){text->data + strlen(prefix), text->length - strlen(prefix)};
    return true;
}

enum v8_builtin_role v8_role_of(struct span builtin)
{
    static const char *const plumbing[] = {
        "Adaptor",
        "Baseline",
        "CEntry",
        "Call",
        "Construct",
        "DirectCEntry",
        "Interpreter",
        "JSBuiltinsConstruct",
        "JSConstruct",
        "JSEntry",
        "JSRunMicrotasks",
        "JSToWasm",
        "GenericJSToWasm",
        "WasmToJs",
        "Maglev",
        "ResumeGenerator",
        "RunMicrotasksTrampoline",
    };
    if (span_starts_with(builtin, "InterpreterEnt"))
        return V8_BUILTIN_INTERPRETER;
    if (span_ends_with(builtin, "Handler"))
        return V8_BUILTIN_HANDLER;
    return starts_with_any(builtin, plumbing, ARRAY_SIZE(plumbing)) ? V8_BUILTIN_PLUMBING
                                                                    : V8_BUILTIN_WORK;
}

/* A variable that is zero takes no room in the file. */
static uint32_t read_variable(struct binary *binary, uint64_t address)
{
    struct cursor cursor = cursor_of(binary_bytes_from(binary, address));
    return cursor_u32(&cursor);
}

static uint32_t read_named(struct binary *binary, const char *name)
{
    Elf64_Sym symbol;
    return binary_find_symbol(binary, name, STT_OBJECT, &symbol)
               ? read_variable(binary, symbol.st_value)
               : 0;
}

static uint32_t *field_of(struct v8_layout *layout, const struct constant *constant)
{
    return (uint32_t *)(void *)((char *)layout + constant->field);
}

static void note_constant(struct v8_layout *layout, struct span name, uint32_t value)
{
    for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
        struct span rest = name;
        if (take_prefix(&rest, constants[i].name) && (!rest.length || span_starts_with(rest, "__")))
            *field_of(layout, &constants[i]) = value;
    }
}

static void note_symbol(struct v8_build *build, struct binary *binary, struct span name,
                        const Elf64_Sym *symbol)
{
    if (take_prefix(&name, INTERNAL)) {
        struct span bytes = binary_bytes_from(binary, symbol->st_value);
        v8_note_collector(build, name, symbol->st_value);
        if (span_is(name, "11interpreter9Bytecodes14kBytecodeSizesE"))
            build->bytecode_sizes = (struct span){bytes.data, MIN(bytes.length, symbol->st_size)};
    } else if (take_prefix(&name, "v8dbg_")) {
        note_constant(&build->layout, name, read_variable(binary, symbol->st_value));
    } else if (take_prefix(&name, "Builtins_") && name.length) {
        vector_push(&build->builtins,
                    (struct v8_builtin){symbol->st_value, name, v8_role_of(name)});
        build->base.guided_end = MAX(build->base.guided_end, symbol->st_value + symbol->st_size);
    }
}

static int compare_builtins(const void *a, const void *b)
{
    return COMPARE(((const struct v8_builtin *)a)->start, ((const struct v8_builtin *)b)->start);
}

static void read_symbols(struct v8_build *build, struct binary *binary)
{
    struct elf_symbols symbols = elf_symbols_in_section(binary, ".symtab");
    if (!symbols.entries.length)
        symbols = elf_symbols_dynamic(binary);
    for (uint64_t i = 1; i < symbols.entries.length / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol = elf_symbols_get(&symbols, i);
        if (symbol.st_shndx != SHN_UNDEF)
            note_symbol(build, binary, elf_symbols_name(&symbols, i), &symbol);
    }
    if (build->builtins.count) {
        qsort(build->builtins.items, build->builtins.count, sizeof(struct v8_builtin),
              compare_builtins);
        build->base.guided_start = build->builtins.items[0].start;
    } else {
        /* Builtins are then told from the rest by their lack of unwind rules. */
        build->base.guided_end = UINT64_MAX;
    }
}

uint32_t v8_find_counter(struct region code)
{
    uint32_t found = 0;
    size_t count = 0;
    struct instruction at = {.next = code.address};
    while (x86_64_decode(code, at.next, &at)) {
        const ZydisDecodedOperand *target = &at.operands[0];
        const ZydisDecodedOperand *source = &at.operands[1];
        bool adds_one = at.info.mnemonic == ZYDIS_MNEMONIC_INC ||
                        (at.info.mnemonic == ZYDIS_MNEMONIC_ADD &&
                         source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && source->imm.value.u == 1);
        if (adds_one && target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->size == 32) {
            bool is_field = x86_64_number_of(target->mem.base) >= 0 && !target->mem.index &&
                            target->mem.disp.value > 0;
            found = is_field ? (uint32_t)target->mem.disp.value : 0;
            count++;
        }
    }
    return count == 1 ? found : 0;
}

/* This function only finds the isolate's heap, and jumps to the heap's function of that name. */
static uint32_t find_heap(struct binary *binary)
{
    struct region code =
        binary_function_code(binary, "_ZN2v87Isolate24AddNearHeapLimitCallbackEPFmPvmmES1_");
    if (ARCH_ARM64)
        return v8_find_arm64_addend(code);
    struct instruction at = {.next = code.address};
    uint32_t offset = 0;
    while (x86_64_decode(code, at.next, &at) && at.info.mnemonic != ZYDIS_MNEMONIC_JMP) {
        if (at.info.mnemonic == ZYDIS_MNEMONIC_ADD &&
            at.operands[0].reg.value == ZYDIS_REGISTER_RDI &&
            at.operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            offset += (uint32_t)at.operands[1].imm.value.u;
    }
    return offset;
}

/* Its place differs from build to build. Without it, each frame of each sample is read afresh. */
static uint32_t find_collections(struct binary *binary)
{
    uint32_t heap = find_heap(binary);
    struct region code = binary_function_code(binary, INTERNAL MARK_COMPACT);
    uint32_t counter = (ARCH_ARM64 ? v8_find_arm64_counter : v8_find_counter)(code);
    return heap && counter ? heap + counter - ROOT_REGISTER_BIAS : 0;
}

static struct error *find_layout(struct v8_build *build, struct binary *binary)
{
    uint32_t major = read_named(binary, INTERNAL "7Version6major_E");
    uint32_t minor = read_named(binary, INTERNAL "7Version6minor_E");
    unsigned node;
    if (!major)
        return error_create(ERROR_UNSUPPORTED, "this is V8, but its version cannot be found");
    if (!v8_find_release(major, minor, &build->layout, &node))
        return error_create(ERROR_UNSUPPORTED,
                            "V8 %u.%u is not supported (those of Node.js %u to %u are)", major,
                            minor, releases[0].node, releases[ARRAY_SIZE(releases) - 1].node);
    char *version = build->base.version;
    snprintf(version, sizeof(build->base.version), "V8 %u.%u", major, minor);
    if (read_named(binary, "v8dbg_TaggedSize") != sizeof(uint64_t))
        return error_create(ERROR_UNSUPPORTED,
                            "this build of %s compresses pointers, which is not supported",
                            version);
    build->layout.exit_frame -= ROOT_REGISTER_BIAS - X86_64_ROOT_REGISTER_BIAS;
    build->layout.first_entry_frame -= ROOT_REGISTER_BIAS - X86_64_ROOT_REGISTER_BIAS;
    read_symbols(build, binary);
    build->layout.collections = find_collections(binary);
    for (size_t i = 0; i < ARRAY_SIZE(constants); i++) {
        if (!*field_of(&build->layout, &constants[i]))
            return error_create(ERROR_UNSUPPORTED, "this build of %s lacks the symbol v8dbg_%s",
                                version, constants[i].name);
    }
    return NULL;
}

static void destroy_build(struct runtime_build *base)
{
    struct v8_build *build = (struct v8_build *)base;
    vector_for_each(builtin, &build->builtins)
        function_release(builtin->function);
    vector_deinit(&build->builtins);
    map_deinit(&build->collectors);
    map_deinit(&build->builtin_sites);
    function_release(build->collection);
    function_release(build->regexp);
    function_release(build->wasm);
    free(build);
}

static struct error *recognise(struct module *module, struct runtime_build **result)
{
    Elf64_Sym symbol;
    if (!binary_find_mark(module->binary, "v8dbg_frametype_EntryFrame", STT_OBJECT, &symbol))
        return NULL;
    struct v8_build *build = xcalloc(1, sizeof(*build));
    struct error *error = find_layout(build, module->binary);
    if (!error)
        error = runtime_check_cpu(module, build->base.version);
    if (error) {
        destroy_build(&build->base);
        return error;
    }
    build->base.layout = (struct span){(const char *)&build->layout, sizeof(build->layout)};
    build->collection = function_create_label(FRAME_JAVASCRIPT, span_of(MARKER_GC));
    build->regexp = function_create_label(FRAME_JAVASCRIPT, span_of("[regular expression]"));
    build->wasm = function_create_label(FRAME_JAVASCRIPT, span_of("[WebAssembly]"));
    *result = &build->base;
    return NULL;
}

/* Most of the binary is worth seeing: Node's own C++, zlib, the parser. These only pass calls on.
 */
static bool is_machinery(const struct runtime_build *build UNUSED, const struct site *site UNUSED,
                         const char *symbol)
{
    static const char *const passers[] = {
        "v8::internal::Execution::",
        "v8::internal::(anonymous namespace)::Invoke",
        "v8::internal::(anonymous namespace)::HandleApiCallHelper",
        "v8::internal::Builtin_HandleApiCall",
        "v8::internal::FunctionCallbackArguments::Call",
        "v8::Function::Call",
    };
    return symbol && starts_with_any(span_of(symbol), passers, ARRAY_SIZE(passers));
}

const struct runtime_type v8_runtime = {
    .kind = FRAME_JAVASCRIPT,
    .recognise = recognise,
    .destroy_build = destroy_build,
    .destroy_state = v8_destroy_process,
    .maps_itself_again = true,
    .walker = &v8_walker,
    .step = v8_step,
    .place = v8_place,
    .is_machinery = is_machinery,
};

/* Recognises CoreCLR and the binaries that come with it, and labels their frames. */
#include "runtimes/dotnet/dotnet.h"

#include "binary/symbol_lookup.h"

enum {
    MAX_LAUNCHER_CONSTANTS = 64 << 10,
};

static void destroy_build(struct runtime_build *base)
{
    struct dotnet_build *build = (struct dotnet_build *)base;
    for (size_t i = 0; i < DOTNET_LABELS; i++)
        function_release(build->labels[i]);
    free(build);
}

static bool exports(struct binary *binary, const char *name)
{
    Elf64_Sym symbol;
    return binary_find_export(binary, name, &symbol);
}

/* `dotnet` and an app's own launcher export nothing, but look this function up. */
static bool is_launcher(struct binary *binary)
{
    static const char wanted[] = "hostfxr_main_startupinfo";
    if (!binary_is_program(binary))
        return false;
    size_t index = binary_find_section(binary, ".rodata");
    if (!index || binary_section_header(binary, index)->sh_size > MAX_LAUNCHER_CONSTANTS)
        return false;
    struct span constants = binary_section_at(binary, index).bytes;
    return constants.length && memmem(constants.data, constants.length, wanted, sizeof(wanted));
}

static struct span section_or_file(struct binary *binary, const char *name)
{
    struct span bytes = binary_section(binary, name).bytes;
    return bytes.length ? bytes : binary_bytes(binary);
}

static struct error *read_build(struct binary *binary, struct dotnet_build *build)
{
    static const char *const labels[DOTNET_LABELS] = {"[runtime]", "[jit compiler]", MARKER_GC,
                                                      "[stub]"};
    struct dotnet_version version;
    struct span constants = section_or_file(binary, ".rodata");
    if (!dotnet_find_version(section_or_file(binary, ".data"), &version) &&
        !dotnet_find_version(constants, &version))
        return error_create(ERROR_UNSUPPORTED, "this is .NET, but its version cannot be found");
    snprintf(build->base.version, sizeof(build->base.version), ".NET %u.%u.%u", version.major,
             version.minor, version.patch);
    TRY(dotnet_layout_read(version, dotnet_find_descriptor(constants), &build->layout));
    struct region code = binary_section(binary, ".text");
    build->code_start = code.address;
    build->code_end = code.address + code.bytes.length;
    for (size_t i = 0; i < DOTNET_LABELS; i++)
        build->labels[i] = function_create_label(FRAME_DOTNET, span_of(labels[i]));
    return NULL;
}

static struct error *recognise(struct module *module, struct runtime_build **result)
{
    struct binary *binary = module->binary;
    Elf64_Sym table;
    /* A single-file app has the runtime linked in, and exports little of it. */
    bool is_runtime =
        binary_find_export(binary, "g_dacTable", &table) &&
        (exports(binary, "coreclr_initialize") || exports(binary, "DotNetRuntimeInfo"));
    bool is_compiler = !is_runtime && exports(binary, "jitStartup") && exports(binary, "getJit");
    if (!is_runtime && !is_compiler && !exports(binary, "hostfxr_main_startupinfo") &&
        !exports(binary, "corehost_main") && !is_launcher(binary))
        return NULL;
    /* Its companions say nothing, so that the message comes once. */
    if (module->arch != &arch_x86_64)
        return is_runtime ? runtime_check_cpu(module, ".NET") : NULL;
    CLEANUP(freep) struct dotnet_build *build = xcalloc(1, sizeof(*build));
    build->base.is_companion = !is_runtime;
    build->is_compiler = is_compiler;
    if (is_runtime) {
        build->dac_table = table.st_value;
        TRY(read_build(binary, build));
    }
    *result = &MOVE(build)->base;
    return NULL;
}

static const struct dotnet_build *build_of(const struct native_frame *frame)
{
    const struct runtime_build *build = frame->site ? frame->site->module->runtime : NULL;
    return build && build->type == &dotnet_runtime ? (const struct dotnet_build *)build : NULL;
}

static bool is_collector(const struct snapshot *snapshot)
{
    struct span name = {snapshot->thread_name, strnlen(snapshot->thread_name, TASK_NAME_SIZE)};
    return span_is(name, ".NET Server GC") || span_is(name, ".NET BGC");
}

/*
 * The runtime's frames have no names, and are hidden. One label stands for those beneath the last
 * managed frame, so that their time is not taken for the method's own.
 */
static void place(struct runtime_process *process, const struct snapshot *snapshot,
                  struct trace *trace)
{
    uint32_t end =
        trace->managed.count ? trace->managed.items[0].host : (uint32_t)trace->native.count;
    uint32_t host = end;
    enum dotnet_label label = LABEL_RUNTIME;
    for (uint32_t i = 0; i < end; i++) {
        const struct dotnet_build *build = build_of(&trace->native.items[i]);
        if (build && trace->native.items[i].site->kind != SITE_ROOT)
            host = i;
        if (build && build->is_compiler)
            label = LABEL_COMPILER;
    }
    if (host == end)
        return;
    if (!trace->managed.count && is_collector(snapshot))
        label = LABEL_COLLECTOR;
    const struct dotnet_build *build = (const struct dotnet_build *)process->build;
    struct managed_frame frame = {build->labels[label], .host = host};
    trace_add(trace, frame);
    memmove(trace->managed.items + 1, trace->managed.items,
            (trace->managed.count - 1) * sizeof(frame));
    trace->managed.items[0] = frame;
}

/* With the runtime's debug file at hand, its frames are worth seeing; its entry points never. */
static bool is_machinery(const struct runtime_build *build UNUSED, const struct site *site UNUSED,
                         const char *symbol)
{
    return !symbol || span_starts_with(span_of(symbol), "hostfxr_") ||
           span_starts_with(span_of(symbol), "corehost_") ||
           span_starts_with(span_of(symbol), "coreclr_");
}

const struct runtime_type dotnet_runtime = {
    .kind = FRAME_DOTNET,
    .recognise = recognise,
    .destroy_build = destroy_build,
    .destroy_state = dotnet_destroy_state,
    .step = dotnet_step,
    .place = place,
    .is_machinery = is_machinery,
};

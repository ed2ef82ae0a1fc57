/* Recognises CoreCLR and the binaries that come with it. */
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
    vector_deinit(&build->collectors);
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
    .place = dotnet_place,
    .explain_wait = dotnet_explain_wait,
    .is_machinery = is_machinery,
};

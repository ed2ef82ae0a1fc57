/* What a process's files will give: its runtime's frames, names, and whole stacks. */
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/procfs.h"
#include "cli/doctor/checks.h"
#include "cli/doctor/packages.h"
#include "recorder/modules.h"
#include "runtimes/runtime.h"

enum {
    MOST_LISTED = 8,
    /* How many places in a file's code are looked up in its unwind tables. */
    UNWIND_PROBES = 256,
    /* The linker's own start-up code has no unwind rules, and is about half of this. */
    FORGIVEN_BYTES = 512,
};

typedef VECTOR(struct module *) module_vector;

/* The files that one process maps, opened as a recording would open them. */
struct inspection {
    const struct machine *machine;
    uint32_t pid;
    int root;
    struct module_cache cache;
    module_vector modules;
    struct strbuf messages;
};

static void inspection_deinit(struct inspection *inspection)
{
    module_cache_deinit(&inspection->cache);
    vector_deinit(&inspection->modules);
    strbuf_deinit(&inspection->messages);
    closep(&inspection->root);
}

static void inspection_init(struct inspection *inspection, const struct machine *machine,
                            uint32_t pid)
{
    *inspection = (struct inspection){machine, pid, procfs_open_root(machine->proc, pid),
                                      .cache = {machine->proc}};
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    error_destroy(procfs_maps(machine->proc, pid, &maps));
    struct held_messages held = held_messages_begin();
    vector_for_each(code, &maps.code) {
        struct module *module =
            *code->path == '/' ? module_cache_map(&inspection->cache, pid, 0, code).module : NULL;
        if (module && !map_put(&seen, (uintptr_t)module)->value++)
            vector_push(&inspection->modules, module);
    }
    held_messages_end(&held, &inspection->messages);
}

static void explain_names(const module_vector *modules, struct finding *finding)
{
    for (size_t i = 0; i < MIN(modules->count, MOST_LISTED); i++)
        finding_explain(finding, "%s%c", path_basename(modules->items[i]->path),
                        i + 1 < modules->count ? ',' : '.');
    if (modules->count > MOST_LISTED)
        finding_explain(finding, "and %zu more.", modules->count - MOST_LISTED);
}

static bool shares_our_root(const struct inspection *inspection)
{
    struct stat ours, theirs;
    return stat("/", &ours) == 0 && fstat(inspection->root, &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino;
}

static void add_word_once(struct strbuf *list, const char *word)
{
    for (struct span known, rest = strbuf_span(list); span_split(&rest, ' ', &known);) {
        if (span_is(known, word))
            return;
    }
    strbuf_printf(list, " %s", word);
}

static bool is_libc(const struct module *module)
{
    return module->binary && span_starts_with(span_of(path_basename(module->path)), "libc.so");
}

static void offer_debug_file(const struct module *module, struct finding *finding)
{
    struct span id = binary_build_id(module->binary);
    if (id.length < 2) {
        finding_add_advice(finding, "Build your own with -g, and do not strip them");
        return;
    }
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    for (size_t i = 0; i < id.length; i++)
        strbuf_printf(&name, "%s%02x", i == 1 ? "/" : "", (uint8_t)id.data[i]);
    finding_add_fix(
        finding, "Of one of your own, install a copy from before it was stripped; for the first",
        "sudo install -D -m 644 UNSTRIPPED /usr/lib/debug/.build-id/%s.debug", name.data);
}

static void offer_symbols(const struct inspection *inspection, const module_vector *modules,
                          struct finding *finding)
{
    CLEANUP(vector_deinit) text_vector paths = {0};
    vector_for_each(module, modules)
        vector_push(&paths, (*module)->path);
    CLEANUP(freep) char **packages = xcalloc(paths.count, sizeof(*packages));
    bool has_dpkg = find_debug_packages(inspection->root, &paths, packages);

    CLEANUP(strbuf_deinit) struct strbuf usual = {0};
    CLEANUP(strbuf_deinit) struct strbuf archived = {0};
    const struct module *unpackaged = NULL;
    for (size_t i = 0; i < paths.count; i++) {
        if (packages[i])
            add_word_once(span_ends_with(span_of(packages[i]), "-dbg") ? &usual : &archived,
                          packages[i]);
        else if (!unpackaged)
            unpackaged = modules->items[i];
        free(packages[i]);
    }
    bool is_here = shares_our_root(inspection);
    if (usual.length)
        finding_add_fix(finding, is_here ? "Install their symbols" : "In its container, install",
                        "%sapt-get install%s", is_here ? "sudo " : "", usual.data);
    if (archived.length)
        finding_add_fix(finding,
                        is_here ? "With the distribution's debug archive among apt's sources"
                                : "In its container, with the debug archive among apt's sources",
                        "%sapt-get install%s", is_here ? "sudo " : "", archived.data);
    const char *server = distribution_debuginfod(inspection->root);
    const char *asked = getenv("DEBUGINFOD_URLS");
    if (asked && *asked)
        finding_explain(finding, "A recording will ask the servers in DEBUGINFOD_URLS.");
    else if (server && (usual.length || archived.length || !has_dpkg))
        finding_add_fix(finding, "To download the distribution's as they are needed",
                        "export DEBUGINFOD_URLS=%s", server);
    if (!has_dpkg)
        finding_add_advice(finding, "Install the distribution's debug packages for its own files");
    if (unpackaged && (has_dpkg || !is_libc(unpackaged)))
        offer_debug_file(unpackaged, finding);
}

static bool has_section(struct binary *binary, const char *name)
{
    struct binary *debug = binary_debug_file(binary);
    return binary_find_section(binary, name) || (debug && binary_find_section(debug, name));
}

static bool is_stripped(const struct module *module)
{
    return module->binary && !module->go && !has_section(module->binary, ".symtab") &&
           !has_section(module->binary, ".debug_info") &&
           !binary_find_section(module->binary, ".gnu_debugdata");
}

static bool is_unreadable(const struct module *module)
{
    return !module->binary;
}

/* A program built without tables still has those of the start-up code, so we measure. */
static bool lacks_unwind_tables(const struct module *module)
{
    if (!module->cfi || module->go)
        return false;
    size_t index = binary_find_section(module->binary, ".text");
    if (!index)
        return !binary_segment(module->binary, PT_GNU_EH_FRAME).bytes.length;
    const Elf64_Shdr *text = binary_section_header(module->binary, index);
    uint64_t step = MAX(text->sh_size / UNWIND_PROBES, 1), uncovered = 0;
    for (uint64_t i = 0; i < text->sh_size / step; i++) {
        struct cfi_range range;
        struct cfi_row row;
        uncovered += cfi_find(module->cfi, text->sh_addr + i * step, &range, &row) ? 0 : step;
    }
    /* A library of assembly may lack a quarter; a static program has only those of its libc. */
    return uncovered > FORGIVEN_BYTES && uncovered > text->sh_size / 3;
}

static module_vector select_modules(const struct inspection *inspection,
                                    bool (*matches)(const struct module *))
{
    module_vector selected = {0};
    vector_for_each(module, &inspection->modules) {
        if (matches(*module))
            vector_push(&selected, *module);
    }
    return selected;
}

static void check_files(const struct inspection *inspection, struct findings *findings)
{
    CLEANUP(vector_deinit) module_vector unreadable = select_modules(inspection, is_unreadable);
    if (!unreadable.count)
        return;
    struct finding *finding = findings_add(findings, "files", VERDICT_WARNING,
                                           "Stacks will end in these, which cannot be read:");
    explain_names(&unreadable, finding);
    /* With both, /proc/PID/map_files opens even a file that has been deleted. */
    const struct machine *machine = inspection->machine;
    uint64_t wanted =
        machine_holds(machine, CAP_DAC_OVERRIDE) ? 0 : CAPABILITY(CAP_DAC_READ_SEARCH);
    if (!machine_holds(machine, CAP_SYS_ADMIN))
        wanted |= CAPABILITY(CAP_CHECKPOINT_RESTORE);
    machine_explain_capabilities(machine, wanted, finding);
    if (!finding->fixes.count)
        finding_explain(finding, "Only 64-bit ELF files for this CPU are read.");
}

static void check_symbols(const struct inspection *inspection, struct findings *findings)
{
    CLEANUP(vector_deinit) module_vector stripped = select_modules(inspection, is_stripped);
    if (!stripped.count) {
        findings_add(findings, "symbols", VERDICT_OK, "Every file that was read has them.");
        return;
    }
    struct finding *finding =
        findings_add(findings, "symbols", VERDICT_WARNING,
                     "These are stripped, so only the functions that they export have names:");
    explain_names(&stripped, finding);
    offer_symbols(inspection, &stripped, finding);
}

static void check_unwind_tables(const struct inspection *inspection, struct findings *findings)
{
    CLEANUP(vector_deinit) module_vector bare = select_modules(inspection, lacks_unwind_tables);
    if (!bare.count) {
        findings_add(findings, "unwind tables", VERDICT_OK, "Every file that was read has them.");
        return;
    }
    struct finding *finding =
        findings_add(findings, "unwind tables", VERDICT_WARNING,
                     "Rules must be inferred from the instructions, and stacks may be truncated, "
                     "in much of:");
    explain_names(&bare, finding);
    finding_add_fix(finding, "Install their debug symbols, or build them again with",
                    "export CFLAGS=\"$CFLAGS -fasynchronous-unwind-tables\"");
}

static const struct module *find_runtime(const struct inspection *inspection)
{
    vector_for_each(module, &inspection->modules) {
        if ((*module)->runtime && !(*module)->runtime->is_companion)
            return *module;
    }
    return NULL;
}

static void check_runtime(const struct inspection *inspection, const struct trial *trial,
                          struct findings *findings)
{
    /* Some runtimes, such as HotSpot, tell their version only once they are sampled. */
    struct span messages =
        strbuf_span(trial->result.stacks ? &trial->messages : &inspection->messages);
    bool is_refused = false;
    for (struct span line; span_split(&messages, '\n', &line);) {
        bool is_refusal = span_ends_with(line, RUNTIME_REFUSAL);
        is_refused |= is_refusal;
        findings_add(findings, is_refusal ? "runtime" : "message", VERDICT_WARNING, "%.*s.",
                     (int)line.length, line.data);
    }
    const struct module *module = find_runtime(inspection);
    if (is_refused)
        return;
    if (!module) {
        findings_add(findings, "runtime", VERDICT_OK, "None was found, so its frames are native.");
        return;
    }
    findings_add(findings, "runtime", VERDICT_OK, "%s, in %s. %s.", module->runtime->version,
                 path_basename(module->path),
                 trial->result.runtime_frames
                     ? "Its frames were read"
                     : "None of its frames was on the stacks that were read");
}

void check_binaries(const struct machine *machine, uint32_t pid, const struct trial *trial,
                    struct findings *findings)
{
    CLEANUP(inspection_deinit) struct inspection inspection;
    inspection_init(&inspection, machine, pid);
    if (!inspection.modules.count)
        return;
    check_runtime(&inspection, trial, findings);
    check_files(&inspection, findings);
    check_symbols(&inspection, findings);
    check_unwind_tables(&inspection, findings);
}

void check_libc(const struct machine *machine, struct findings *findings)
{
    CLEANUP(inspection_deinit) struct inspection inspection;
    inspection_init(&inspection, machine, (uint32_t)getpid());
    CLEANUP(vector_deinit) module_vector libc = select_modules(&inspection, is_libc);
    if (!libc.count)
        return;
    if (has_section(libc.items[0]->binary, ".debug_info")) {
        findings_add(findings, "libc symbols", VERDICT_OK, "They are installed.");
        return;
    }
    offer_symbols(&inspection, &libc,
                  findings_add(findings, "libc symbols", VERDICT_WARNING,
                               "They are missing, so its inner functions have no names or lines."));
}

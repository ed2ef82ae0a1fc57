/*
 * Marks collections, and tells a sleep from other waits. A collection's work is done by threads of
 * the collector's own, and by operations on the VM's thread, for which a Java thread may wait.
 */
#include "binary/symbol_table.h"
#include "runtimes/hotspot/jvm.h"
#include "runtimes/survey.h"

enum role {
    ROLE_NONE,
    ROLE_COLLECTS,
    ROLE_BYSTANDER, /* begins or ends a Java thread, or waits its turn to ask for an operation */
    ROLE_HEAP,      /* a method of a heap */
    ROLE_EXECUTES,  /* has the VM's thread run an operation, and waits for it */
};

static const char *const collector_threads[] = {
    "GC Thread#", "G1 ",       "ZWorker",    "ZDriver", "ZDirector", "ZStat",
    "ZUncommit",  "ZUnmapper", "XWorker",    "XDriver", "XDirector", "XStat",
    "XUncommit",  "XUnmapper", "Shenandoah", NULL};

static const char *const bystanders[] = {"_ZN10JavaThread3runE",
                                         "_ZN10JavaThread17thread_main_innerE",
                                         "_ZN10JavaThread8post_runE",
                                         "_ZN10JavaThread4exitE",
                                         "_ZN20VM_GC_Sync_Operation13doit_prologueE",
                                         "_ZN15VM_GC_Operation13doit_prologueE",
                                         NULL};

/* How the names of classes begin. */
static const char *const operations[] = {"VM_G1",       "VM_GenCollect", "VM_Serial",
                                         "VM_Parallel", "VM_CollectFor", "VM_Shenandoah",
                                         "VM_Z",        "VM_X",          NULL};
static const char *const heaps[] = {"G1CollectedHeap", "GenCollectedHeap", "SerialHeap",
                                    "ParallelScavengeHeap", NULL};

static enum role role_of(struct span symbol)
{
    if (span_is(symbol, "JVM_GC"))
        return ROLE_COLLECTS;
    if (span_starts_with(symbol, "_ZN8VMThread7executeE"))
        return ROLE_EXECUTES;
    if (runtime_is_among(symbol, bystanders))
        return ROLE_BYSTANDER;
    if (!span_starts_with(symbol, "_ZN"))
        return ROLE_NONE;
    size_t at = strlen("_ZN");
    while (at < symbol.length && symbol.data[at] >= '0' && symbol.data[at] <= '9')
        at++;
    struct span class = {symbol.data + at, symbol.length - at};
    if (runtime_is_among(class, operations))
        return memmem(class.data, class.length, "4doitEv", strlen("4doitEv")) ? ROLE_COLLECTS
                                                                              : ROLE_NONE;
    return runtime_is_among(class, heaps) ? ROLE_HEAP : ROLE_NONE;
}

static void read_roles(struct jvm_build *build, struct binary *binary)
{
    build->collection = function_create_label(FRAME_JAVA, span_of(MARKER_GC));
    struct elf_symbols symbols = elf_symbols_in_section(binary, ".symtab");
    build->is_stripped = !symbols.entries.length;
    if (build->is_stripped)
        symbols = elf_symbols_dynamic(binary);
    for (uint64_t i = 1; i < symbols.entries.length / sizeof(Elf64_Sym); i++) {
        Elf64_Sym symbol = elf_symbols_get(&symbols, i);
        enum role role = ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF
                             ? role_of(elf_symbols_name(&symbols, i))
                             : ROLE_NONE;
        if (role)
            map_put(&build->roles, symbol.st_value)->value = role;
    }
}

/* Without symbols, a pause is known by the name that it would have in the log. */
static enum role find_role(struct jvm_build *build, const struct site *site, bool is_vm_thread)
{
    const struct map_entry *known = map_find(&build->roles, site->function_start);
    if (known)
        return (enum role)known->value;
    if (!build->is_stripped || !is_vm_thread)
        return ROLE_NONE;
    CLEANUP(survey_deinit) struct survey survey = {0};
    survey_take(site->module, site->address, &survey);
    enum role role = survey_mentions(site->module, &survey, "Pause ") ? ROLE_COLLECTS : ROLE_NONE;
    map_put(&build->roles, site->function_start)->value = role;
    return role;
}

void jvm_mark_collection(struct runtime_process *process, const struct snapshot *snapshot,
                         struct trace *trace)
{
    struct jvm_build *build = (struct jvm_build *)process->build;
    if (UNLIKELY(!build->collection))
        read_roles(build, process->module->binary);
    /* A Java thread may have any name. */
    struct span name = trace->managed.count ? span_of("") : runtime_thread_name(snapshot);
    bool is_collector = runtime_is_among(name, collector_threads) && !runtime_is_blocked(snapshot);
    bool is_vm_thread = span_is(name, "VM Thread");
    size_t end = trace->managed.count ? trace->managed.items[0].host : trace->native.count;
    uint32_t host = 0;
    enum role callee = ROLE_NONE;
    for (uint32_t i = 0; i < end; i++) {
        const struct site *site = trace->native.items[i].site;
        if (!site || site->module != process->module)
            continue;
        enum role role = find_role(build, site, is_vm_thread);
        if (role == ROLE_BYSTANDER)
            return;
        if (role == ROLE_COLLECTS || is_collector)
            host = i + 1;
        else if (role == ROLE_HEAP && callee == ROLE_EXECUTES)
            host = i;
        callee = role;
    }
    if (host)
        trace_insert(trace, build->collection, host);
}

enum wait_reason jvm_explain_wait(struct runtime_process *process UNUSED,
                                  const struct snapshot *snapshot, const struct trace *trace)
{
    /* The native method is `sleep`, `sleep0` or `sleepNanos0`, by release. */
    static const struct waiting_function methods[] = {{"java.lang.Thread.sleep", WAIT_SLEEP}, {0}};
    return runtime_explain_by_leaf(snapshot, trace, 0, methods);
}

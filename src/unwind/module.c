#include "unwind/module.h"

enum {
    /* The most code that we take an entry point without rules to have. */
    ENTRY_SIZE = 64,
};

struct module *module_create(const struct arch *arch, const char *path, struct binary *binary)
{
    struct module *module = xmalloc(sizeof(*module));
    *module = (struct module){.path = xstrdup(path), .binary = binary, .arch = arch};
    if (binary && binary_machine(binary) == arch->machine) {
        module->cfi = cfi_create(binary);
        module->go = go_table_create(binary);
    }
    if (module->go)
        module->goroutine_slot =
            arch->find_goroutine_slot(binary_segment_at(binary, binary_entry(binary)));
    return module;
}

void module_destroy(struct module *module)
{
    map_deinit(&module->sites);
    map_deinit(&module->inferred);
    arena_deinit(&module->site_memory);
    interner_deinit(&module->rows);
    cfi_destroy(module->cfi);
    if (module->go)
        go_table_destroy(module->go);
    if (module->binary)
        binary_destroy(module->binary);
    free(module->path);
    free(module);
}

struct arena module_retire_sites(struct module *module)
{
    struct arena memory = module->site_memory;
    module->site_memory = (struct arena){0};
    map_deinit(&module->sites);
    map_deinit(&module->inferred);
    return memory;
}

struct call module_find_call(const struct module *module, uint64_t return_address)
{
    if (!module->cfi)
        return (struct call){CALL_NONE};
    struct region code = binary_segment_at(module->binary, return_address - 1);
    return module->arch->find_call(code, return_address);
}

static const struct cfi_row *keep_row(struct module *module, const struct cfi_row *row)
{
    uint32_t id = interner_add(&module->rows, cfi_row_bytes(row));
    return (const void *)interner_get(&module->rows, id).data;
}

const struct cfi_row *module_infer_rules(struct module *module, uint64_t pc, bool in_call)
{
    uint64_t key = pc << 1 | in_call;
    const struct map_entry *known = map_find(&module->inferred, key);
    if (known)
        return known->pointer;
    struct cfi_range before;
    struct cfi_row row;
    cfi_find(module->cfi, pc - 1, &before, &row);
    struct region code = binary_segment_at(module->binary, pc - in_call);
    bool found =
        module->arch->infer_rules(code, (struct bare_frame){pc, in_call, before.end}, &row) &&
        binary_is_intact(module->binary);
    return map_put(&module->inferred, key)->pointer = found ? (void *)keep_row(module, &row) : NULL;
}

static bool describe_signal_return(struct site *site)
{
    struct region code = binary_segment_at(site->module->binary, site->address);
    uint64_t start;
    if (!site->module->arch->find_signal_return(code, site->address, &start))
        return false;
    site->kind = SITE_SIGNAL_RETURN;
    site->address = site->function_start = start;
    return true;
}

static void assign_go_role(struct span name, struct site *site)
{
    static const char *const roots[] = {"goexit", "mstart", "rt0_go", "mcall"};
    static const struct {
        const char *name;
        enum go_role role;
    } roles[] = {
        {"asyncPreempt", GO_INJECTED},
        {"sigpanic", GO_INJECTED},
        {"sigpanic0", GO_INJECTED},
        {"systemstack", GO_SWITCH},
        {"asmcgocall", GO_SWITCH},
        {"systemstack_switch", GO_SWITCH_MARK},
        {"morestack", GO_GROW},
        {"schedule", GO_SCHEDULER},
        {"nanotime1", GO_BORROWS_STACK},
        {"walltime", GO_BORROWS_STACK},
        {"vgetrandom1", GO_BORROWS_STACK},
        {"time.now", GO_BORROWS_STACK},
        {"gogo", GO_REPLACES_STACK},
        {"clone", GO_REPLACES_STACK},
        {"cgocallback", GO_CALLED_FROM_C},
    };
    static const char prefix[] = "runtime.";
    if (span_starts_with(name, prefix))
        name = (struct span){name.data + strlen(prefix), name.length - strlen(prefix)};
    else if (!span_is(name, "gogo") && !span_is(name, "time.now"))
        return;
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
        if (span_is(name, roots[i]))
            site->kind = SITE_ROOT;
    }
    for (size_t i = 0; i < ARRAY_SIZE(roles); i++) {
        if (span_is(name, roles[i].name))
            site->role = roles[i].role;
    }
}

static bool describe_go(struct site *site)
{
    const struct go_table *table = site->module->go;
    struct go_function function;
    if (!table || !go_table_find(table, site->address, &function))
        return false;
    bool at_edge = site->address + 1 == function.end || site->address - function.start < 16;
    if (at_edge && describe_signal_return(site))
        return true;
    if (!go_table_frame_size(table, &function, site->address, &site->frame_size))
        return false;
    site->kind = SITE_GO;
    site->function_start = function.start;
    assign_go_role(function.name, site);
    return true;
}

static bool is_before_uncalled_function(const struct site *site)
{
    uint64_t next = site->address + 1;
    struct cfi_range range;
    struct cfi_row row;
    return cfi_find(site->module->cfi, next, &range, &row) && range.start == next &&
           module_find_call(site->module, next).kind == CALL_NONE;
}

static void describe_bare_code(struct site *site, struct cfi_range before)
{
    site->kind = SITE_NO_RULES;
    uint64_t entry = binary_entry(site->module->binary);
    if (site->address < before.end)
        site->function_start = before.start;
    else if (entry >= before.end && site->address - entry < ENTRY_SIZE)
        site->function_start = entry;
}

static bool find_rules(const struct site *site, struct cfi_range *range, struct cfi_row *row)
{
    const struct module *module = site->module;
    if (!cfi_find(module->cfi, site->address, range, row))
        return false;
    if (!module->arch->mend_rules || row->signal_frame || row->return_address.kind == CFI_UNDEFINED)
        return true;
    struct region function = {binary_bytes_from(module->binary, range->start), range->start};
    function.bytes.length = MIN(function.bytes.length, range->end - range->start);
    return module->arch->mend_rules(function, site->address, row);
}

static void describe(struct site *site)
{
    struct module *module = site->module;
    if (describe_go(site))
        return;
    struct cfi_range range;
    struct cfi_row row;
    bool has_rules = find_rules(site, &range, &row);
    if ((!has_rules || row.signal_frame) && describe_signal_return(site))
        return;
    if (!has_rules || site->address + 1 == range.end)
        site->planted = is_before_uncalled_function(site);
    if (!has_rules) {
        describe_bare_code(site, range);
        return;
    }
    site->kind = row.return_address.kind == CFI_UNDEFINED ? SITE_ROOT : SITE_RULES;
    site->function_start = range.start;
    site->row = keep_row(module, &row);
}

const struct site *module_add_site(struct module *module, uint64_t address)
{
    struct site found = {module, address, .kind = SITE_OPAQUE};
    if (module->cfi)
        describe(&found);
    if (module->cfi && !binary_is_intact(module->binary))
        found = (struct site){module, address, .kind = SITE_OPAQUE};
    struct site *site = arena_alloc(&module->site_memory, sizeof(*site));
    *site = found;
    map_put(&module->sites, address)->pointer = site;
    return site;
}

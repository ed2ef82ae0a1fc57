/*
 * Unwinds the two kinds of generated code in a PHP process: opcache's, and PCRE's. Neither has
 * unwind rules or keeps a frame pointer.
 */
#include "binary/symbol_lookup.h"
#include "runtimes/php/php.h"

bool php_calls_vm(const struct runtime_process *process, const struct site *site)
{
    if (!site || site->module != process->module || !site->function_start)
        return false;
    for (size_t i = 0; i < PHP_VM_CALLERS; i++)
        if (site->function_start == php_build_of(process)->vm_callers[i])
            return true;
    return false;
}

/*
 * The hybrid VM jumps into opcache's code, which goes on in the frame of execute_ex. So the same
 * rules lead out of it, unless one of the JIT's stubs has put something on the stack.
 */
static bool step_out_of_opcache(const struct runtime_process *process, struct walk *walk)
{
    enum {
        MOST_PUSHED = 0x120,   /* by the stub that leaves a trace, which saves every register */
        LARGEST_FRAME = 0x120, /* of execute_ex */
    };
    const struct php_build *build = php_build_of(process);
    const struct cfi_row *rules = &build->vm_rules;
    if (build->vm != PHP_VM_HYBRID || rules->cfa.kind != CFI_IS_REGISTER)
        return false;
    uint64_t most = rules->cfa.source == walk->arch->sp ? MOST_PUSHED : 0;
    for (uint64_t pushed = 0; pushed <= most; pushed += sizeof(uint64_t)) {
        struct walk caller = *walk;
        caller.sp += pushed;
        if (step_by_rules(&caller, rules) != STEP_ON ||
            (!most && caller.sp - walk->sp > LARGEST_FRAME + MOST_PUSHED))
            continue;
        struct return_point point = walk_examine(&caller, caller.pc);
        if (point.call.kind == CALL_INDIRECT && php_calls_vm(process, point.site)) {
            *walk = caller;
            return true;
        }
    }
    return false;
}

/* In most builds these two have the only call of a compiled pattern inlined into them. */
static bool runs_patterns(const struct site *site)
{
    static const char *const names[] = {"pcre2_jit_match_8", "php_pcre2_jit_match"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        Elf64_Sym symbol;
        if (binary_find_export(site->module->binary, names[i], &symbol) &&
            symbol.st_value == site->function_start)
            return true;
    }
    return false;
}

/* Whether unwind rules lead from here to the VM, as they would not from a stale return address. */
static bool leads_to_vm(const struct runtime_process *process, struct walk walk)
{
    enum {
        MOST_FRAMES = 12,
    };
    const struct php_build *build = php_build_of(process);
    for (int i = 0; i < MOST_FRAMES; i++) {
        struct return_point point = walk_examine(&walk, walk.pc);
        if (!point.site)
            return point.mapping && step_out_of_opcache(process, &walk);
        if (point.call.kind == CALL_NONE || point.site->kind != SITE_RULES)
            return false;
        if (point.site->module == process->module &&
            (point.site->function_start == build->execute_ex ||
             point.site->function_start == build->call_function))
            return true;
        if (step_by_rules(&walk, point.site->row) != STEP_ON)
            return false;
    }
    return false;
}

/* A pattern's frame is as large as its captures need, so we look for the return address. */
static bool step_out_of_pattern(const struct runtime_process *process, struct walk *walk)
{
    enum {
        LARGEST_FRAME = 4096,
        SAVED_REGISTERS = 6,
    };
    if (walk->arch != &arch_x86_64)
        return false;
    uint64_t word;
    for (uint64_t slot = walk->sp; slot - walk->sp < LARGEST_FRAME && walk_read(walk, slot, &word);
         slot += sizeof(word)) {
        if (word <= UINT16_MAX)
            continue;
        struct return_point point = walk_examine(walk, word);
        if (!point.site || point.call.kind != CALL_INDIRECT || !runs_patterns(point.site))
            continue;
        /* The frame pointer is among the saved registers, whose order varies with the release. */
        for (uint64_t saved = 1; saved <= SAVED_REGISTERS; saved++) {
            struct walk caller = *walk;
            caller.known = 0;
            walk_defer(&caller, walk->arch->fp, slot - saved * sizeof(word));
            if (walk_return(&caller, slot + sizeof(word)) == STEP_ON &&
                leads_to_vm(process, caller)) {
                *walk = caller;
                return true;
            }
        }
    }
    return false;
}

enum step php_step(struct runtime_process *process, struct walk *walk, struct trace *trace UNUSED)
{
    return step_out_of_opcache(process, walk) || step_out_of_pattern(process, walk) ? STEP_ON
                                                                                    : STEP_DECLINED;
}

/* Steps that the compiler's unwind rules, or the kernel's signal frames, spell out. */
#include "binary/dwarf_expression.h"
#include "unwind/walk.h"

static bool read_register(void *walk, uint64_t number, uint64_t *value)
{
    return walk_register(walk, number, value);
}

static bool read_memory(void *walk, uint64_t address, size_t size, uint64_t *value)
{
    return walk_search_memory(walk, address, size, value);
}

static bool run_expression(struct walk *walk, const struct cfi_rule *rule, const uint64_t *cfa,
                           uint64_t *result)
{
    struct expression_context context = {walk, read_register, read_memory};
    return dwarf_expression_run((struct span){rule->expression, (size_t)rule->offset}, &context,
                                cfa, result);
}

/* The value that a rule yields. `cfa` is NULL while the CFA itself is worked out. */
static bool evaluate(struct walk *walk, const struct cfi_rule *rule, const uint64_t *cfa,
                     uint64_t *value)
{
    switch (rule->kind) {
    case CFI_AT_OFFSET:
        return cfa && walk_read(walk, *cfa + (uint64_t)rule->offset, value);
    case CFI_IS_OFFSET:
        *value = (cfa ? *cfa : 0) + (uint64_t)rule->offset;
        return cfa;
    case CFI_IS_REGISTER:
        if (!walk_register(walk, rule->source, value))
            return false;
        *value += (uint64_t)rule->offset;
        return true;
    case CFI_AT_EXPRESSION:
        return run_expression(walk, rule, cfa, value) && walk_read(walk, *value, value);
    case CFI_IS_EXPRESSION:
        return run_expression(walk, rule, cfa, value);
    case CFI_SAME:
        return rule->target != walk->arch->pc && walk_register(walk, rule->target, value);
    default:
        return false;
    }
}

/* Returns the caller's stack pointer, which is the CFA unless a rule says otherwise. */
static uint64_t restore_registers(struct walk *walk, const struct cfi_row *row, uint64_t cfa)
{
    /* Rules speak of this frame's registers, so work out all of them before changing any. */
    uint64_t values[CFI_REGISTERS];
    /* Assembly may keep its CFA in a scratch register, across calls that it knows spare that. */
    uint64_t known = walk->known;
    uint64_t deferred = walk->deferred;
    uint64_t sp = cfa;
    for (uint32_t i = 0; i < row->count; i++) {
        const struct cfi_rule *rule = &row->rules[i];
        uint64_t bit = UINT64_C(1) << rule->target;
        values[i] = cfa + (uint64_t)rule->offset;
        if (LIKELY(rule->kind == CFI_AT_OFFSET && rule->target != walk->arch->sp)) {
            known |= bit;
            deferred |= bit;
            continue;
        }
        bool found = evaluate(walk, rule, &cfa, &values[i]);
        known = found ? known | bit : known & ~bit;
        deferred &= ~bit;
        if (found && rule->target == walk->arch->sp)
            sp = values[i];
    }
    for (uint32_t i = 0; i < row->count; i++)
        walk->registers[row->rules[i].target] = values[i];
    walk->known = known;
    walk->deferred = deferred;
    return sp;
}

enum step step_by_rules(struct walk *walk, const struct cfi_row *row)
{
    uint64_t cfa;
    uint64_t pc;
    if (LIKELY(row->cfa.kind == CFI_IS_REGISTER && row->cfa.source == walk->arch->sp))
        cfa = walk->sp + (uint64_t)row->cfa.offset;
    else if (!evaluate(walk, &row->cfa, NULL, &cfa))
        return STEP_STUCK;
    const struct cfi_rule *link = &row->return_address;
    if (LIKELY(link->kind == CFI_AT_OFFSET) ? !walk_read(walk, cfa + (uint64_t)link->offset, &pc)
                                            : !evaluate(walk, link, &cfa, &pc))
        return STEP_STUCK;
    uint64_t sp = restore_registers(walk, row, cfa);
    /* Callers lie higher up, unless the return address is still in a register. */
    if (!row->signal_frame && (sp < walk->sp || (sp == walk->sp && pc == walk->pc)))
        return STEP_STUCK;
    walk_arrive(walk, pc, sp);
    walk->exact = row->signal_frame;
    return STEP_ON;
}

enum step step_out_of_signal(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    uint64_t context = walk->sp;
    for (unsigned i = 0; arch->sampled_registers >> i & 1; i++)
        walk_defer(walk, i, context + arch->signal_offsets[i]);
    walk->exact = true;
    bool read = walk_read(walk, walk->registers[arch->pc], &walk->pc) &&
                walk_read(walk, walk->registers[arch->sp], &walk->sp);
    return read ? STEP_ON : STEP_STUCK;
}

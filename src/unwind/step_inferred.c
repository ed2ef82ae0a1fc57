/*
 * Steps through code that has no unwind rules. In a file, rules are inferred from the instructions.
 * Generated code, which we cannot read, is taken to keep a frame pointer. Either way the step
 * counts only if it arrives just after a call.
 */
#include "unwind/walk.h"

enum {
    /* With less than this between a frame and the start of the first stack, nothing called it. */
    ENTRY_FRAMES_SIZE = 96,
    MOST_PUSHED = 64, /* bytes of arguments, for one call */
};

static bool is_at_return_address(const struct walk *walk)
{
    struct return_point point = walk_examine(walk, walk->pc);
    return point.mapping && (!point.site || point.call.kind != CALL_NONE || point.site->planted ||
                             point.site->kind == SITE_SIGNAL_RETURN);
}

static bool is_new_thread(struct walk *walk, const struct module *module, uint64_t pc)
{
    uint64_t result;
    return walk->exact && walk_register(walk, walk->arch->result, &result) && !result &&
           walk->arch->is_after_clone(binary_segment_at(module->binary, pc), pc);
}

static struct return_point examine_slot(struct walk *walk, uint64_t address)
{
    uint64_t word;
    return walk_read(walk, address, &word) ? walk_examine(walk, word) : (struct return_point){0};
}

/* A frame that was made by a call to a compiled function is that function's. */
static bool has_called_compiled_code(const struct walk *walk)
{
    struct return_point point = walk_examine(walk, walk->pc);
    return point.call.kind == CALL_DIRECT &&
           module_site(point.site->module, point.call.target)->kind == SITE_RULES;
}

bool walk_find_stack_pointer(struct walk *walk)
{
    const struct arch *arch = walk->arch;
    if (!arch->sets_frame_pointer)
        return true;
    struct return_point point = walk_examine(walk, walk->pc);
    const struct site *site = point.site;
    if (!site || site->kind == SITE_ROOT || site->kind == SITE_OPAQUE || site->planted)
        return true;
    uint64_t pc = walk->pc - point.mapping->bias;
    const struct cfi_row *row =
        site->kind == SITE_NO_RULES ? module_infer_rules(site->module, pc, true) : site->row;
    if (row && row->cfa.kind == CFI_IS_REGISTER && row->cfa.source == arch->fp)
        return true;
    uint64_t fp;
    if (!walk_register(walk, arch->fp, &fp))
        return false;
    uint64_t sp = site->kind == SITE_GO ? fp + sizeof(fp) : 0;
    for (uint32_t i = 0; row && i < row->count; i++) {
        const struct cfi_rule *rule = &row->rules[i];
        if (rule->target == arch->fp && rule->kind == CFI_AT_OFFSET &&
            row->cfa.kind == CFI_IS_REGISTER && row->cfa.source == arch->sp &&
            site->kind == SITE_RULES &&
            arch->sets_frame_pointer(binary_segment_at(site->module->binary, site->address),
                                     site->function_start, pc))
            sp = fp - (uint64_t)rule->offset - (uint64_t)row->cfa.offset;
    }
    if (sp < walk->sp)
        return false;
    walk->sp = sp;
    return true;
}

static enum step step_by_frame_pointer(struct walk *walk)
{
    return step_by_rules(walk, walk->arch->frame_pointer_rules) == STEP_ON &&
                   walk_find_stack_pointer(walk)
               ? STEP_ON
               : STEP_STUCK;
}

/*
 * Once generated code has made a call, the link register points into it. Until then it holds the
 * way out, whether or not a frame has been made.
 */
static bool step_by_link(struct walk *walk, enum step *step)
{
    uint64_t link;
    if (!walk->arch->link || !walk_register(walk, walk->arch->link, &link) ||
        walk_examine(walk, link).call.kind != CALL_INDIRECT)
        return false;
    struct walk by_fp = *walk;
    walk_arrive(walk, link, walk->sp);
    if (step_by_frame_pointer(&by_fp) == STEP_ON && by_fp.pc == walk->pc) {
        *walk = by_fp;
        *step = STEP_ON;
    } else {
        *step = walk_find_stack_pointer(walk) ? STEP_ON : STEP_STUCK;
    }
    return true;
}

enum step step_in_generated_code(struct walk *walk)
{
    enum step step;
    if (step_by_link(walk, &step))
        return step;
    struct walk by_fp = *walk;
    bool has_frame = step_by_frame_pointer(&by_fp) == STEP_ON && is_at_return_address(&by_fp) &&
                     !has_called_compiled_code(&by_fp);
    bool just_called =
        walk->exact && !walk->arch->link && examine_slot(walk, walk->sp).call.kind == CALL_INDIRECT;
    if (has_frame == just_called)
        return STEP_STUCK;
    if (just_called)
        return walk_return(walk, walk->sp + walk->arch->return_address_size);
    *walk = by_fp;
    return STEP_ON;
}

enum step step_without_rules(struct walk *walk, const struct mapping *mapping)
{
    uint64_t pc = walk->pc - mapping->bias;
    if (is_new_thread(walk, mapping->module, pc))
        return STEP_ROOT;
    uint64_t height = walk->snapshot->image + walk->arch->return_address_size - walk->sp;
    const struct cfi_row *row = module_infer_rules(mapping->module, pc, !walk->exact);
    if (row && row->return_address.kind == CFI_UNDEFINED)
        return STEP_ROOT;
    if (row && step_by_rules(walk, row) == STEP_ON && is_at_return_address(walk))
        return STEP_ON;
    /* The entry points of musl and of the dynamic loader never return, and have no frames. */
    return height <= ENTRY_FRAMES_SIZE ? STEP_ROOT : STEP_STUCK;
}

void walk_find_frame_pointer(struct walk *walk, const struct site *site)
{
    const struct arch *arch = walk->arch;
    const struct cfi_rule *cfa = &site->row->cfa;
    uint64_t size;
    if (walk->known & BIT(arch->fp) || cfa->kind != CFI_IS_REGISTER || cfa->source != arch->fp ||
        !arch->measure_frame || !site->function_start ||
        !arch->measure_frame(binary_segment_at(site->module->binary, site->address),
                             site->function_start, site->address, &size))
        return;
    /* Arguments may have been pushed since. Then only a call of this very function is proof. */
    for (uint64_t pushed = 0; pushed <= MOST_PUSHED; pushed += 2 * sizeof(uint64_t)) {
        uint64_t fp = walk->sp + size + pushed;
        struct return_point point = examine_slot(walk, fp + sizeof(fp));
        bool is_own = point.call.kind == CALL_DIRECT && point.site->module == site->module &&
                      point.call.target == site->function_start;
        uint64_t callers = 0;
        bool is_linked = walk_read(walk, fp, &callers) && callers > fp && callers - fp < MiB(1);
        bool is_call = point.call.kind != CALL_NONE || (point.mapping && !point.site && is_linked);
        if (is_own || (!pushed && is_call)) {
            walk->registers[arch->fp] = fp;
            walk->known |= BIT(arch->fp);
            walk->deferred &= ~BIT(arch->fp);
            return;
        }
    }
}

/*
 * Steps through code that has no unwind rules. In a file, rules are inferred from the instructions.
 * Generated code, which we cannot read, is taken to keep a frame pointer. Either way the step
 * counts only if it arrives just after a call.
 */
#include "unwind/walk.h"

enum {
    /* With less than this between a frame and the start of the first stack, nothing called it. */
    ENTRY_FRAMES_SIZE = 96,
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

enum step step_in_generated_code(struct walk *walk)
{
    struct walk by_fp = *walk;
    bool has_frame = step_by_rules(&by_fp, walk->arch->frame_pointer_rules) == STEP_ON &&
                     is_at_return_address(&by_fp) && !has_called_compiled_code(&by_fp);
    bool just_called = walk->exact && examine_slot(walk, walk->sp).call.kind == CALL_INDIRECT;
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
    if (row && step_by_rules(walk, row) == STEP_ON && is_at_return_address(walk))
        return STEP_ON;
    /* The entry points of musl and of the dynamic loader never return, and have no frames. */
    return height <= ENTRY_FRAMES_SIZE ? STEP_ROOT : STEP_STUCK;
}

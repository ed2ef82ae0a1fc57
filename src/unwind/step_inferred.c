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

enum step step_without_rules(struct walk *walk, const struct mapping *mapping)
{
    const struct cfi_row *row = walk->arch->frame_pointer_rules;
    uint64_t height = UINT64_MAX;
    if (mapping->module) {
        uint64_t pc = walk->pc - mapping->bias;
        if (is_new_thread(walk, mapping->module, pc))
            return STEP_ROOT;
        row = module_infer_rules(mapping->module, pc, !walk->exact);
        height = walk->snapshot->image + walk->arch->return_address_size - walk->sp;
    }
    if (row && step_by_rules(walk, row) == STEP_ON && is_at_return_address(walk))
        return STEP_ON;
    /* The entry points of musl and of the dynamic loader never return, and have no frames. */
    return height <= ENTRY_FRAMES_SIZE ? STEP_ROOT : STEP_STUCK;
}

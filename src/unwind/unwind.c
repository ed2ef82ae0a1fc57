#include "unwind/unwind.h"

#include "unwind/walk.h"

static enum step step_from(struct walk *walk, const struct mapping *mapping,
                           const struct site *site)
{
    if (!site)
        return step_without_rules(walk, mapping);
    switch (site->kind) {
    case SITE_RULES:
        return step_by_rules(walk, site->row);
    case SITE_ROOT:
        return STEP_ROOT;
    case SITE_SIGNAL_RETURN:
        return step_out_of_signal(walk);
    case SITE_NO_RULES:
        return step_without_rules(walk, mapping);
    case SITE_GO:
        return step_in_go(walk, site);
    default:
        return STEP_STUCK;
    }
}

bool unwind(const struct arch *arch, const struct address_space *space,
            const struct snapshot *snapshot, native_frame_vector *frames)
{
    frames->count = 0;
    if (!snapshot->has_user)
        return true;
    struct walk walk = {
        .arch = arch,
        .space = space,
        .snapshot = snapshot,
        .pc = snapshot->pc,
        .sp = snapshot->registers[arch->sp],
        .exact = true,
        .known = arch->sampled_registers,
    };
    memcpy(walk.registers, snapshot->registers, sizeof(walk.registers));

    const struct mapping *mapping = NULL;
    /* A system call, like any call, may be the last instruction of its function. */
    uint64_t address = walk.pc - snapshot->in_syscall;
    vector_reserve(frames, UNWIND_MAX_FRAMES);
    while (frames->count < UNWIND_MAX_FRAMES) {
        if (UNLIKELY(!mapping || address < mapping->start || address >= mapping->end))
            mapping = address_space_find(space, address);
        if (UNLIKELY(!mapping)) {
            /* Between two programs there is no user stack, so none is missing. */
            if (!frames->count && snapshot->in_exec)
                return true;
            if (walk.exact)
                frames->items[frames->count++] = (struct native_frame){0};
            return false;
        }
        const struct site *site =
            mapping->module ? module_site(mapping->module, address - mapping->bias) : NULL;
        bool planted = site && site->planted && !walk.exact;
        if (UNLIKELY(planted))
            site = module_site(mapping->module, walk.pc - mapping->bias);
        frames->items[frames->count++] = (struct native_frame){site, site ? 0 : address};
        if (UNLIKELY(planted || snapshot->foreign_code))
            return planted;
        enum step step = step_from(&walk, mapping, site);
        if (step != STEP_ON)
            return step == STEP_ROOT;
        address = walk.pc - !walk.exact;
    }
    return false;
}

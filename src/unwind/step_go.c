/* Steps through Go code by its own frame sizes, and from a system stack back to the goroutine. */
#include "unwind/walk.h"

enum {
    /* What the runtime pushes, to save the link register, when it makes a function look called. */
    INJECTED_FRAME_SIZE = 16,
};

/* A frame begins with the saved link register. A function without one has not moved that. */
static enum step pop_linked_frame(struct walk *walk, const struct site *site)
{
    uint64_t pc;
    if (site->frame_size ? !walk_read(walk, walk->sp, &pc)
                         : !walk_register(walk, walk->arch->link, &pc))
        return STEP_STUCK;
    walk->known = 0;
    walk_arrive(walk, pc, walk->sp + site->frame_size);
    if (site->role == GO_INJECTED) {
        walk_defer(walk, walk->arch->link, walk->sp);
        walk->sp += INJECTED_FRAME_SIZE;
    }
    return STEP_ON;
}

static enum step pop_frame(struct walk *walk, const struct site *site)
{
    if (walk->arch->link)
        return pop_linked_frame(walk, site);
    walk->known = 0;
    return walk_return(walk, walk->sp + site->frame_size + walk->arch->return_address_size);
}

/* For functions that move the stack pointer: only the call to this very function will do. */
static enum step check_caller(struct walk *walk, enum step step, const struct site *site)
{
    if (step != STEP_ON)
        return step;
    struct return_point caller = walk_examine(walk, walk->pc);
    bool called = caller.call.kind == CALL_DIRECT && caller.site->module == site->module &&
                  caller.call.target == site->function_start;
    return called ? STEP_ON : STEP_STUCK;
}

/* Moves to where the goroutine stopped, and returns the site there; or NULL. */
static const struct site *resume_goroutine(struct walk *walk)
{
    const struct snapshot *snapshot = walk->snapshot;
    const struct mapping *mapping = address_space_find(walk->space, snapshot->resume_pc);
    if (walk->goroutine_changed || !mapping || !mapping->module)
        return NULL;
    walk->goroutine_changed = true;
    walk->pc = snapshot->resume_pc;
    walk->sp = snapshot->resume_sp;
    walk->exact = false;
    walk->known = snapshot->resume_link ? walk->link_bit : 0;
    walk->deferred = 0;
    walk->registers[walk->arch->link] = snapshot->resume_link;
    return module_site(mapping->module, walk->pc - mapping->bias);
}

static enum step leave_system_stack(struct walk *walk, const struct site *site)
{
    const struct site *resumed = resume_goroutine(walk);
    if (resumed && resumed->role != GO_SWITCH_MARK)
        return STEP_STUCK;
    return check_caller(walk, pop_frame(walk, resumed ? resumed : site), site);
}

static enum step pop_frame_at(struct walk *walk, const struct site *site, uint64_t fp)
{
    if (!walk->arch->link)
        return walk_return(walk, fp + 2 * sizeof(fp));
    walk->sp = fp + sizeof(fp);
    return site->frame_size ? pop_frame(walk, site) : STEP_STUCK;
}

static enum step leave_borrowed_stack(struct walk *walk, const struct site *site)
{
    struct walk unmoved = *walk;
    uint64_t fp;
    if (walk_register(walk, walk->arch->fp, &fp) &&
        check_caller(walk, pop_frame_at(walk, site, fp), site) == STEP_ON)
        return STEP_ON;
    *walk = unmoved;
    return check_caller(walk, pop_frame(walk, site), site);
}

static enum step leave_replaced_stack(struct walk *walk, const struct site *site)
{
    enum step step = check_caller(walk, pop_frame(walk, site), site);
    if (step != STEP_ON || !walk->arch->link)
        return step;
    /* The link register outlasts the stack, so see that the caller's frame is there too. */
    uint64_t link;
    return walk_read(walk, walk->sp, &link) && walk_examine(walk, link).site ? STEP_ON : STEP_STUCK;
}

enum step step_in_go(struct walk *walk, const struct site *site)
{
    enum step step;
    switch (site->role) {
    case GO_SWITCH:
        return leave_system_stack(walk, site);
    case GO_GROW:
        if (walk->exact && !walk->snapshot->resume_pc)
            return STEP_STUCK;
        /* With no goroutine to go back to, the thread is now simply running the scheduler. */
        return resume_goroutine(walk) ? STEP_ON : STEP_ROOT;
    case GO_BORROWS_STACK:
        return leave_borrowed_stack(walk, site);
    case GO_REPLACES_STACK:
        return leave_replaced_stack(walk, site);
    case GO_CALLED_FROM_C:
        /* The C frames are on the system stack; going on here would leave them out unseen. */
        return STEP_STUCK;
    default:
        step = pop_frame(walk, site);
        walk->exact = site->role == GO_INJECTED;
        walk->goroutine_changed |= site->role == GO_SCHEDULER;
        return step;
    }
}

/*
 * Steps through code that has no unwind rules, by the frame pointer or straight off the stack.
 *
 * Following a frame pointer that the function never set would skip its caller without a trace, so
 * each step needs evidence from the code: the return address must follow a call, and a call whose
 * target we can see must lead to this function.
 */
#include "unwind/walk.h"

enum {
    WORD = sizeof(uint64_t),
    /* With less than this between a frame and the start of the first stack, nothing called it. */
    ENTRY_FRAMES_SIZE = 96,
    /* How far into a function it may set its frame pointer. */
    PROLOGUE_SIZE = 256,
};

static struct return_point examine_slot(struct walk *walk, uint64_t address)
{
    uint64_t word;
    return walk_read(walk, address, &word) ? walk_examine(walk, word) : (struct return_point){0};
}

static bool is_return_address(const struct return_point *point)
{
    return point->mapping && (!point->site || point->call.kind != CALL_NONE ||
                              point->site->kind == SITE_SIGNAL_RETURN);
}

static bool calls_into(const struct return_point *point, const struct site *site)
{
    return point->call.kind == CALL_DIRECT && point->site->module == site->module &&
           point->call.target >= site->floor && point->call.target <= site->address;
}

/* Whether the call made the frame whose setup is the last before `site`. */
static bool made_frame_of(const struct return_point *point, const struct site *site)
{
    return site && site->kind == SITE_NO_RULES && calls_into(point, site) &&
           site->frame_setup - point->call.target < PROLOGUE_SIZE;
}

/* Whether an interrupted function has its return address on top of the stack. */
static bool has_no_frame(struct walk *walk, const struct site *site,
                         const struct return_point *by_fp)
{
    struct return_point top = examine_slot(walk, walk->sp);
    if (!is_return_address(&top))
        return false;
    if (site->hint == HINT_NO_FRAME || site->hint == HINT_AFTER_CLONE)
        return true;
    if (top.call.kind == CALL_DIRECT)
        return calls_into(&top, site) && top.call.target > site->frame_setup;
    /* It could be left over from an earlier call, so see whose the frame pointer is. */
    return top.site && (!made_frame_of(by_fp, site) || made_frame_of(by_fp, top.site));
}

static bool owns_frame_pointer(const struct site *site, const struct return_point *caller)
{
    if (!is_return_address(caller) && !(caller->site && caller->site->planted))
        return false;
    if (!site)
        return true;
    if (!site->frame_setup)
        return false;
    if (caller->call.kind != CALL_DIRECT || calls_into(caller, site))
        return true;
    /* Another function was called. Allow for a tail call from one that is built like this one. */
    return caller->site->module == site->module &&
           module_site(site->module, caller->call.target)->kind == SITE_NO_RULES;
}

static enum step step_by_link(struct walk *walk, uint64_t link)
{
    walk->known = 0;
    walk_defer(walk, walk->arch->fp, link);
    return walk_return(walk, link + 2 * WORD);
}

enum step step_without_rules(struct walk *walk, const struct site *site)
{
    if (site && site->hint == HINT_AFTER_CLONE && walk->exact) {
        uint64_t result;
        if (walk_register(walk, walk->arch->result, &result) && !result)
            return STEP_ROOT;
    }
    uint64_t fp;
    struct return_point by_fp = {0};
    if (walk_register(walk, walk->arch->fp, &fp) && fp >= walk->sp && fp % WORD == 0)
        by_fp = examine_slot(walk, fp + WORD);

    if (site && walk->exact && site->hint == HINT_FP_PUSHED) {
        struct return_point caller = examine_slot(walk, walk->sp + WORD);
        return is_return_address(&caller) ? step_by_link(walk, walk->sp) : STEP_STUCK;
    }
    if (site && walk->exact && has_no_frame(walk, site, &by_fp)) {
        walk->known &= walk->arch->preserved_registers;
        return walk_return(walk, walk->sp + walk->arch->return_address_size);
    }
    if (owns_frame_pointer(site, &by_fp))
        return step_by_link(walk, fp);
    /* The entry points of musl and of the dynamic loader have neither rules nor frames. */
    uint64_t height = walk->snapshot->image + WORD - walk->sp;
    return site && height <= ENTRY_FRAMES_SIZE ? STEP_ROOT : STEP_STUCK;
}

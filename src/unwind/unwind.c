#include "unwind/unwind.h"

static enum step step_from(struct walk *walk, const struct mapping *mapping,
                           const struct site *site)
{
    if (!site)
        return step_in_generated_code(walk);
    switch (site->kind) {
    case SITE_RULES:
        if (UNLIKELY(walk->snapshot->unknown_registers))
            walk_find_frame_pointer(walk, site);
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

/*
 * The copy was made a while ago, perhaps on another CPU, and each frame's address depends on the
 * last, so a walk would wait for memory once a frame. Returns how far it has now been fetched.
 */
static uint64_t fetch_ahead(const struct walk *walk, uint64_t fetched)
{
    enum {
        LINE = 64,
        DISTANCE = 2048,
    };
    if (walk->copy >= walk->snapshot->copy_count)
        return fetched;
    const struct memory_copy *copy = &walk->snapshot->copies[walk->copy];
    uint64_t start = fetched - walk->sp <= DISTANCE + LINE ? fetched : walk->sp;
    uint64_t offset = start - copy->address;
    uint64_t end = MIN(walk->sp - copy->address + DISTANCE, copy->bytes.length);
    for (; offset < end; offset += LINE)
        __builtin_prefetch(copy->bytes.data + offset);
    return copy->address + offset;
}

static bool is_guided(const struct unwind_guide *guide, const struct site *site)
{
    return site->module == guide->module && site->address >= guide->start &&
           site->address < guide->end;
}

/*
 * A signature takes the bits that addresses do not, and how many those are is the kernel's choice.
 * It puts the first stack at the very top of them.
 */
static uint64_t find_signature_bits(const struct snapshot *snapshot)
{
    enum {
        FEWEST_ADDRESS_BITS = 36,
        USUAL_ADDRESS_BITS = 48,
    };
    bool is_telling = snapshot->image >> (FEWEST_ADDRESS_BITS - 1);
    return is_telling ? ~(UINT64_MAX >> __builtin_clzll(snapshot->image))
                      : UINT64_MAX << USUAL_ADDRESS_BITS;
}

bool unwind(const struct arch *arch, const struct address_space *space,
            const struct snapshot *snapshot, const struct unwind_guide *guide,
            native_frame_vector *frames)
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
        .known = arch->sampled_registers & ~snapshot->unknown_registers,
        .link_bit = arch->link ? BIT(arch->link) : 0,
        .signature_bits = arch->link ? find_signature_bits(snapshot) : 0,
    };
    memcpy(walk.registers, snapshot->registers, sizeof(walk.registers));

    const struct mapping *mapping = NULL;
    /* A system call, like any call, may be the last instruction of its function. */
    uint64_t address = walk.pc - snapshot->in_syscall;
    vector_reserve(frames, UNWIND_MAX_FRAMES);
    for (uint64_t fetched = 0; frames->count < UNWIND_MAX_FRAMES;) {
        fetched = fetch_ahead(&walk, fetched);
        if (UNLIKELY(!mapping || address < mapping->start || address >= mapping->end))
            mapping = address_space_find(space, address);
        if (UNLIKELY(!mapping)) {
            /* Between two programs there is no user stack, so none is missing. */
            if (!frames->count && snapshot->in_exec)
                return true;
            if (walk.exact)
                frames->items[frames->count++] = (struct native_frame){.sp = walk.sp};
            return false;
        }
        const struct site *site =
            mapping->module ? module_site(mapping->module, address - mapping->bias) : NULL;
        bool planted = site && site->planted && !walk.exact;
        if (UNLIKELY(planted))
            site = module_site(mapping->module, walk.pc - mapping->bias);
        struct native_frame *frame = &frames->items[frames->count++];
        *frame = (struct native_frame){site, site ? 0 : address, walk.sp};
        if (UNLIKELY(planted || snapshot->foreign_code))
            return planted;
        bool is_asked = guide && (!site || is_guided(guide, site));
        enum step step = is_asked ? guide->step(guide->context, &walk) : STEP_DECLINED;
        frame->guided = step != STEP_DECLINED;
        if (!frame->guided)
            step = step_from(&walk, mapping, site);
        if (step != STEP_ON)
            return step == STEP_ROOT;
        /* Runtimes end a fiber's stack with a null return address. Elsewhere it may be damage. */
        if (UNLIKELY(!walk.pc) && !walk.exact && site && site->kind == SITE_RULES &&
            site->module->runtime)
            return true;
        /* A program's first instruction has a null link register, whatever its rules say. */
        if (UNLIKELY(!walk.pc) && arch->link && walk.sp == snapshot->image)
            return true;
        address = walk.pc - !walk.exact;
    }
    return false;
}

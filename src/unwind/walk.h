/* The state of one walk up a stack, and the ways to take a step. For unwind/ and guides. */
#pragma once

#include "capture/snapshot.h"
#include "unwind/address_space.h"

enum step {
    STEP_ON,
    STEP_ROOT,     /* there is no caller */
    STEP_STUCK,    /* there may be one, but we cannot be sure of it */
    STEP_DECLINED, /* only from a guide: the frame is not one of its own */
};

struct walk {
    const struct arch *arch;
    const struct address_space *space;
    const struct snapshot *snapshot;
    size_t copy; /* the piece of memory that was read last */

    uint64_t pc, sp;
    /* The frame was interrupted at `pc`. Otherwise that is where a call will return to. */
    bool exact;
    /* Most saved registers are never needed, so they are noted by address and read on demand. */
    uint64_t known, deferred;
    uint64_t registers[SNAPSHOT_REGISTERS];
    uint64_t link_bit;       /* of `known`; 0 on a CPU without a link register */
    uint64_t signature_bits; /* of a return address: where the CPU may have signed it */

    bool goroutine_changed; /* the snapshot's resume point is not, or no longer, this stack's */
};

bool walk_search_memory(struct walk *walk, uint64_t address, size_t size, uint64_t *value);

static inline bool walk_read(struct walk *walk, uint64_t address, uint64_t *value)
{
    if (LIKELY(walk->copy < walk->snapshot->copy_count)) {
        const struct memory_copy *copy = &walk->snapshot->copies[walk->copy];
        uint64_t offset = address - copy->address;
        if (LIKELY(offset < copy->bytes.length && copy->bytes.length - offset >= sizeof(*value))) {
            memcpy(value, copy->bytes.data + offset, sizeof(*value));
            return true;
        }
    }
    return walk_search_memory(walk, address, sizeof(*value), value);
}

static inline bool walk_register(struct walk *walk, uint64_t number, uint64_t *value)
{
    if (number == walk->arch->sp || number == walk->arch->pc) {
        *value = number == walk->arch->sp ? walk->sp : walk->pc;
        return true;
    }
    if (number >= SNAPSHOT_REGISTERS || !(walk->known >> number & 1))
        return false;
    *value = walk->registers[number];
    return !(walk->deferred >> number & 1) || walk_read(walk, *value, value);
}

/* Notes that the caller's register is saved at `address`. */
static inline void walk_defer(struct walk *walk, unsigned number, uint64_t address)
{
    walk->registers[number] = address;
    walk->known |= UINT64_C(1) << number;
    walk->deferred |= UINT64_C(1) << number;
}

/* Moves to a caller. Its call has overwritten the link register, if there is one. */
static inline void walk_arrive(struct walk *walk, uint64_t return_address, uint64_t sp)
{
    walk->pc = return_address & ~walk->signature_bits;
    walk->sp = sp;
    walk->exact = false;
    walk->known &= ~walk->link_bit;
}

/* Moves to the caller whose stack pointer is `sp`, with its return address just beneath. */
static inline enum step walk_return(struct walk *walk, uint64_t sp)
{
    uint64_t pc = walk->pc;
    bool is_read = walk_read(walk, sp - sizeof(pc), &pc);
    walk_arrive(walk, pc, sp);
    return is_read ? STEP_ON : STEP_STUCK;
}

/* A word of the stack, seen as a return address. */
struct return_point {
    const struct mapping *mapping; /* NULL if it does not point at code */
    const struct site *site;       /* NULL for generated code */
    struct call call;              /* its target is in the module of `site` */
};

struct return_point walk_examine(const struct walk *walk, uint64_t return_address);

/*
 * On arm64 a frame pointer says where two saved registers are, but not where the frame ends. After
 * a step by one, this places the caller's frame by the caller's own. False if it keeps none.
 */
bool walk_find_stack_pointer(struct walk *walk);

enum step step_by_rules(struct walk *walk, const struct cfi_row *row);
enum step step_out_of_signal(struct walk *walk);
enum step step_without_rules(struct walk *walk, const struct mapping *mapping);
/* For a snapshot that lacks the frame pointer: finds it, if the site's rules need it and we can. */
void walk_find_frame_pointer(struct walk *walk, const struct site *site);
enum step step_in_generated_code(struct walk *walk);
enum step step_in_go(struct walk *walk, const struct site *site);

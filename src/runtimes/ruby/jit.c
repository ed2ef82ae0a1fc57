/*
 * Steps out of the code that YJIT, RJIT and ZJIT generate on x86-64.
 *
 * YJIT keeps no frame pointer, unless asked to, but has only one small frame however many methods
 * deep it is: three registers, and at times a few values. All of that is live, so the first return
 * address above the stack pointer is the frame's own.
 *
 * ZJIT has a frame for each method, with a frame pointer, and slots that may hold stale addresses.
 */
#include "base/alloc.h"
#include "runtimes/ruby/ruby.h"
#include "unwind/arch/x86_64.h"

enum {
    WORD = 8,
    ALIGNMENT = 16,
    LARGEST_YJIT_FRAME = 192,
    LARGEST_ENTRY_FRAME = 64, /* of ZJIT's trampoline; the interpreter's are all larger */
};

/* Generated code is called through a pointer, and not through the GOT or the PLT. */
static bool has_called_pointer(const struct runtime_process *process, struct return_point point)
{
    if (!point.site || point.site->module != process->module || point.call.kind != CALL_INDIRECT ||
        point.call.target)
        return false;
    struct span call = binary_bytes_from(process->module->binary, point.site->address - 5);
    return !span_starts_with(call, "\xff\x15");
}

/* Restoring the others would cost more than it is worth: no caller finds its frame by them. */
static enum step leave(struct walk *walk, uint64_t return_slot)
{
    uint64_t fp;
    if (walk_register(walk, RBP, &fp) && fp == return_slot - WORD)
        walk_defer(walk, RBP, fp);
    walk->known &= BIT(RBP);
    return walk_return(walk, return_slot + WORD);
}

/* Where the return address of the outermost of a run of ZJIT's frames is; or 0. */
static uint64_t follow_frame_pointers(const struct runtime_process *process, struct walk *walk)
{
    uint64_t below = walk->sp;
    uint64_t fp;
    uint64_t word;
    if (!walk_register(walk, RBP, &fp))
        return 0;
    while (fp >= below && walk_read(walk, fp + WORD, &word)) {
        struct return_point point = walk_examine(walk, word);
        if (has_called_pointer(process, point))
            return fp - below <= LARGEST_ENTRY_FRAME ? fp + WORD : 0;
        below = fp + 2UL * WORD;
        if (!point.mapping || point.site || !walk_read(walk, fp, &fp))
            break;
    }
    return 0;
}

/* Where the return address of YJIT's frame is; or 0. */
static uint64_t search_frame(const struct runtime_process *process, struct walk *walk)
{
    uint64_t word;
    for (uint64_t slot = walk->sp | (ALIGNMENT - WORD);
         slot - walk->sp < LARGEST_YJIT_FRAME && walk_read(walk, slot, &word); slot += ALIGNMENT) {
        struct return_point point = walk_examine(walk, word);
        if (has_called_pointer(process, point))
            return slot;
        /* Some other library has generated code of its own. */
        if (point.site && point.site->module != process->module && point.call.kind != CALL_NONE)
            break;
    }
    return 0;
}

static void note_compiler(struct runtime_process *process, enum ruby_compiler compiler)
{
    struct ruby_process *known = ruby_process_of(process);
    if (!known->compiler)
        known->compiler = compiler;
}

enum step ruby_step(struct runtime_process *process, struct walk *walk, struct trace *trace UNUSED)
{
    if (walk->arch != &arch_x86_64)
        return STEP_DECLINED;
    if (ruby_build_of(process)->may_have_zjit && ruby_process_of(process)->compiler != RUBY_YJIT) {
        uint64_t slot = follow_frame_pointers(process, walk);
        if (slot) {
            /* With a frame pointer, YJIT's frame looks like the trampoline's. No harm is done. */
            note_compiler(process, RUBY_ZJIT);
            walk_defer(walk, RBP, slot - WORD);
            walk->known &= BIT(RBP);
            return walk_return(walk, slot + WORD);
        }
    }
    uint64_t slot = search_frame(process, walk);
    if (!slot)
        return STEP_DECLINED;
    /* Only at a call is the frame sure to be complete. */
    if (!walk->exact)
        note_compiler(process, RUBY_YJIT);
    return leave(walk, slot);
}

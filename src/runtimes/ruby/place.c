/*
 * Puts Ruby's frames among the native ones. A control frame says nothing of the machine stack, but
 * two things tie them together. `rb_vm_exec` is called once for each frame that is marked as an
 * entry, and runs all the Ruby frames up to the next method in C. And a method in C names its
 * function, which is on the machine stack unless it ended in a tail call.
 *
 * Only at the leaf can the two stacks disagree, so they are matched from the root. Indices of both
 * kinds of frame fall on the way.
 */
#include "runtimes/ruby/ruby.h"

struct placing {
    const struct runtime_process *process;
    const struct address_space *space;
    struct trace *trace;
    uint32_t count; /* of native frames */
};

static bool is_interpreter(const struct placing *placing, uint32_t index)
{
    const struct native_frame *frame = &placing->trace->native.items[index];
    return frame->site ? frame->site->module == placing->process->module : frame->guided;
}

static bool is_vm_exec(const struct placing *placing, uint32_t index)
{
    const struct site *site = placing->trace->native.items[index].site;
    return site && site->function_start == ruby_build_of(placing->process)->vm_exec &&
           site->module == placing->process->module;
}

/* The next call of `rb_vm_exec` beneath that frame; or the count. */
static uint32_t next_vm_exec(const struct placing *placing, uint32_t index)
{
    while (index--) {
        if (is_vm_exec(placing, index))
            return index;
    }
    return placing->count;
}

/* Where a C frame's function was called, from frame `from` down to the next `rb_vm_exec`. */
struct call_search {
    uint32_t exact;  /* the frame that called it; or the count */
    uint32_t likely; /* the first of the interpreter's that called into its module */
};

static struct call_search find_call(const struct placing *placing, uint32_t from, uint64_t function)
{
    struct call_search found = {placing->count, placing->count};
    const struct mapping *mapping = address_space_find(placing->space, function);
    uint32_t caller = MIN(from, placing->count - 1);
    for (; caller && !is_vm_exec(placing, caller - 1); caller--) {
        const struct site *callee = placing->trace->native.items[caller - 1].site;
        if (!mapping || !callee || callee->module != mapping->module ||
            !is_interpreter(placing, caller))
            continue;
        if (callee->function_start == function - mapping->bias) {
            found.exact = caller;
            return found;
        }
        if (found.likely == placing->count)
            found.likely = caller;
    }
    if (found.likely < placing->count)
        return found;
    /* It has left its module by a tail call, or is about to be called, or has just returned. */
    for (found.likely = MIN(from, placing->count - 1); found.likely > caller; found.likely--) {
        if (is_interpreter(placing, found.likely) && !is_interpreter(placing, found.likely - 1))
            break;
    }
    return found;
}

/*
 * The collector is entered from within the interpreter, and calls out to free and mark things. So
 * it is in the longest run of the interpreter's frames: others are helpers, such as `rb_ensure`.
 */
static uint32_t find_collector(const struct placing *placing, uint32_t from)
{
    uint32_t host = from;
    uint32_t longest = 0;
    uint32_t run = 0;
    for (uint32_t i = 0; i <= from && i < placing->count; i++) {
        run = is_interpreter(placing, i) ? run + 1 : 0;
        if (run > longest) {
            longest = run;
            host = i;
        }
    }
    return host;
}

/*
 * Sets the hosts, given that the first `surplus` entries have no `rb_vm_exec` because the machine
 * stack is cut; or if it is negative, that as many calls have no entry. Returns how many C
 * functions were found, or -1 if the stacks do not fit.
 */
static long place_frames(const struct placing *placing, long surplus)
{
    struct trace *trace = placing->trace;
    uint32_t host = placing->count; /* of the frame before */
    uint32_t from = placing->count; /* the next C method's caller is here or beneath */
    for (; surplus < 0; surplus++)
        host = from = next_vm_exec(placing, from);
    long found = 0;
    for (size_t i = trace->managed.count; i--;) {
        struct managed_frame *frame = &trace->managed.items[i];
        if (frame->flags & RUBY_FRAME_GC) {
            host = find_collector(placing, host);
        } else if (frame->flags & RUBY_FRAME_ENTRY && surplus) {
            surplus--;
        } else if (frame->flags & RUBY_FRAME_ENTRY) {
            host = from = next_vm_exec(placing, MIN(from + 1, host));
            /* The last frame may be about to be run. */
            bool is_last = !i || trace->managed.items[i - 1].flags & RUBY_FRAME_GC;
            if (host == placing->count && !is_last)
                return -1;
            if (host == placing->count)
                host = from = 0;
        } else if (frame->flags & RUBY_FRAME_C && !surplus) {
            struct call_search call = find_call(placing, from, frame->anchor);
            if (call.exact < placing->count) {
                host = call.exact;
                from = host - 1;
                found++;
            } else if (host < placing->count || trace->whole) {
                host = from = call.likely;
            }
        }
        frame->host = host;
    }
    return found;
}

/* How many more entries there are than calls of `rb_vm_exec`. */
static long count_surplus(const struct placing *placing)
{
    long surplus = 0;
    vector_for_each(frame, &placing->trace->managed)
        surplus += (frame->flags & RUBY_FRAME_ENTRY) != 0;
    for (uint32_t i = 0; i < placing->count; i++)
        surplus -= is_vm_exec(placing, i);
    return surplus;
}

/* Without both roots, the leaves must do. They may be one frame apart, which C functions show. */
static long guess_surplus(const struct placing *placing)
{
    long even = count_surplus(placing);
    long best = even;
    long most = place_frames(placing, even);
    for (long surplus = even - 1; surplus <= even + 1; surplus += 2) {
        long found = place_frames(placing, surplus);
        if (found > most) {
            most = found;
            best = surplus;
        }
    }
    return best;
}

static void remove_hidden(struct trace *trace)
{
    size_t kept = 0;
    vector_for_each(frame, &trace->managed) {
        if (frame->flags & RUBY_FRAME_HIDDEN)
            function_release(frame->function);
        else
            trace->managed.items[kept++] = *frame;
    }
    trace->managed.count = kept;
}

/* Compiled code stores its position only before a call that may raise, allocate or call Ruby. */
static void forget_stale_line(struct trace *trace)
{
    struct managed_frame *leaf = trace->managed.items;
    if (!trace->managed.count || leaf->flags & (RUBY_FRAME_C | RUBY_FRAME_GC))
        return;
    for (uint32_t i = 0; i < leaf->host; i++) {
        if (trace->native.items[i].guided)
            leaf->line = 0;
    }
}

void ruby_place(struct runtime_process *process, const struct snapshot *snapshot UNUSED,
                struct trace *trace)
{
    struct placing placing = {process, trace->space, trace, (uint32_t)trace->native.count};
    /* At its exit a thread still points at its context, which has been freed. */
    const struct site *root = vector_last(&trace->native).site;
    if (trace->whole && root && root->kind == SITE_ROOT && !trace->managed.count &&
        !count_surplus(&placing))
        trace->managed_cut = false;
    bool has_roots = trace->whole && !trace->managed_cut;
    /* One call may have finished its frames. More than that, and the walker has missed some. */
    bool has_missed = has_roots && count_surplus(&placing) < (trace->managed.count ? -1 : 0);
    if (has_missed || place_frames(&placing, has_roots ? 0 : guess_surplus(&placing)) < 0) {
        trace_keep_managed(trace, 0);
        trace_cut(trace);
        return;
    }
    if (trace->managed.count && trace->notes[RUBY_NOTE_VM])
        ruby_process_of(process)->vm = trace->notes[RUBY_NOTE_VM];
    forget_stale_line(trace);
    remove_hidden(trace);
}

/*
 * Each address is worked out once, so a frame costs a hash lookup. Only dynamic methods and
 * collectible assemblies are ever freed, and that takes two garbage collections after their last
 * run: one to find them unreachable, and one after their finalizer. So the collector's counters
 * tell whether the code that is there now must be the code that was sampled.
 */
#include <errno.h>

#include "base/clock.h"
#include "base/remarks.h"
#include "base/search.h"
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/dotnet/frame_rules.h"

enum {
    MAX_METHODS_SIZE = 12 << 20, /* with their sites */
    MAX_IMAGES_SIZE = 40 << 20,
    MAX_ASSEMBLIES = 512, /* each may hold a descriptor */

    MAX_CALL_SIZE = 8,
    MAX_STUB_PUSHES = 3,
    STUB_CODE_SIZE = 128,
    PAGE = 4096,
    IN_FUNCLET = 1, /* a managed frame's flag */
};

/* A walk begins with cold caches, so this has all that the usual frame needs. */
struct code_site {
    uint64_t key;
    struct code_site *caller; /* the site that came next, the last time */
    struct function *function;
    uint32_t line;
    uint8_t tier;
    bool in_funclet;
    bool follows_call;
    bool is_settled; /* it is named, can be left, and is never freed */
    struct frame_rules rules;
    struct method *method;
};

static void forget_methods(struct dotnet_state *state)
{
    vector_for_each(method, &state->methods)
        method_destroy(*method);
    vector_for_each(method, &state->gone)
        method_destroy(*method);
    vector_deinit(&state->methods);
    vector_deinit(&state->gone);
    map_deinit(&state->sites);
    arena_deinit(&state->site_memory);
    state->methods_size = 0;
    state->last_site = NULL;
}

void dotnet_destroy_state(void *state)
{
    forget_methods(state);
    dotnet_forget_images(state);
    free(state);
}

static void keep_within_limits(struct dotnet_state *state)
{
    if (state->methods_size + state->site_memory.size +
            state->sites.capacity * sizeof(struct map_entry) >
        MAX_METHODS_SIZE)
        forget_methods(state);
    if (state->images_size > MAX_IMAGES_SIZE || state->assemblies.count > MAX_ASSEMBLIES)
        dotnet_forget_images(state);
}

/* Counts them if that was last done before the snapshot, so that the two counts lie either side. */
static void count_collections(const struct look *look)
{
    enum {
        GENERATION_COUNT = 16,
        GENERATIONS = 5,
        COUNTERS = 40,
        COMPACTING = 8,
        PROMOTING = 16,
    };
    struct dotnet_state *state = look->state;
    if (state->latest.time > look->view->since)
        return;
    uint32_t pid = look->process->pid;
    if (!state->counters) {
        uint64_t globals =
            view_u64(look->view, dotnet_variable(look, look->layout->slot_collector));
        if (view_u64(look->view, globals + GENERATION_COUNT) == GENERATIONS)
            state->counters = view_u64(look->view, globals + COUNTERS);
    }
    uint64_t counts[3];
    int64_t time = clock_monotonic();
    if (!state->counters || !target_read(pid, state->counters, counts, sizeof(counts)))
        return;
    state->earlier = state->latest;
    state->latest = (struct collections){counts[PROMOTING / 8], counts[COMPACTING / 8], time,
                                         clock_monotonic()};
}

static bool could_free_code(struct collections from, struct collections to)
{
    return to.promoting - from.promoting >= 2 || to.compacting - from.compacting >= 2;
}

/* The position of the first method that ends after `address`. */
static size_t search_methods(const struct dotnet_state *state, uint64_t address)
{
    return COUNT_LEADING(i, state->methods.count, state->methods.items[i]->end <= address);
}

/* Takes `method`, in place of those that it overlaps. */
static void add_method(struct dotnet_state *state, struct method *method)
{
    vector_reserve(&state->methods, 1);
    struct method **items = state->methods.items;
    size_t first = search_methods(state, method->start);
    size_t last = first;
    for (; last < state->methods.count && items[last]->start < method->end; last++) {
        items[last]->is_gone = true;
        vector_push(&state->gone, items[last]);
    }
    memmove(items + first + 1, items + last,
            (state->methods.count - last) * vector_item_size(&state->methods));
    items[first] = method;
    state->methods.count += 1 - (last - first);

    const struct function *function = method->function;
    state->methods_size += sizeof(*method) + method->unwind_infos.capacity +
                           method->parts.capacity * vector_item_size(&method->parts);
    if (function)
        state->methods_size += sizeof(*function) + strlen(function->name) + strlen(function->file) +
                               strlen(function->module) +
                               function->line_count * sizeof(function->lines[0]);
}

static bool is_same_method(const struct method *a, const struct method *b)
{
    return a->start == b->start && a->end == b->end && a->function && b->function &&
           a->function->start_line == b->function->start_line &&
           strcmp(a->function->name, b->function->name) == 0 &&
           strcmp(a->function->module, b->function->module) == 0 &&
           span_equal(strbuf_span(&a->unwind_infos), strbuf_span(&b->unwind_infos));
}

/* Whether a method that we know can be used without looking at the process again. */
static bool is_current(const struct look *look, const struct method *method)
{
    if (LIKELY(!method->can_be_freed && method->function))
        return !method->is_gone;
    const struct dotnet_state *state = look->state;
    return !method->is_gone && (method->checked_at >= look->view->since ||
                                (method->function && state->latest.time > look->view->since &&
                                 !could_free_code(method->running, state->latest)));
}

static void judge_layout(const struct look *look, bool is_sound)
{
    struct runtime_process *process = look->process;
    char byte;
    if (!is_sound && !target_read(process->pid, process->bias + look->build->dac_table, &byte, 1)) {
        if (errno == EPERM && !look->state->was_refused)
            remark("process %u: we may not read its memory, so .NET's frames have no names",
                   process->pid);
        look->state->was_refused |= errno == EPERM;
        return;
    }
    runtime_judge_layout(process, is_sound);
}

static enum code_kind find_method(const struct look *look, uint64_t address, struct method **result)
{
    struct dotnet_state *state = look->state;
    size_t i = search_methods(state, address);
    struct method *known = i < state->methods.count && state->methods.items[i]->start <= address
                               ? state->methods.items[i]
                               : NULL;
    *result = known;
    if (known && is_current(look, known))
        return CODE_METHOD;
    struct method *found = NULL;
    enum code_kind kind = dotnet_find_code(look, address, &found);
    if (kind == CODE_UNREADABLE || (found && !found->can_be_freed))
        judge_layout(look, found && found->function);
    if (!found)
        return kind == CODE_METHOD ? CODE_UNREADABLE : kind;
    if (known && is_same_method(known, found)) {
        method_destroy(found);
    } else {
        found->found_at = clock_monotonic();
        add_method(state, *result = found);
    }
    (*result)->checked_at = look->view->since;
    if ((*result)->can_be_freed) {
        /* Again, since collections may have run between the last count and this look. */
        struct collections earlier = state->earlier;
        state->counts_collections = true;
        state->latest.time = 0;
        count_collections(look);
        state->earlier = earlier;
    }
    return CODE_METHOD;
}

/* As much as lies in the address's page and, if it is there, the next. */
static struct region read_code(const struct look *look, uint64_t address, char *room, size_t size)
{
    if (!view_read(look->view, address, room, size)) {
        size = MIN(size, PAGE - address % PAGE);
        size = view_read(look->view, address, room, size) ? size : 0;
    }
    return (struct region){{room, size}, address};
}

static bool follows_call(const struct look *look, const struct walk *walk)
{
    enum {
        DIRECT_CALL_SIZE = 5,
    };
    char room[MAX_CALL_SIZE] = {0};
    struct region code = read_code(look, walk->pc - sizeof(room), room, sizeof(room));
    /* The architecture would doubt a call whose target lies beyond these few bytes. */
    return room[sizeof(room) - DIRECT_CALL_SIZE] == '\xe8' ||
           walk->arch->find_call(code, walk->pc).kind != CALL_NONE;
}

static bool fill_site(const struct look *look, const struct walk *walk, struct code_site *site)
{
    const struct method *method = site->method;
    uint32_t offset = (uint32_t)(walk->pc - !walk->exact - method->start);
    const struct runtime_function *part = &vector_last(&method->parts);
    while (part->begin > offset)
        part--;
    site->in_funclet = part != method->parts.items;
    if (method->function && method->function->line_count)
        site->line = function_find_line(method->function, offset);
    struct span infos = strbuf_span(&method->unwind_infos);
    if (!frame_rules_read(
            (struct span){infos.data + part->unwind_info, infos.length - part->unwind_info},
            offset + !walk->exact - part->begin, &site->rules))
        return false;

    if (!walk->exact) {
        site->follows_call = follows_call(look, walk);
        return true;
    }
    char room[EPILOGUE_MAX_SIZE];
    struct region code = read_code(look, walk->pc, room, sizeof(room));
    frame_rules_in_epilogue(code, method->start, method->end, &site->rules);
    return code.bytes.length;
}

static uint64_t key_of(const struct walk *walk)
{
    return walk->pc << 1 | walk->exact;
}

/* For CODE_METHOD, sets `method`; and `result`, unless the frame's rules cannot be read. */
static enum code_kind find_site(const struct look *look, const struct walk *walk,
                                struct method **method, struct code_site **result)
{
    struct dotnet_state *state = look->state;
    uint64_t key = key_of(walk);
    struct code_site *known = map_get(&state->sites, key);
    *result = known;
    if (LIKELY(known && is_current(look, known->method))) {
        *method = known->method;
        return CODE_METHOD;
    }
    enum code_kind kind = find_method(look, walk->pc - !walk->exact, method);
    if (kind != CODE_METHOD || (known && known->method == *method))
        return kind;
    struct code_site site = {key, .function = (*method)->function, .tier = (uint8_t)(*method)->tier,
                             .method = *method};
    *result = NULL;
    if (!fill_site(look, walk, &site))
        return CODE_METHOD;
    site.is_settled =
        site.function && !site.method->can_be_freed && (walk->exact || site.follows_call);
    *result = map_put(&state->sites, key)->pointer =
        memcpy(arena_alloc(&state->site_memory, sizeof(site)), &site, sizeof(site));
    return CODE_METHOD;
}

/*
 * Whether the frame is still on the live stack, as far as its return address shows. A thread that
 * runs soon makes another just like it.
 */
static bool is_still_running(const struct look *look, struct walk walk,
                             const struct code_site *site)
{
    if (walk.snapshot->state == THREAD_RUNNING)
        return false;
    return site && step_by_frame_rules(&walk, &site->rules) == STEP_ON &&
           view_u64(look->view, walk.sp - sizeof(walk.pc)) == walk.pc;
}

/* Whether code that can be freed, and is there now, was there when the snapshot was taken. */
static bool was_sampled(const struct look *look, const struct walk *walk, struct method *method,
                        const struct code_site *site)
{
    const struct dotnet_state *state = look->state;
    int64_t time = look->view->since;
    bool is_counted = state->earlier.done <= time;
    bool none_freed =
        is_counted && state->latest.time > time && !could_free_code(state->earlier, state->latest);
    /* The first such snapshot, as in a dump, has only the process's start to count from. */
    if (method->found_at > time && !none_freed &&
        (state->earlier.time || !is_still_running(look, *walk, site)))
        return false;
    if (is_counted)
        method->running = state->earlier;
    return true;
}

static bool is_return_address(const struct look *look, struct walk *walk)
{
    struct return_point point = walk_examine(walk, walk->pc);
    if (!point.mapping || point.site)
        return point.call.kind != CALL_NONE;
    struct method *method;
    struct code_site *site;
    return find_site(look, walk, &method, &site) == CODE_METHOD && site && site->follows_call;
}

/* A stub has no frame, but may have pushed a few arguments for the helper that it jumps to. */
static enum step leave_stub(const struct look *look, struct walk *walk, struct trace *trace,
                            uint64_t most_pushes)
{
    trace_add_here(trace,
                   (struct managed_frame){look->build->labels[LABEL_STUB], .tier = TIER_STUB});
    uint64_t sp = walk->sp;
    for (uint64_t pushes = 0; pushes <= most_pushes; pushes++) {
        if (walk_return(walk, sp + (pushes + 1) * sizeof(sp)) == STEP_ON &&
            is_return_address(look, walk))
            return STEP_ON;
    }
    return STEP_STUCK;
}

static enum step leave_unnamed(struct trace *trace)
{
    trace_add_here(trace, (struct managed_frame){0});
    return STEP_STUCK;
}

static enum step leave_other_code(const struct look *look, struct walk *walk, struct trace *trace,
                                  enum code_kind kind)
{
    if (kind == CODE_FREED)
        trace->late_at = walk->snapshot->time;
    if (kind == CODE_FREED || kind == CODE_UNREADABLE)
        return leave_unnamed(trace);
    if (kind == CODE_STUB && walk->exact)
        return leave_stub(look, walk, trace, MAX_STUB_PUSHES);
    char room[STUB_CODE_SIZE];
    struct region code = read_code(look, walk->pc, room, sizeof(room));
    /* Such as the write barrier, which the runtime copies to where it can be patched. */
    if (walk->exact && code_is_frameless(code))
        return leave_stub(look, walk, trace, 0);
    /* An assembly that is being unloaded leaves the runtime's map before it leaves memory. */
    /* What called a method may be freed code too, before we have seen any that can be. */
    return code.bytes.length && !look->state->counts_collections && !trace->managed.count
               ? STEP_DECLINED
               : leave_unnamed(trace);
}

/* Whatever method it was, this holds if the frame pointer points where the rules say that it is
 * saved. */
static enum step leave_doubtful(struct walk *walk, const struct code_site *site)
{
    uint64_t fp;
    return site && site->follows_call && walk_register(walk, walk->arch->fp, &fp) &&
                   step_by_frame_rules(walk, &site->rules) == STEP_ON &&
                   walk->sp == fp + 2 * sizeof(fp)
               ? STEP_ON
               : STEP_STUCK;
}

static inline enum step leave_method(struct walk *walk, struct trace *trace,
                                     const struct code_site *site)
{
    struct managed_frame frame = {site->function, site->line,
                                  .flags = site->in_funclet ? IN_FUNCLET : 0, .tier = site->tier};
    struct managed_frame *last = trace->managed.count ? &vector_last(&trace->managed) : NULL;
    /* A method calls its own `finally` blocks, which does not make two frames of it. */
    if (last && UNLIKELY(last->flags & IN_FUNCLET) && last->function == site->function &&
        last->host + 2 == trace->native.count) {
        last->host++;
        last->flags = frame.flags;
    } else {
        trace_add_here(trace, frame);
    }
    return step_by_frame_rules(walk, &site->rules);
}

/*
 * To stop a thread for a collection, the runtime may replace a return address with that of its own
 * code. Who was to be returned to is then not on the stack.
 */
static bool is_hijacked(const struct look *look, const struct walk *walk)
{
    const struct dotnet_build *build = look->build;
    uint64_t address = walk->pc - look->process->bias;
    return UNLIKELY(address - build->code_start < build->code_end - build->code_start) &&
           module_find_call(look->process->module, address).kind == CALL_NONE;
}

/*
 * To throw for a null reference, the runtime makes up a frame that returns to the faulting
 * instruction. Unlike a call, that leaves the red zone alone.
 */
static bool has_faulted(const struct look *look, struct walk *walk, const struct trace *trace)
{
    if (walk->exact)
        return false;
    const struct site *callee = trace->native.items[trace->native.count - 2].site;
    uint64_t pushed;
    return callee && callee->module == look->process->module &&
           walk_read(walk, walk->sp - sizeof(pushed), &pushed) && pushed != walk->pc;
}

/* Most frames have the caller that they had before, which saves a lookup. */
static const struct code_site *find_settled(struct dotnet_state *state, uint64_t key)
{
    struct code_site *last = state->last_site;
    struct code_site *site = last ? last->caller : NULL;
    if (!site || site->key != key) {
        site = map_get(&state->sites, key);
        site = site && site->is_settled ? site : NULL;
        if (last)
            last->caller = site;
    }
    if (site)
        __builtin_prefetch(site->caller);
    return state->last_site = site;
}

static __attribute__((noinline)) enum step leave_unsettled(const struct look *look,
                                                           struct walk *walk, struct trace *trace)
{
    struct method *method;
    struct code_site *site;
    trace->learnt_at = walk->snapshot->time;
    enum code_kind kind = find_site(look, walk, &method, &site);
    if (kind != CODE_METHOD)
        return leave_other_code(look, walk, trace, kind);
    if (method->can_be_freed && !was_sampled(look, walk, method, site)) {
        trace_add_here(trace, (struct managed_frame){0});
        trace->late_at = walk->snapshot->time;
        return leave_doubtful(walk, site);
    }
    if (site)
        return walk->exact || site->follows_call ? leave_method(walk, trace, site)
                                                 : leave_unnamed(trace);
    trace_add_here(trace, (struct managed_frame){method->function, .tier = (uint8_t)method->tier});
    return STEP_STUCK;
}

enum step dotnet_step(struct runtime_process *process, struct walk *walk, struct trace *trace)
{
    if (UNLIKELY(!process->state))
        process->state = xcalloc(1, sizeof(struct dotnet_state));
    const struct dotnet_build *build = (const struct dotnet_build *)process->build;
    struct look look = {process, build, &build->layout, process->state, &trace->memory};
    if (!trace->managed.count) {
        keep_within_limits(look.state);
        look.state->last_site = NULL;
        if (look.state->counts_collections)
            count_collections(&look);
    }
    bool was_exact = walk->exact;
    walk->exact |= has_faulted(&look, walk, trace);
    const struct code_site *site = find_settled(look.state, key_of(walk));
    enum step step =
        LIKELY(site) ? leave_method(walk, trace, site) : leave_unsettled(&look, walk, trace);
    if (UNLIKELY(step == STEP_DECLINED))
        walk->exact = was_exact;
    return step == STEP_ON && is_hijacked(&look, walk) ? STEP_STUCK : step;
}

/* Recognises HotSpot, and steps through the frames of the code that it generates. */
#include "binary/symbol_lookup.h"
#include "runtimes/hotspot/jvm.h"

static const struct way_out out_of_interpreted = {
    {8, RBP, true}, {INTERPRETED_CALLER_SP, RBP, true}, {0, RBP, true}};

static struct error *recognise(struct module *module, struct runtime_build **build)
{
    struct jvm_build found = {.build.version = "HotSpot"};
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        Elf64_Sym symbol;
        if (!binary_find_export(module->binary, jvm_export_names[i], &symbol))
            return i ? error_create(ERROR_UNSUPPORTED, "this JVM lacks %s", jvm_export_names[i])
                     : NULL;
        found.exports[i] = symbol.st_value;
    }
    TRY(runtime_check_cpu(module, "HotSpot"));
    *build = memcpy(xmalloc(sizeof(found)), &found, sizeof(found));
    return NULL;
}

static void destroy_build(struct runtime_build *base)
{
    struct jvm_build *build = (struct jvm_build *)base;
    function_release(build->collection);
    map_deinit(&build->roles);
    free(build);
}

static void destroy_state(void *state)
{
    jvm_deinit(state);
    free(state);
}

/* NULL if it cannot be read. */
static struct jvm *attach(struct runtime_process *process, struct target_view *memory)
{
    struct jvm_build *build = (struct jvm_build *)process->build;
    if (!build->layout.release && !build->build.distrusted) {
        struct error *error =
            jvm_layout_read(memory, build->exports, process->bias, &build->layout);
        if (error)
            runtime_give_up(process, error);
    }
    if (!build->layout.release)
        return NULL;
    struct jvm *jvm = process->state = xmalloc(sizeof(*jvm));
    *jvm = (struct jvm){build, &build->layout, process->module->binary, process->bias};
    return jvm;
}

static inline bool evaluate(struct walk *walk, struct term term, uint64_t *value)
{
    if (term.base == RSP)
        *value = walk->sp;
    else if (term.base == TERM_UNKNOWN || !walk_register(walk, term.base, value))
        return false;
    *value += (uint64_t)(int64_t)term.offset;
    return !term.is_loaded || walk_read(walk, *value, value);
}

static bool is_generated(const struct jvm *jvm, uint64_t pc)
{
    return jvm->start <= pc && pc < jvm->end;
}

/* The interpreter and the call stub find their frames by the frame pointer alone. */
static bool needs_no_sp(const struct jvm *jvm, uint64_t pc)
{
    return (jvm->interpreter_start <= pc && pc < jvm->interpreter_end) ||
           pc == jvm->call_stub_return;
}

/* Moves to the caller, or changes nothing. Java code preserves no register but the frame pointer.
 */
static inline bool take_way(const struct jvm *jvm, struct walk *walk, const struct way_out *way)
{
    uint64_t pc;
    uint64_t sp;
    uint64_t fp = 0;
    if (!evaluate(walk, way->pc, &pc))
        return false;
    bool has_fp = evaluate(walk, way->fp, &fp);
    if (needs_no_sp(jvm, pc)) {
        if (!has_fp || fp < walk->sp + (walk->exact ? 0 : 16))
            return false;
        if (!evaluate(walk, way->sp, &sp) || sp < walk->sp || sp > fp)
            sp = walk->sp;
    } else if (!evaluate(walk, way->sp, &sp) || sp < walk->sp + !walk->exact) {
        return false;
    }
    walk->pc = pc;
    walk->sp = sp;
    walk->exact = false;
    walk->registers[RBP] = fp;
    walk->known = has_fp ? BIT(RBP) : 0;
    walk->deferred = 0;
    return true;
}

/* Checks the blobs of as many callers as the cache leads to, which spares a system call each. */
static void check_ahead(struct jvm *jvm, const struct walk *from, struct blob *first)
{
    struct blob *blobs[JVM_MAX_CHECKS] = {first};
    size_t count = 1;
    struct walk walk = *from;
    for (int i = 0; i < 4 * JVM_MAX_CHECKS && count < JVM_MAX_CHECKS; i++) {
        const struct spot *spot = map_get(&jvm->spots, spot_key(walk.pc, walk.exact));
        if (!spot)
            break;
        struct blob *blob = spot->blob;
        if (blob && blob != blobs[count - 1] && !blob->is_gone && !jvm_is_fresh(jvm, blob))
            blobs[count++] = blob;
        const struct way_out *way = spot->way_count ? &spot->ways[0] : &out_of_interpreted;
        if ((!spot->way_count && spot->kind != SPOT_INTERPRETED) || !take_way(jvm, &walk, way))
            break;
    }
    jvm_check_blobs(jvm, blobs, count);
}

/*
 * For code that has gone. If it was there just before the sample, it may have gone only after;
 * unless classes were unloaded in between, and none since.
 */
static bool may_have_run(const struct jvm *jvm, const struct blob *blob)
{
    int64_t time = jvm->memory->since;
    return time - blob->checked_at < JVM_RECENT &&
           (blob->unloads == jvm->unloads || time < jvm->calm_since);
}

static const struct spot *renew_spot(struct jvm *jvm, const struct walk *walk,
                                     const struct spot *known)
{
    if (known && !known->blob->is_gone)
        check_ahead(jvm, walk, known->blob);
    if (known && !known->blob->is_gone)
        return known;
    if (jvm->is_gone || !is_generated(jvm, walk->pc))
        return NULL;
    const struct spot *spot = jvm_add_spot(jvm, walk->pc, walk->exact);
    if (spot && spot->blob && known && may_have_run(jvm, known->blob))
        spot->blob->may_be_new = true;
    return spot;
}

/* What is cached, which may be out of date. */
static inline const struct spot *recall_spot(struct jvm *jvm, uint64_t key)
{
    struct spot *last = jvm->last_spot;
    struct spot *spot = last ? last->next : NULL;
    if (UNLIKELY(!spot || spot->key != key || (spot->blob && spot->blob->is_gone))) {
        spot = map_get(&jvm->spots, key);
        if (last && last != spot)
            last->next = spot;
    }
    jvm->last_spot = spot;
    return spot;
}

static inline bool is_usable(const struct jvm *jvm, const struct spot *spot)
{
    return spot && (!spot->blob || jvm_is_fresh(jvm, spot->blob));
}

/* NULL if the walk is not in the JVM's code, or not at an address that a call returns to. */
static inline const struct spot *find_spot(struct jvm *jvm, const struct walk *walk)
{
    const struct spot *spot = recall_spot(jvm, spot_key(walk->pc, walk->exact));
    return LIKELY(is_usable(jvm, spot)) ? spot : renew_spot(jvm, walk, spot);
}

const struct spot *jvm_find_caller(struct jvm *jvm, uint64_t pc)
{
    const struct spot *spot = recall_spot(jvm, spot_key(pc, false));
    if (LIKELY(is_usable(jvm, spot)))
        return spot;
    /* With no stack to read, nothing is checked ahead. */
    static const struct snapshot nothing;
    return renew_spot(jvm, &(struct walk){.arch = ARCH_NATIVE, .snapshot = &nothing, .pc = pc},
                      spot);
}

static bool is_at_caller(struct jvm *jvm, const struct spot *callee, const struct walk *walk)
{
    if (is_generated(jvm, walk->pc))
        return find_spot(jvm, walk);
    /* C calls stubs, but never a method. */
    return callee->blob && callee->blob->kind == BLOB_STUBS &&
           walk_examine(walk, walk->pc).call.kind != CALL_NONE;
}

static bool try_ways(struct jvm *jvm, struct walk *walk, const struct spot *spot)
{
    for (size_t i = 0; i < spot->way_count; i++) {
        struct walk tried = *walk;
        if (!take_way(jvm, &tried, &spot->ways[i]))
            continue;
        tried.exact = spot->blob && spot->blob->kind == BLOB_SAFEPOINT;
        if (is_at_caller(jvm, spot, &tried)) {
            *walk = tried;
            return true;
        }
    }
    return false;
}

static enum step mark_unread(struct trace *trace)
{
    trace_add_here(trace, (struct managed_frame){0});
    return STEP_STUCK;
}

void jvm_add_interpreted(struct trace *trace, const struct method *method, uint64_t index)
{
    if (!method) {
        mark_unread(trace);
        return;
    }
    trace_add_here(trace,
                   (struct managed_frame){method->function, jvm_method_line(method, index),
                                          .tier = method->is_native ? TIER_JNI : TIER_INTERPRETED});
}

/* While its frame is made, the method is in RBX. */
static void add_entering(struct jvm *jvm, struct walk *walk, struct trace *trace)
{
    struct method_clues clues = {0};
    bool is_known = walk_register(walk, RBX, &clues.method);
    jvm_add_interpreted(trace, is_known ? jvm_interpreted_method(jvm, &clues) : NULL, 0);
}

static inline enum step leave(struct jvm *jvm, struct walk *walk, const struct way_out *way)
{
    return take_way(jvm, walk, way) && is_generated(jvm, walk->pc) ? STEP_ON : STEP_STUCK;
}

static enum step step_interpreted(struct jvm *jvm, struct walk *walk, struct trace *trace)
{
    uint64_t fp;
    if (!walk_register(walk, RBP, &fp) || fp < walk->sp)
        return mark_unread(trace);
    if (UNLIKELY(walk->exact && fp - walk->sp < INTERPRETED_SIZE)) {
        add_entering(jvm, walk, trace);
        struct way_out way = out_of_interpreted;
        if (fp == walk->sp)
            way.sp = (struct term){.base = R13};
        return leave(jvm, walk, &way);
    }
    struct method_clues clues;
    uint64_t bytecode;
    if (!walk_read(walk, fp + (uint64_t)INTERPRETED_METHOD, &clues.method) ||
        !walk_read(walk, fp + (uint64_t)INTERPRETED_CACHE, &clues.cache) ||
        !walk_read(walk, fp + (uint64_t)INTERPRETED_BYTECODE, &bytecode))
        return walk->exact ? mark_unread(trace) : STEP_STUCK; /* the copy of the stack ends here */
    if (!clues.cache)
        return mark_unread(trace);
    const struct method *method = jvm_interpreted_method(jvm, &clues);
    /* The frame's place is saved only for calls. Between them it is in R13. */
    uint64_t live;
    if (method && walk_register(walk, R13, &live) && live - method->code < method->code_size)
        bytecode = live;
    jvm_add_interpreted(trace, method, method ? bytecode - method->code : 0);
    return leave(jvm, walk, &out_of_interpreted);
}

static enum step step_out_of_java(struct jvm *jvm, struct walk *walk)
{
    static const uint8_t saved[] = {RBX, R12, R13, R14, R15};
    uint64_t fp;
    struct way_out way = way_out_of_frame(RBP, 16);
    if (!walk_register(walk, RBP, &fp) || !take_way(jvm, walk, &way))
        return STEP_STUCK;
    for (size_t i = 0; i < ARRAY_SIZE(saved); i++)
        walk_defer(walk, saved[i], fp + (uint64_t)CALL_STUB_SAVED - i * sizeof(uint64_t));
    return STEP_ON;
}

inline void jvm_add_frames(const struct jvm *jvm, const struct spot *spot, struct trace *trace)
{
    if (UNLIKELY(spot->blob->may_be_new && jvm->memory->since < spot->blob->found_at)) {
        mark_unread(trace);
        return;
    }
    for (size_t i = 0; i < spot->frame_count; i++)
        trace_add_here(trace, (struct managed_frame){spot->frames[i].function, spot->frames[i].line,
                                                     .inlined = i + 1 < spot->frame_count,
                                                     .tier = spot->tier});
}

/* The same as `leave`, but quicker, for the usual frame. */
static inline enum step leave_fixed(struct jvm *jvm, struct walk *walk, const struct spot *spot)
{
    uint64_t sp = walk->sp + (uint64_t)spot->blob->frame_size;
    walk->known = walk->deferred = 0;
    walk_defer(walk, RBP, sp - 2 * sizeof(uint64_t));
    return walk_return(walk, sp) == STEP_ON && is_generated(jvm, walk->pc) ? STEP_ON : STEP_STUCK;
}

static enum step step_parked(struct jvm *jvm, struct walk *walk, const struct spot *spot,
                             struct trace *trace)
{
    jvm->has_parked = true;
    if (jvm_step_through_chunks(jvm, walk, trace))
        return STEP_ON;
    jvm_add_frames(jvm, spot, trace);
    return STEP_STUCK;
}

static enum step step_from(struct jvm *jvm, struct walk *walk, struct trace *trace)
{
    const struct spot *spot = find_spot(jvm, walk);
    if (UNLIKELY(spot && spot->kind == SPOT_DEOPTIMISED)) {
        uint64_t slot = walk->sp + (uint64_t)(int64_t)spot->blob->original_pc;
        const struct blob *blob = spot->blob;
        spot = walk_read(walk, slot, &walk->pc) ? find_spot(jvm, walk) : NULL;
        spot = spot && spot->blob == blob ? spot : NULL;
    }
    switch (spot ? spot->kind : SPOT_BAD) {
    case SPOT_FIXED:
        jvm_add_frames(jvm, spot, trace);
        return leave_fixed(jvm, walk, spot);
    case SPOT_PARKED:
        return step_parked(jvm, walk, spot, trace);
    case SPOT_TRIED:
        jvm_add_frames(jvm, spot, trace);
        return try_ways(jvm, walk, spot) ? STEP_ON : STEP_STUCK;
    case SPOT_INTERPRETED:
        return try_ways(jvm, walk, spot) ? STEP_ON : step_interpreted(jvm, walk, trace);
    case SPOT_ENTERING:
        add_entering(jvm, walk, trace);
        return try_ways(jvm, walk, spot) ? STEP_ON : STEP_STUCK;
    case SPOT_CALL_STUB:
        return step_out_of_java(jvm, walk);
    default:
        return mark_unread(trace);
    }
}

static enum step step(struct runtime_process *process, struct walk *walk, struct trace *trace)
{
    struct jvm *jvm = process->state ? process->state : attach(process, &trace->memory);
    if (UNLIKELY(!jvm))
        return mark_unread(trace);
    if (!trace->managed.count)
        jvm_refresh(jvm, &trace->memory);
    if (UNLIKELY(!is_generated(jvm, walk->pc)))
        return jvm->heap_count ? STEP_DECLINED : mark_unread(trace);
    size_t count = trace->managed.count;
    size_t lessons = jvm->lessons;
    enum step step = step_from(jvm, walk, trace);
    if (UNLIKELY(jvm->has_parked && !jvm->has_sought_chunks)) {
        jvm->has_sought_chunks = true;
        if (jvm_read_chunk_layout(jvm))
            process->layout =
                (struct span){(const char *)&jvm->chunk_layout, sizeof(jvm->chunk_layout)};
    }
    if (UNLIKELY(jvm->lessons != lessons))
        trace->learnt_at = trace->memory.since;
    if (UNLIKELY(trace->managed.count > count && !trace->managed.items[count].function) &&
        jvm->calm_since > trace->memory.since)
        trace->late_at = trace->memory.since;
    return step;
}

/* The rest of the JVM is work that Java code asked for, and is shown beneath it. */
static bool is_machinery(const struct runtime_build *build UNUSED, const struct site *site UNUSED,
                         const char *symbol)
{
    return symbol && (span_starts_with(span_of(symbol), "JavaCalls::") ||
                      span_starts_with(span_of(symbol), "_ZN9JavaCalls"));
}

const struct runtime_type hotspot_runtime = {
    .kind = FRAME_JAVA,
    .recognise = recognise,
    .destroy_build = destroy_build,
    .destroy_state = destroy_state,
    .walker = &hotspot_walker,
    .is_walker_lazy = true,
    .step = step,
    .place = jvm_mark_collection,
    .explain_wait = jvm_explain_wait,
    .is_machinery = is_machinery,
};

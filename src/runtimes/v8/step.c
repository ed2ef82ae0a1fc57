/* Unwinds one frame of V8's builtins or generated code, and names what runs in it. */
#include "base/cursor.h"
#include "base/search.h"
#include "runtimes/v8/arm64.h"
#include "runtimes/v8/code.h"
#include "runtimes/v8/frame.h"
#include "runtimes/v8/heap.h"
#include "unwind/arch/x86_64.h"

/* Of what is known of one process. */
#define KNOWN_SIZE MiB(16)

enum {
    /* A layout is given up on if that many frames have no name before so many have one. */
    TRIAL_UNNAMED = 2000,
    TRIAL_NAMED = 20,

    MAX_SITE_FRAMES = 1 << 16,
    CLOSURE_TYPES = 17, /* constructors have their own */
    BYTECODE_OFFSET_REGISTER = ARCH_ARM64 ? 19 : 9,
    BYTECODE_REGISTER = ARCH_ARM64 ? 20 : R12,
};

/* What is worked out once for an address in the builtins. */
union builtin_site {
    uint64_t packed;
    struct {
        uint32_t index;
        struct v8_shape shape;
    };
};

static void forget_sites(struct v8_process *known)
{
    map_deinit(&known->sites);
    vector_deinit(&known->site_frames);
}

static void forget(struct v8_process *known)
{
    forget_sites(known);
    v8_forget_codes(known);
    v8_forget_functions(known);
    known->size = 0;
}

void v8_destroy_process(void *state)
{
    struct v8_process *known = state;
    forget(known);
    map_deinit(&known->copies);
    free(known);
}

/* A word of the frame that `fp` points at; 0 if it lies beyond the top of the stack. */
static uint64_t read_slot(const struct v8_frame *frame, int offset)
{
    uint64_t address = frame->fp + (uint64_t)offset;
    uint64_t word;
    return address >= frame->walk->sp && walk_read(frame->walk, address, &word) ? word : 0;
}

static bool is_of_type(const struct v8_frame *frame, uint32_t type)
{
    return frame->marker == 2 * (uint64_t)type;
}

/* Moving on. */

/* On arm64, V8's frames do not say where they end, which C++ needs to know. */
static enum step arrive(struct walk *walk)
{
    const struct site *site = ARCH_ARM64 ? walk_examine(walk, walk->pc).site : NULL;
    return !site || site->kind != SITE_RULES || walk_find_stack_pointer(walk) ? STEP_ON
                                                                              : STEP_STUCK;
}

static enum step leave_frame(const struct v8_frame *frame)
{
    static const unsigned saved[] = {R12, R13, R14, R15, RBX};
    struct walk *walk = frame->walk;
    if (frame->fp < walk->sp)
        return STEP_STUCK;
    walk->known = 0;
    walk_defer(walk, ARCH_FP, frame->fp);
    for (size_t i = 0; !ARCH_ARM64 && v8_is_entry(frame->marker) && i < ARRAY_SIZE(saved); i++)
        walk_defer(walk, saved[i], frame->fp + (uint64_t)V8_FP_SAVED_REGISTERS - 8 * i);
    enum step step = walk_return(walk, frame->fp + V8_FP_RETURN + sizeof(uint64_t));
    return step == STEP_ON ? arrive(walk) : step;
}

/* Where a frameless shape says that the caller is, if there is code there; else 0. */
static uint64_t find_return(struct walk *walk, struct v8_shape shape)
{
    uint64_t pc = 0;
    if (shape.kind == V8_ON_STACK)
        walk_read(walk, walk->sp + shape.where * sizeof(pc), &pc);
    else if (shape.kind == V8_IN_REGISTER && walk->exact)
        walk_register(walk, shape.where, &pc);
    pc &= ~walk->signature_bits;
    return pc && address_space_find(walk->space, pc - 1) ? pc : 0;
}

static enum step leave_frameless(struct walk *walk, struct v8_shape shape, uint64_t pc)
{
    walk_arrive(walk, pc,
                walk->sp + (shape.kind == V8_ON_STACK ? (shape.where + 1U) * sizeof(pc) : 0));
    return arrive(walk);
}

/* Naming. */

static void add(const struct v8_frame *frame, const struct v8_function *function, uint32_t line,
                enum code_tier tier, bool inlined)
{
    if (function && function->is_wasm)
        return;
    struct runtime_build *build = &frame->reader.build->base;
    build->sound_walks += function != NULL;
    build->torn_walks += !function;
    trace_add_here(frame->trace, (struct managed_frame){
                                     .function = function ? function->function : NULL,
                                     .line = line,
                                     .inlined = inlined,
                                     .tier = function && !function->script ? TIER_BUILTIN : tier});
}

static void add_label(const struct v8_frame *frame, struct function *label, enum code_tier tier)
{
    trace_add_here(frame->trace, (struct managed_frame){.function = label, .tier = tier});
}

/* The function that the walker saw in this frame; or NULL. */
static const struct v8_function *take_note(const struct v8_frame *frame)
{
    struct span *report = &frame->trace->report;
    uint64_t wanted = (frame->fp - frame->walk->snapshot->registers[ARCH_SP]) / 8;
    for (struct cursor cursor = cursor_of(*report);;) {
        struct report_item item;
        *report = (struct span){(const char *)cursor.at, cursor_left(&cursor)};
        cursor_read(&cursor, &item, sizeof(item));
        uint64_t height = item.value >> V8_ADDRESS_BITS << V8_DETAIL_BITS | item.detail;
        if (item.kind == REPORT_FAULT)
            continue;
        if (cursor.failed || item.kind != REPORT_FRAME || height > wanted)
            return NULL;
        if (height == wanted)
            return v8_find_function(&frame->reader, item.value & (BIT(V8_ADDRESS_BITS) - 1),
                                    item.number);
    }
}

/*
 * For want of a note, what the frame's closure stands for now. Another closure may have taken its
 * place, so it must have the frame's bytecode; or be a builtin, since those do not come and go.
 */
static const struct v8_function *read_closure(const struct v8_frame *frame)
{
    const struct v8_reader *reader = &frame->reader;
    uint64_t closure = read_slot(frame, V8_FP_CLOSURE);
    /* One that has been moved has its new address in place of its map, and is otherwise intact. */
    if (v8_is_pointer(v8_word(reader, closure, 0)) &&
        v8_type_of(reader, closure) - reader->layout->type_closure >= CLOSURE_TYPES)
        return NULL;
    uint64_t shared = v8_word(reader, closure, reader->layout->closure_shared);
    const struct v8_function *function = v8_read_function(reader, shared);
    uint64_t bytecode = v8_find_bytecode(reader, shared);
    return function &&
                   (!function->script || (bytecode && bytecode == read_slot(frame, V8_FP_BYTECODE)))
               ? function
               : NULL;
}

static bool has_closure(const struct v8_frame *frame)
{
    return v8_is_pointer(frame->marker) && v8_is_pointer(read_slot(frame, V8_FP_CLOSURE));
}

/* A frame is told its offset only before a call, while a handler keeps it in a register. */
static uint32_t find_interpreted_line(const struct v8_frame *frame, const struct function *function)
{
    const struct snapshot *snapshot = frame->walk->snapshot;
    uint64_t slot = read_slot(frame, V8_FP_BYTECODE_OFFSET);
    uint64_t offset = slot >> 32;
    if (!slot || (uint32_t)slot)
        return 0;
    if (frame->reader.known->sample.is_in_handler && frame->trace->native.count == 2 &&
        snapshot->registers[BYTECODE_REGISTER] == read_slot(frame, V8_FP_BYTECODE))
        offset = snapshot->registers[BYTECODE_OFFSET_REGISTER];
    /* It counts from the tagged pointer, and is one less at the function's entry. */
    uint64_t first = frame->reader.layout->bytecode_start - 1;
    return function_find_line(function, (uint32_t)(MAX(offset, first) - first));
}

static void add_optimized(const struct v8_frame *frame, const struct v8_code *code)
{
    const struct walk *walk = frame->walk;
    uint64_t address = walk->exact ? walk->pc : v8_code_undivert(code, walk->pc) - 1;
    const struct v8_code_entry *entry = v8_code_entry_at(code, address);
    uint32_t line = entry ? entry->line : code->function->function->start_line;
    for (int32_t i = entry ? entry->inlining : -1; i >= 0;) {
        const struct v8_inlining *inlining = &code->inlinings.items[i];
        add(frame, inlining->function, line, code->tier, true);
        line = inlining->call_line;
        i = inlining->caller;
    }
    add(frame, code->function, line, code->tier, false);
}

static void add_baseline(const struct v8_frame *frame, struct v8_code *code,
                         const struct v8_function *function)
{
    const struct v8_code_entry *entry =
        v8_code_entry_at(code, frame->walk->pc - !frame->walk->exact);
    /* Until the frame is built, the function that was noted is the caller's. */
    bool is_own = function && code->bytecode == read_slot(frame, V8_FP_BYTECODE);
    if (is_own && !code->function)
        code->function = function;
    bool has_line = is_own && entry;
    add(frame, function, has_line ? function_find_line(function->function, entry->line) : 0,
        TIER_SPARKPLUG, false);
}

/* `function` is the noted one, or NULL. */
static void add_compiled(const struct v8_frame *frame, const struct v8_function *function)
{
    struct v8_code *code =
        v8_find_code(&frame->reader, frame->walk->pc - !frame->walk->exact, function);
    if (v8_code_is_optimized(code)) {
        add_optimized(frame, code);
        return;
    }
    if (code && code->tier == TIER_NONE)
        return;
    function = function ? function : read_closure(frame);
    if (code) {
        add_baseline(frame, code, function);
        return;
    }
    /* The code has gone, and may have had functions inlined. */
    frame->trace->late_at = frame->walk->snapshot->time;
    if (function)
        add(frame, NULL, 0, TIER_NONE, true);
    add(frame, function, 0, TIER_NONE, false);
}

/* Generated code. */

static void add_and_keep_compiled(const struct v8_frame *frame, bool is_always_framed)
{
    size_t first = frame->trace->managed.count;
    const struct v8_function *function = take_note(frame);
    add_compiled(frame, function);
    if (function && is_always_framed)
        v8_keep_site(frame, 0, first);
}

/* Whether it is worth finding out if the frame has been built. */
static bool may_be_frameless(const struct v8_frame *frame)
{
    /* Each call within WebAssembly would add the same label, and it has no header to find. */
    if (!frame->walk->exact || is_of_type(frame, frame->reader.layout->frame_wasm))
        return false;
    return ARCH_ARM64 || !v8_is_marker(frame->marker) ||
           find_return(frame->walk, (struct v8_shape){V8_ON_STACK, 0}) ||
           find_return(frame->walk, (struct v8_shape){V8_ON_STACK, 1});
}

static enum step step_in_generated(const struct v8_frame *frame)
{
    const struct v8_reader *reader = &frame->reader;
    struct walk *walk = frame->walk;
    bool is_always_framed = !walk->exact;
    if (may_be_frameless(frame)) {
        const struct v8_function *noted = has_closure(frame) ? take_note(frame) : NULL;
        struct v8_code *code = v8_find_code(reader, walk->pc, noted);
        code = code || !noted ? code : v8_find_code(reader, walk->pc, NULL);
        struct v8_shape shape = v8_code_shape(reader, code, walk->pc);
        uint64_t pc = find_return(walk, shape);
        /* Sparkplug's code does not say whose it is, so these few instructions are the caller's. */
        if ((pc || !has_closure(frame)) && v8_code_is_optimized(code))
            add(frame, code->function, code->function->function->start_line, code->tier, false);
        if (pc)
            return leave_frameless(walk, shape, pc);
        is_always_framed = shape.kind == V8_FRAMED;
    }
    if (is_of_type(frame, reader->layout->frame_wasm))
        add_label(frame, reader->build->wasm, TIER_WASM);
    else if (is_of_type(frame, reader->layout->frame_regexp))
        add_label(frame, reader->build->regexp, TIER_REGEXP);
    else if (has_closure(frame))
        add_and_keep_compiled(frame, is_always_framed);
    else if (frame->marker && !v8_is_marker(frame->marker) && !v8_is_pointer(frame->marker))
        return STEP_DECLINED;
    return leave_frame(frame);
}

/* Builtins. */

static union builtin_site find_builtin_site(const struct v8_frame *frame, uint64_t pc)
{
    struct v8_build *build = frame->reader.build;
    const struct map_entry *entry = map_find(&build->builtin_sites, pc);
    if (LIKELY(entry))
        return (union builtin_site){entry->value};
    size_t after = COUNT_LEADING(i, build->builtins.count, build->builtins.items[i].start <= pc);
    union builtin_site site = {0};
    site.index = after ? (uint32_t)after - 1 : 0;
    struct region code = binary_segment_at(frame->reader.process->module->binary, pc);
    site.shape = (ARCH_ARM64 ? v8_find_arm64_shape : v8_find_shape)(code, pc, false);
    map_put(&build->builtin_sites, pc)->value = site.packed;
    return site;
}

static void add_builtin(const struct v8_frame *frame, struct v8_builtin *builtin)
{
    if (builtin->role != V8_BUILTIN_WORK)
        return;
    if (!builtin->function)
        builtin->function = function_create_label(FRAME_JAVASCRIPT, builtin->name);
    add_label(frame, builtin->function, TIER_BUILTIN);
}

/* The frame is an interpreted function's, a builtin function's, or one that a builtin works on. */
static void add_called(const struct v8_frame *frame, struct v8_builtin *builtin)
{
    bool is_interpreted =
        builtin->role == V8_BUILTIN_INTERPRETER || builtin->role == V8_BUILTIN_UNKNOWN;
    uint64_t bytecode = is_interpreted ? read_slot(frame, V8_FP_BYTECODE) : 0;
    if (bytecode && v8_add_interpreted_site(frame, bytecode)) {
        struct managed_frame *added = &vector_last(&frame->trace->managed);
        added->line = find_interpreted_line(frame, added->function);
        return;
    }
    const struct v8_function *noted = take_note(frame);
    const struct v8_function *function = noted ? noted : read_closure(frame);
    if (builtin->role == V8_BUILTIN_WORK && (!function || function->script))
        add_builtin(frame, builtin);
    if (builtin->role == V8_BUILTIN_WORK && !function)
        return;
    if (!function)
        frame->trace->late_at = frame->walk->snapshot->time;
    if (!function || !function->script || !is_interpreted) {
        add(frame, function, 0, TIER_NONE, false);
        return;
    }
    size_t first = frame->trace->managed.count;
    add(frame, function, find_interpreted_line(frame, function->function), TIER_IGNITION, false);
    if (noted && v8_is_pointer(bytecode) && builtin->role == V8_BUILTIN_INTERPRETER)
        v8_keep_site(frame, bytecode, first);
}

/* `pc` is by the binary's addresses. */
static enum step step_in_builtin(const struct v8_frame *frame, uint64_t pc)
{
    struct v8_build *build = frame->reader.build;
    union builtin_site site = find_builtin_site(frame, pc);
    struct v8_builtin unknown = {.role = V8_BUILTIN_UNKNOWN};
    struct v8_builtin *builtin =
        build->builtins.count ? &build->builtins.items[site.index] : &unknown;
    uint64_t caller = find_return(frame->walk, site.shape);
    if (frame->walk->exact)
        frame->reader.known->sample.is_in_handler = caller && builtin->role == V8_BUILTIN_HANDLER;
    if (!caller && has_closure(frame))
        add_called(frame, builtin);
    else
        add_builtin(frame, builtin);
    return caller ? leave_frameless(frame->walk, site.shape, caller) : leave_frame(frame);
}

static void begin_sample(const struct runtime_process *process, struct trace *trace,
                         struct v8_sample *sample)
{
    struct cursor cursor = cursor_of(trace->report);
    struct report_item item;
    cursor_read(&cursor, &item, sizeof(item));
    sample->has_begun = true;
    sample->collection = v8_find_collection(process, trace);
    if (item.kind != REPORT_ANCHOR)
        return;
    trace->report = cursor_bytes(&cursor, cursor_left(&cursor));
    trace_set_known(trace, item.value);
    sample->epoch = item.value;
    sample->settled_epoch = sample->collection ? 0 : item.value;
}

enum step v8_step(struct runtime_process *process, struct walk *walk, struct trace *trace)
{
    const struct site *site = vector_last(&trace->native).site;
    if (site && site->kind != SITE_NO_RULES)
        return STEP_DECLINED;
    if (UNLIKELY(!process->state))
        process->state = xcalloc(1, sizeof(struct v8_process));
    struct v8_build *build = (struct v8_build *)process->build;
    struct v8_frame frame = {
        {process, build, &build->layout, process->state, &trace->memory, walk->snapshot->tid},
        walk,
        trace};
    if (!walk_register(walk, ARCH_FP, &frame.fp))
        return STEP_STUCK;
    if (!frame.reader.known->sample.has_begun)
        begin_sample(process, trace, &frame.reader.known->sample);
    enum step step = site ? STEP_DECLINED : v8_step_through_sites(&frame);
    if (step != STEP_DECLINED)
        return step;
    frame.marker = read_slot(&frame, V8_FP_MARKER);
    if (site) {
        bool is_before = !walk->exact || (trace->native.count == 1 && walk->snapshot->in_syscall);
        return step_in_builtin(&frame, site->address + is_before);
    }
    uint64_t in_binary = v8_find_in_copy(&frame);
    return in_binary ? step_in_builtin(&frame, in_binary) : step_in_generated(&frame);
}

/* After the walk. */

void v8_place(struct runtime_process *process, const struct snapshot *snapshot, struct trace *trace)
{
    struct v8_process *known = process->state;
    uint32_t collection = known && known->sample.has_begun ? known->sample.collection
                                                           : v8_find_collection(process, trace);
    if (collection)
        trace_insert(trace, ((const struct v8_build *)process->build)->collection, collection);
    if (!known)
        return;
    if (known->sample.has_begun && (!known->sample.epoch || known->sample.has_learnt))
        trace->learnt_at = snapshot->time;
    known->sample = (struct v8_sample){0};
    if (UNLIKELY(known->size > KNOWN_SIZE || known->site_frames.count > MAX_SITE_FRAMES)) {
        (known->size > KNOWN_SIZE ? forget : forget_sites)(known);
        trace_set_known(trace, 0);
    }
    struct runtime_build *build = process->build;
    char byte;
    if (UNLIKELY(build->sound_walks < TRIAL_NAMED && build->torn_walks >= TRIAL_UNNAMED)) {
        /* A process that has ended shows nothing about the layout. */
        build->torn_walks = 0;
        if (target_read(process->pid, snapshot->pc, &byte, 1))
            runtime_give_up(process, error_create(ERROR_UNSUPPORTED,
                                                  "this build of %s is not laid out as we expect",
                                                  build->version));
    }
}

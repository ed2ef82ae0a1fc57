/*
 * Which native frames run Python's. Before 3.11 there are no anchors, but each frame has a call of
 * the evaluation loop to itself, so the two are paired off.
 */
#include "base/cursor.h"
#include "binary/symbol_lookup.h"
#include "runtimes/python/python.h"

enum {
    LAST_WITHOUT_ANCHORS = 10,
    LONGEST_LOOP = 1 << 20,
};

/*
 * A compiler sets a function's rare paths apart, under a symbol that stripping removes. Most of the
 * loop's conditional jumps that leave it go there.
 */
static uint64_t find_cold_part(struct module *module, const Elf64_Sym *loop)
{
    struct span code = binary_bytes_from(module->binary, loop->st_value);
    code.length = MIN(code.length, MIN(loop->st_size, LONGEST_LOOP));
    CLEANUP(map_deinit) struct map votes = {0};
    struct map_entry best = {.value = 3};
    for (size_t i = 0; i + 6 <= code.length; i++) {
        struct cursor cursor = cursor_at(code, i);
        if ((cursor_u16(&cursor) & 0xf0ff) != 0x800f)
            continue;
        uint64_t target = loop->st_value + i + 6 + (uint64_t)(int32_t)cursor_u32(&cursor);
        if (target - loop->st_value < loop->st_size || !binary_is_code(module->binary, target))
            continue;
        struct map_entry *vote = map_put(&votes, module_site(module, target)->function_start);
        if (++vote->value > best.value)
            best = *vote;
        if (best.value > 16)
            break;
    }
    return best.key;
}

void python_find_loop(struct module *module, struct python_build *build)
{
    Elf64_Sym loop;
    if (!binary_find_symbol(module->binary, "_PyEval_EvalFrameDefault", STT_FUNC, &loop))
        return;
    build->loop = loop.st_value;
    /* Compilers for arm64 do not, unless they are told to. */
    if (module->arch == &arch_x86_64)
        build->cold_loop = find_cold_part(module, &loop);
}

static bool is_loop(const struct runtime_process *process, const struct native_frame *frame)
{
    const struct python_build *build = (const void *)process->build;
    const struct site *site = frame->site;
    return site && site->module == process->module && site->function_start &&
           (site->function_start == build->loop || site->function_start == build->cold_loop);
}

/* A walk that was cut has not reached the anchor of its last frames. They are the next loop's. */
static void place_unanchored(const struct runtime_process *process, struct trace *trace)
{
    struct managed_frame *frames = trace->managed.items;
    size_t first = trace->managed.count;
    while (first && !frames[first - 1].anchor)
        first--;
    uint32_t host = first ? frames[first - 1].host + 1 : 0;
    while (host < trace->native.count && !is_loop(process, &trace->native.items[host]))
        host++;
    for (; first < trace->managed.count && host < trace->native.count; first++)
        frames[first].host = host;
}

void python_place(struct runtime_process *process, const struct snapshot *snapshot UNUSED,
                  struct trace *trace)
{
    size_t frames = trace->managed.count;
    if (frames &&
        ((const struct python_build *)process->build)->layout.minor > LAST_WITHOUT_ANCHORS) {
        place_unanchored(process, trace);
        return;
    }
    size_t loops = 0;
    vector_for_each(frame, &trace->native)
        loops += is_loop(process, frame);
    /* This is how a wrong layout usually shows: it finds no thread. */
    if (loops && !frames)
        trace_cut(trace);
    /*
     * Only the innermost loop can have other than one frame. It may not have linked its own yet, or
     * may run a generator to which others, without loops, are passing an exception on.
     */
    size_t hosted =
        trace->whole && !trace->managed_cut && loops <= frames + 1 ? frames + 1 - loops : 1;
    size_t placed = 0;
    for (uint32_t i = 0; i < trace->native.count; i++) {
        if (!is_loop(process, &trace->native.items[i]))
            continue;
        for (; hosted && placed < frames; hosted--)
            trace->managed.items[placed++].host = i;
        hosted = 1;
    }
}

/* With `-X perf`, each call of the loop passes through a stub that keeps one word on the stack. */
enum step python_step(struct runtime_process *process, struct walk *walk, struct trace *trace)
{
    const struct site *callee =
        trace->native.count > 1 ? trace->native.items[trace->native.count - 2].site : NULL;
    uint64_t word;
    if (walk->exact || !callee || callee->module != process->module ||
        !walk_read(walk, walk->sp + sizeof(word), &word))
        return STEP_DECLINED;
    struct return_point point = walk_examine(walk, word);
    if (!point.site || point.site->module != process->module || point.call.kind == CALL_NONE)
        return STEP_DECLINED;
    if (walk_register(walk, walk->arch->fp, &word) && word == walk->sp)
        walk_defer(walk, walk->arch->fp, walk->sp);
    return walk_return(walk, walk->sp + 2 * sizeof(word));
}

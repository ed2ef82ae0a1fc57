/*
 * Steps through the frames that a virtual thread has left in the heap, as the walker copied them.
 * They lie as they did on the stack, but what pointed into the stack now counts words from itself,
 * or from its frame.
 */
#include "runtimes/hotspot/jvm.h"

enum outcome {
    OUTCOME_WHOLE,
    OUTCOME_CUT, /* the frames so far are sound */
    OUTCOME_TORN,
};

/* Places are offsets into the copy. */
struct chunk {
    struct span copy;
    uint64_t size; /* more than was copied, if the walker reached a limit */
    uint64_t sp;   /* with the frame's link beneath it */
    uint64_t base; /* the same, before an interpreted callee made room for its variables */
    bool is_short; /* something was wanted from beyond the copy */
};

static uint64_t word_at(struct chunk *chunk, uint64_t place)
{
    struct cursor cursor = cursor_at(chunk->copy, place);
    uint64_t word = cursor_u64(&cursor);
    chunk->is_short |= cursor.failed;
    return word;
}

static uint64_t slot_of(struct chunk *chunk, uint64_t fp, int offset)
{
    return word_at(chunk, fp + (uint64_t)(int64_t)offset);
}

static bool step_interpreted(struct jvm *jvm, struct chunk *chunk, struct trace *trace)
{
    uint64_t link = chunk->sp - CHUNK_LINK_SIZE;
    uint64_t fp = link + 8 * word_at(chunk, link);
    if (fp < chunk->sp + INTERPRETED_SIZE || fp > chunk->size - CHUNK_LINK_SIZE)
        return false;
    struct method_clues clues = {slot_of(chunk, fp, INTERPRETED_METHOD),
                                 slot_of(chunk, fp, INTERPRETED_CACHE)};
    uint64_t bytecode = slot_of(chunk, fp, INTERPRETED_BYTECODE);
    uint64_t variables = fp + 8 * slot_of(chunk, fp, INTERPRETED_VARIABLES);
    chunk->base = fp + 8 * slot_of(chunk, fp, INTERPRETED_CALLER_SP);
    if (chunk->is_short || !clues.cache || variables <= fp)
        return false;
    const struct method *method = jvm_interpreted_method(jvm, &clues);
    jvm_add_interpreted(trace, method, method ? bytecode - method->code : 0);
    chunk->sp = variables + 8 >= chunk->size ? chunk->size : fp + CHUNK_LINK_SIZE;
    return chunk->sp == chunk->size || (chunk->base >= chunk->sp && chunk->base < chunk->size);
}

static bool step_compiled(struct jvm *jvm, struct chunk *chunk, const struct spot *spot,
                          struct trace *trace)
{
    const struct blob *blob = spot->blob;
    if (spot->kind == SPOT_DEOPTIMISED)
        spot = jvm_find_caller(jvm, slot_of(chunk, chunk->base, blob->original_pc));
    if (!spot || spot->kind != SPOT_FIXED || spot->blob != blob || blob->kind != BLOB_COMPILED)
        return false;
    jvm_add_frames(jvm, spot, trace);
    uint64_t end = chunk->base + (uint64_t)blob->frame_size;
    chunk->sp = chunk->base = end + CHUNK_LINK_SIZE >= chunk->size ? chunk->size : end;
    return end <= chunk->size + CHUNK_LINK_SIZE;
}

/*
 * Each frame must be in a call to Java code. One that waits for a monitor has only just been
 * frozen, and its thread's stack has the same frames still.
 */
static enum outcome add_chunk(struct jvm *jvm, struct span copy, uint64_t size, struct trace *trace)
{
    struct chunk chunk = {copy, size, CHUNK_LINK_SIZE, CHUNK_LINK_SIZE};
    while (chunk.sp < size) {
        const struct spot *spot = jvm_find_caller(jvm, word_at(&chunk, chunk.sp - 8));
        bool is_sound =
            spot && (spot->blob ? step_compiled(jvm, &chunk, spot, trace)
                                : spot->is_after_invoke && step_interpreted(jvm, &chunk, trace));
        if (!is_sound)
            return chunk.is_short && copy.length < size ? OUTCOME_CUT : OUTCOME_TORN;
    }
    return OUTCOME_WHOLE;
}

static struct report_item next_item(struct cursor *report)
{
    struct report_item item;
    cursor_read(report, &item, sizeof(item));
    return report->failed ? (struct report_item){REPORT_END, WALKER_TORN} : item;
}

static enum outcome add_chunks(struct jvm *jvm, struct cursor *report, struct trace *trace)
{
    struct report_item item = next_item(report);
    /* The JVM plants its barrier only if it has left some frames. */
    enum outcome outcome = item.kind == REPORT_FRAME ? OUTCOME_WHOLE : OUTCOME_TORN;
    while (item.kind == REPORT_FRAME && outcome == OUTCOME_WHOLE) {
        uint64_t size = item.number;
        strbuf_set_length(&jvm->chunk, 0);
        while ((item = next_item(report)).kind == REPORT_PART)
            strbuf_add_span(&jvm->chunk, cursor_bytes(report, item.number));
        outcome = add_chunk(jvm, strbuf_span(&jvm->chunk), size, trace);
    }
    if (item.kind != REPORT_END || item.detail == WALKER_TORN)
        return OUTCOME_TORN;
    return outcome == OUTCOME_WHOLE && item.detail == WALKER_CUT ? OUTCOME_CUT : outcome;
}

/* For its last few instructions, the frames are both in the heap and on the stack. */
static bool is_yielding(const struct trace *trace)
{
    if (!trace->managed.count || !trace->native.items[0].guided)
        return false;
    const struct managed_frame *leaf = &trace->managed.items[0];
    return leaf->tier == TIER_JNI &&
           (!leaf->function ||
            strcmp(leaf->function->name, "jdk.internal.vm.Continuation.doYield") == 0);
}

bool jvm_step_through_chunks(struct jvm *jvm, struct walk *walk, struct trace *trace)
{
    struct cursor report = cursor_of(trace->report);
    trace->report = span_of("");
    struct report_item entry = next_item(&report);
    /* The entry must be on this very stack, and beyond the barrier. */
    uint64_t word;
    if (entry.kind != REPORT_ANCHOR || entry.value < walk->sp ||
        !walk_read(walk, entry.value, &word) || is_yielding(trace))
        return false;
    size_t count = trace->managed.count;
    enum outcome outcome = add_chunks(jvm, &report, trace);
    if (outcome == OUTCOME_TORN)
        trace_keep_managed(trace, count);
    if (outcome != OUTCOME_WHOLE)
        return false;
    walk->pc = jvm->entry_return;
    walk->sp = entry.value;
    walk->known = walk->deferred = 0;
    return true;
}

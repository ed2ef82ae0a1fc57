/* Works out, once for each address, which frames are there and how to reach their caller. */
#include "runtimes/hotspot/jvm.h"

/* How many instructions to follow. */
enum {
    INTERPRETER_BUDGET = 64,
    STUB_BUDGET = 400,
};

static void add_way(struct spot *spot, struct way_out way)
{
    spot->ways[spot->way_count++] = way;
}

static enum ending add_followed_way(struct spot *spot, struct code_range code, uint64_t pc,
                                    unsigned budget)
{
    struct way_out way;
    enum ending ending = follow_to_end(&code, pc, budget, &way);
    if (ending != ENDING_UNKNOWN)
        add_way(spot, way);
    return ending;
}

static bool follows_call(struct jvm *jvm, uint64_t pc)
{
    char bytes[16];
    uint64_t start = pc - sizeof(bytes);
    if (!view_read(jvm->memory, start, bytes, sizeof(bytes)))
        return false;
    /* `find_call` knows only the direct calls that stay within what it is given. */
    struct region code = {{bytes, sizeof(bytes)}, start};
    return bytes[sizeof(bytes) - 5] == '\xe8' || arch_x86_64.find_call(code, pc).kind != CALL_NONE;
}

/* It begins by dropping the stack to the continuation's entry: mov rsp, [r15 + ...] */
static bool is_return_barrier(struct jvm *jvm, uint64_t pc)
{
    struct instruction first;
    return follow_decode(jvm->memory, pc, &first) && first.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           first.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER &&
           first.operands[0].reg.value == ZYDIS_REGISTER_RSP &&
           first.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           first.operands[1].mem.base == ZYDIS_REGISTER_R15;
}

/* It begins by putting back the stack pointer that it had: mov ..., [rbp - 16] */
static bool is_after_invoke(struct jvm *jvm, uint64_t pc)
{
    struct instruction first;
    return follow_decode(jvm->memory, pc, &first) && first.info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           first.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           first.operands[1].mem.base == ZYDIS_REGISTER_RBP &&
           first.operands[1].mem.disp.value == INTERPRETED_LAST_SP;
}

static void plan_interpreter(struct jvm *jvm, uint64_t pc, struct spot *spot)
{
    struct code_range code = {jvm->memory, jvm->interpreter_start, jvm->interpreter_end,
                              STYLE_INTERPRETER};
    bool is_entering = add_followed_way(spot, code, pc, INTERPRETER_BUDGET) == ENDING_ENTER;
    spot->kind = is_entering ? SPOT_ENTERING : SPOT_INTERPRETED;
    spot->is_after_invoke = is_after_invoke(jvm, pc);
}

static void plan_stub(struct jvm *jvm, uint64_t pc, bool is_exact, struct spot *spot)
{
    const struct blob *blob = spot->blob;
    if (!is_exact && !follows_call(jvm, pc)) {
        spot->kind = is_return_barrier(jvm, pc) ? SPOT_PARKED : SPOT_BAD;
        return;
    }
    spot->kind = SPOT_TRIED;
    if (blob->frame_size && !is_exact)
        add_way(spot, way_out_of_frame(RSP, blob->frame_size));
    struct code_range code = {jvm->memory, blob->start, blob->end,
                              blob->kind == BLOB_ADAPTER ? STYLE_ADAPTER : STYLE_STUB};
    add_followed_way(spot, code, pc, STUB_BUDGET);
    if (blob->frame_size && is_exact)
        add_way(spot, way_out_of_frame(RSP, blob->frame_size));
    /* Code that never sets the frame pointer would seem to be its caller's caller's. */
    if (!spot->way_count && blob->kind == BLOB_STUBS)
        add_way(spot, way_out_of_frame(RBP, 16));
}

static void plan_body(struct jvm *jvm, uint64_t pc, struct spot *spot)
{
    const struct blob *blob = spot->blob;
    struct code_range code = {jvm->memory, blob->start, blob->end};
    spot->kind = SPOT_TRIED;
    add_way(spot, follow_body(&code, pc, blob->frame_size));
    if (blob->kind == BLOB_NATIVE)
        add_way(spot, way_out_of_frame(RBP, 16));
}

static void plan_interrupted(struct jvm *jvm, uint64_t pc, struct spot *spot)
{
    const struct blob *blob = spot->blob;
    spot->kind = SPOT_TRIED;
    struct way_out way;
    if (pc <= blob->entry || !blob->frame_size) {
        add_way(spot, way_out_of_call());
    } else if (pc < blob->frame_complete) {
        if (follow_prologue(jvm->memory, blob->entry, pc, &way))
            add_way(spot, way);
    } else {
        plan_body(jvm, pc, spot);
    }
}

static void plan_method(struct jvm *jvm, uint64_t pc, bool is_exact, struct spot *spot)
{
    const struct blob *blob = spot->blob;
    if (is_exact) {
        plan_interrupted(jvm, pc, spot);
    } else if (blob->kind == BLOB_COMPILED && (pc == blob->deopt || pc == blob->deopt_handle)) {
        spot->kind = SPOT_DEOPTIMISED;
    } else if (blob->frame_size && jvm_has_point(jvm, blob, pc)) {
        spot->kind = SPOT_FIXED;
        add_way(spot, way_out_of_frame(RSP, blob->frame_size));
    } else if (blob->frame_size && follows_call(jvm, pc)) {
        /* A call that cannot stop the thread has no point, and may have pushed registers. */
        plan_body(jvm, pc, spot);
    }
}

/* Returns how many frames it has. */
static size_t plan(struct jvm *jvm, uint64_t pc, bool is_exact, struct spot *spot,
                   struct spot_frame *frames)
{
    if (jvm->interpreter_start <= pc && pc < jvm->interpreter_end) {
        plan_interpreter(jvm, pc, spot);
        return 0;
    }
    if (pc == jvm->call_stub_return && !is_exact) {
        spot->kind = SPOT_CALL_STUB;
        return 0;
    }
    const struct blob *blob = spot->blob = jvm_find_blob(jvm, pc - !is_exact);
    if (!blob)
        return 0;
    spot->tier = blob->tier;
    if (blob->kind < BLOB_COMPILED) {
        plan_stub(jvm, pc, is_exact, spot);
        frames[0] = (struct spot_frame){0};
        if (spot->kind == SPOT_BAD)
            return 0;
        frames[0].function = spot->kind == SPOT_PARKED ? jvm_label(jvm, "[virtual thread]")
                                                       : jvm_name_stub(jvm, blob, pc - !is_exact);
        return 1;
    }
    /* A method ends in stubs, through which it calls others before they are compiled. */
    if (is_exact && blob->kind == BLOB_COMPILED && pc >= blob->stubs) {
        spot->kind = SPOT_TRIED;
        add_way(spot, way_out_of_call());
        return 0;
    }
    plan_method(jvm, pc, is_exact, spot);
    if (spot->kind == SPOT_BAD || spot->kind == SPOT_DEOPTIMISED)
        return 0;
    return jvm_read_scopes(jvm, blob, pc, is_exact, frames);
}

const struct spot *jvm_add_spot(struct jvm *jvm, uint64_t pc, bool is_exact)
{
    struct spot planned = {spot_key(pc, is_exact)};
    struct spot_frame frames[JVM_MAX_INLINED];
    size_t count = plan(jvm, pc, is_exact, &planned, frames);
    if (planned.kind == SPOT_BAD)
        return NULL;
    /* All that was read is worthless if the code, or the process, went meanwhile. */
    if (planned.blob)
        jvm_check_blobs(jvm, &planned.blob, 1);
    if (planned.blob && planned.blob->is_gone)
        return NULL;
    planned.frame_count = (uint16_t)count;
    struct spot *spot = arena_alloc(&jvm->arena, sizeof(*spot) + count * sizeof(*frames));
    *spot = planned;
    bool is_named = true;
    for (size_t i = 0; i < count; i++) {
        spot->frames[i] = frames[i];
        is_named &= frames[i].function != NULL;
    }
    if (is_named)
        map_put(&jvm->spots, spot->key)->pointer = spot;
    return spot;
}

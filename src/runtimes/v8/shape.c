#include "runtimes/v8/shape.h"

#include "unwind/arch/x86_64_decode.h"

enum {
    COMPILED_STEPS = 24,
    BUILTIN_STEPS = 600,
    MAX_PATHS = 32,
    MAX_TARGETS = 128,
    MAX_PUSHES = 8,
    REGISTERS = 16,
    /* The height of the stack pointer after a change that we cannot follow. */
    LOST = -(1 << 24),
};

/* Each shape here says where a value was at the start. V8_FRAMED stands for nowhere. */
struct path {
    uint64_t pc;
    int32_t height; /* in words, above the first stack pointer */
    struct v8_shape registers[REGISTERS];
    struct {
        int32_t height;
        struct v8_shape origin;
    } pushes[MAX_PUSHES]; /* the last few */
    uint32_t push_count;
};

struct search {
    struct region code;
    bool compiled;
    struct path waiting[MAX_PATHS];
    size_t waiting_count;
    uint64_t targets[MAX_TARGETS];
    size_t target_count;
    struct v8_shape answer;
};

enum verdict {
    GO_ON,
    DEAD_END,
    SETTLED,
};

static struct v8_shape top_of(const struct path *path)
{
    for (uint32_t back = 1; back <= MIN(path->push_count, MAX_PUSHES); back++) {
        uint32_t i = (path->push_count - back) % MAX_PUSHES;
        if (path->pushes[i].height == path->height)
            return path->pushes[i].origin;
    }
    if (path->height < 0 || path->height > UINT8_MAX)
        return (struct v8_shape){V8_FRAMED};
    return (struct v8_shape){V8_ON_STACK, (uint8_t)path->height};
}

static int register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_64_number_of(operand->reg.value) : -1;
}

static bool is_copy(const struct instruction *instruction, int to, int from)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           register_of(&instruction->operands[0]) == to &&
           register_of(&instruction->operands[1]) == from;
}

static bool is_new_target(struct search *search, uint64_t target)
{
    for (size_t i = 0; i < search->target_count; i++)
        if (search->targets[i] == target)
            return false;
    if (search->target_count == MAX_TARGETS)
        return false;
    search->targets[search->target_count++] = target;
    return true;
}

static enum verdict settle(struct search *search, struct v8_shape shape)
{
    search->answer = shape;
    return SETTLED;
}

static enum verdict jump(struct search *search, struct path *path,
                         const struct instruction *instruction)
{
    uint64_t target = instruction->target;
    bool is_within = target - search->code.address < search->code.bytes.length;
    if (!is_within && !(search->compiled && target) && search->answer.kind == V8_FRAMED)
        search->answer = top_of(path);
    bool is_new = is_within && is_new_target(search, target);
    if (instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP) {
        path->pc = target;
        return is_new ? GO_ON : DEAD_END;
    }
    if (is_new && search->waiting_count < MAX_PATHS) {
        search->waiting[search->waiting_count] = *path;
        search->waiting[search->waiting_count++].pc = target;
    }
    return GO_ON;
}

static enum verdict push(struct search *search, struct path *path, int source)
{
    struct instruction next;
    if (source == RBP && x86_64_decode(search->code, path->pc, &next) && is_copy(&next, RBP, RSP))
        return settle(search, top_of(path));
    uint32_t i = path->push_count++ % MAX_PUSHES;
    path->pushes[i].height = --path->height;
    path->pushes[i].origin = source < 0 ? (struct v8_shape){V8_FRAMED} : path->registers[source];
    return GO_ON;
}

static void compute(struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *source = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    int target = register_of(&instruction->operands[0]);
    struct v8_shape moved = {V8_FRAMED};
    if (mnemonic == ZYDIS_MNEMONIC_MOV && register_of(source) >= 0)
        moved = path->registers[register_of(source)];
    else if (mnemonic == ZYDIS_MNEMONIC_MOV && source->type == ZYDIS_OPERAND_TYPE_MEMORY &&
             source->mem.base == ZYDIS_REGISTER_RSP && !source->mem.index &&
             !source->mem.disp.value)
        moved = top_of(path);
    uint64_t written = x86_64_written_by(instruction);
    for (int i = 0; i < REGISTERS; i++)
        if (written & BIT(i))
            path->registers[i] = moved;
    if (!(written & BIT(RSP)))
        return;
    bool adds = mnemonic == ZYDIS_MNEMONIC_ADD;
    if (target == RSP && (adds || mnemonic == ZYDIS_MNEMONIC_SUB) &&
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
        source->imm.value.u < -LOST / BUILTIN_STEPS) {
        path->height += (int32_t)(source->imm.value.u / 8) * (adds ? 1 : -1);
    } else {
        path->height = LOST;
        path->push_count = 0;
    }
}

static enum verdict follow(struct search *search, struct path *path)
{
    struct instruction instruction;
    if (!x86_64_decode(search->code, path->pc, &instruction))
        return DEAD_END;
    path->pc = instruction.next;
    ZydisMnemonic mnemonic = instruction.info.mnemonic;
    int first = instruction.info.operand_count_visible ? register_of(&instruction.operands[0]) : -1;
    if (is_copy(&instruction, RBP, RSP)) {
        path->height++;
        return settle(search, top_of(path));
    }
    /* A frame is dropped by `leave`, by `pop`, or before a tail call by a plain load. */
    if (x86_64_written_by(&instruction) & BIT(RBP) || is_copy(&instruction, RSP, RBP) ||
        (mnemonic == ZYDIS_MNEMONIC_CALL && search->compiled))
        return settle(search, (struct v8_shape){V8_FRAMED});
    if (instruction.info.meta.category == ZYDIS_CATEGORY_COND_BR || mnemonic == ZYDIS_MNEMONIC_JMP)
        return jump(search, path, &instruction);
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_RET:
        return settle(search, top_of(path));
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD2:
        return DEAD_END;
    case ZYDIS_MNEMONIC_CALL:
        return GO_ON;
    case ZYDIS_MNEMONIC_PUSH:
        return push(search, path, first);
    case ZYDIS_MNEMONIC_POP:
        if (first >= 0)
            path->registers[first] = top_of(path);
        path->height++;
        return GO_ON;
    default:
        compute(path, &instruction);
        return GO_ON;
    }
}

struct v8_shape v8_find_shape(struct region code, uint64_t pc, bool compiled)
{
    struct search search = {code, compiled};
    struct path path = {pc};
    for (size_t i = 0; i < REGISTERS; i++)
        path.registers[i] = (struct v8_shape){V8_IN_REGISTER, (uint8_t)i};
    for (int steps = compiled ? COMPILED_STEPS : BUILTIN_STEPS; steps; steps--) {
        enum verdict verdict = follow(&search, &path);
        if (verdict == SETTLED || (verdict == DEAD_END && !search.waiting_count))
            break;
        if (verdict == DEAD_END)
            path = search.waiting[--search.waiting_count];
    }
    return search.answer;
}

/* What is read from V8's machine code on arm64. shape.c and v8.c do the same for x86-64. */
#include "runtimes/v8/arm64.h"

#include "base/map.h"
#include "base/vector.h"
#include "unwind/arch/arm64_decode.h"

enum {
    STEP = ARM64_INSTRUCTION_SIZE,
    MAX_INSTRUCTIONS = 400,
    MAX_COMPILED_INSTRUCTIONS = 32,
};

/* One way forward through the code. */
struct path {
    uint64_t pc;
    int64_t sp;           /* from where it was */
    bool has_lost_sp;     /* it moved by an amount that we do not know */
    struct v8_shape link; /* where what the link register holds now was at first */
    bool has_pushed;      /* the link register's first value, at `pushed_at` */
    int64_t pushed_at;
};

static const struct v8_shape framed = {V8_FRAMED};

static struct v8_shape load_link(const struct path *path, int64_t at)
{
    if (path->has_pushed && at == path->pushed_at)
        return (struct v8_shape){V8_IN_REGISTER, X30};
    return at >= 0 && at / 8 <= UINT8_MAX ? (struct v8_shape){V8_ON_STACK, (uint8_t)(at / 8)}
                                          : framed;
}

static void run(struct path *path, const struct arm64_instruction *instruction)
{
    bool is_on_stack =
        instruction->from == ARM64_SP && instruction->other == ARM64_ZERO && !path->has_lost_sp;
    bool moves_link = is_on_stack && (instruction->to == X30 || instruction->second == X30);
    int64_t slot = path->sp + instruction->immediate + (instruction->to == X30 ? 0 : 8);
    if (instruction->operation == ARM64_STORE && moves_link && path->link.kind == V8_IN_REGISTER) {
        path->has_pushed = true;
        path->pushed_at = slot;
    }
    if (instruction->written & BIT(X30))
        path->link =
            instruction->operation == ARM64_LOAD && moves_link ? load_link(path, slot) : framed;
    if (instruction->written & BIT(ARM64_SP)) {
        bool is_sum = instruction->operation == ARM64_ADD;
        path->sp += is_sum ? instruction->immediate : instruction->step;
        path->has_lost_sp |= !is_on_stack || (!is_sum && !instruction->step);
    }
    path->pc += STEP;
}

/* True once the answer is sure. Until then it may be set to what a way out suggests. */
static bool decide(const struct path *path, const struct arm64_instruction *instruction,
                   struct region code, bool compiled, struct v8_shape *answer)
{
    enum arm64_operation operation = instruction->operation;
    bool builds_frame =
        operation == ARM64_ADD && instruction->to == X29 && instruction->from == ARM64_SP;
    if (builds_frame || operation == ARM64_RETURN) {
        *answer = path->link;
        return true;
    }
    if (instruction->written & BIT(X29) ||
        (instruction->written & BIT(ARM64_SP) && instruction->from == X29) ||
        (operation == ARM64_CALL && compiled)) {
        *answer = framed;
        return true;
    }
    bool is_beyond = instruction->target - code.address >= code.bytes.length;
    if (operation == ARM64_JUMP && is_beyond && !compiled && answer->kind == V8_FRAMED)
        *answer = path->link;
    return false;
}

struct v8_shape v8_find_arm64_shape(struct region code, uint64_t pc, bool compiled)
{
    size_t most = compiled ? MAX_COMPILED_INSTRUCTIONS : MAX_INSTRUCTIONS;
    struct v8_shape answer = framed;
    CLEANUP(vector_deinit) VECTOR(struct path) paths = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    vector_push(&paths, (struct path){pc, .link = {V8_IN_REGISTER, X30}});
    while (paths.count) {
        struct path path = paths.items[--paths.count];
        while (seen.count < most && !map_put(&seen, path.pc)->value++) {
            struct arm64_instruction instruction = arm64_decode(code, path.pc);
            if (instruction.operation == ARM64_TRAP)
                break;
            if (decide(&path, &instruction, code, compiled, &answer))
                return answer;
            run(&path, &instruction);
            if (instruction.operation == ARM64_JUMP)
                path.pc = instruction.target;
            if (instruction.operation == ARM64_BRANCH) {
                vector_push(&paths, path);
                vector_last(&paths).pc = instruction.target;
            }
        }
    }
    return answer;
}

uint32_t v8_find_arm64_counter(struct region code)
{
    enum {
        REACH = 4 * STEP, /* of the load before the addition, and of the store after it */
    };
    uint32_t found = 0;
    size_t count = 0;
    for (uint64_t at = code.address; at - code.address < code.bytes.length; at += STEP) {
        struct arm64_instruction sum = arm64_decode(code, at);
        if (sum.operation != ARM64_ADD || sum.size != 4 || sum.immediate != 1 ||
            sum.from == ARM64_ZERO)
            continue;
        int64_t loaded = 0;
        int64_t stored = 0;
        for (uint64_t distance = REACH; distance; distance -= STEP) {
            struct arm64_instruction before = arm64_decode(code, at - distance);
            struct arm64_instruction after = arm64_decode(code, at + distance);
            if (before.operation == ARM64_LOAD && before.size == 4 && before.to == sum.from)
                loaded = before.immediate;
            if (after.operation == ARM64_STORE && after.size == 4 && after.to == sum.to)
                stored = after.immediate;
        }
        if (loaded > 0 && loaded == stored) {
            found = (uint32_t)loaded;
            count++;
        }
    }
    return count == 1 ? found : 0;
}

uint32_t v8_find_arm64_addend(struct region code)
{
    int64_t constants[ARM64_NO_REGISTER] = {0};
    int64_t total = 0;
    for (uint64_t at = code.address;; at += STEP) {
        struct arm64_instruction instruction = arm64_decode(code, at);
        if (instruction.operation >= ARM64_CALL)
            return instruction.operation == ARM64_JUMP && total > 0 ? (uint32_t)total : 0;
        if (instruction.operation == ARM64_ADD && instruction.to == X0 && instruction.from == X0)
            total += instruction.immediate + constants[instruction.other];
        else if (instruction.operation == ARM64_ADD && instruction.from == ARM64_ZERO &&
                 instruction.other == ARM64_ZERO && instruction.to < ARM64_SP)
            constants[instruction.to] = (int32_t)instruction.immediate;
        else if (instruction.written)
            return 0;
    }
}

/*
 * Infers unwind rules from arm64 code, as x86_64_infer.c does: by running forwards to a return.
 * Failing that, it runs from the prologue. The vDSO and the PLT have no rules here, nor has musl.
 *
 * A call overwrites the link register. So a path that runs past a call which never returns, and on
 * into the next function, has no return address that we know, and concludes nothing.
 */
#include "base/map.h"
#include "base/vector.h"
#include "unwind/arch/arm64_decode.h"

#define STEP ((uint64_t)ARM64_INSTRUCTION_SIZE)
#define PUSH_FOR_LINKER 0xa9bf7bf0 /* stp x16,x30,[sp,#-16]! */

enum {
    WORD = 8,
    REGISTERS = ARM64_PC,
    MAX_INSTRUCTIONS = 4000,
    MAX_MENDING_INSTRUCTIONS = 100,
    MAX_PROLOGUE = 24,
    MAX_STORES = 16,
    MAX_FUNCTION_SIZE = 64 << 10,
    MAX_PROLOGUES = 4,
};

/* In terms of the registers and memory that the frame has now. */
struct value {
    enum {
        UNKNOWN,
        SUM,    /* register `base`, which may be ARM64_ZERO, plus `offset` */
        LOADED, /* the word at that address */
    } kind;
    int base;
    int64_t offset;
};

/* One way forward through the code. */
struct path {
    uint64_t pc;
    struct value registers[REGISTERS];
    struct {
        struct value address, value;
    } stores[MAX_STORES];
    size_t store_count;
};

static bool is_same(struct value a, struct value b)
{
    return a.kind && a.kind == b.kind && a.base == b.base && a.offset == b.offset;
}

static bool is_constant(struct value value)
{
    return value.kind == SUM && value.base == ARM64_ZERO;
}

static struct value plus(struct value value, uint64_t offset)
{
    if (value.kind != SUM)
        return offset ? (struct value){UNKNOWN} : value;
    return (struct value){SUM, value.base, (int64_t)((uint64_t)value.offset + offset)};
}

static struct value value_in(const struct path *path, uint8_t number)
{
    return number < REGISTERS ? path->registers[number]
                              : (struct value){number == ARM64_ZERO ? SUM : UNKNOWN, ARM64_ZERO};
}

/* from + other + immediate; or from - other. */
static struct value sum_of(const struct path *path, const struct arm64_instruction *instruction)
{
    struct value from = value_in(path, instruction->from);
    struct value other = value_in(path, instruction->other);
    bool subtracts = instruction->operation == ARM64_SUBTRACT;
    if (is_constant(other))
        return plus(from, subtracts ? -(uint64_t)other.offset
                                    : (uint64_t)other.offset + (uint64_t)instruction->immediate);
    return is_constant(from) && !subtracts ? plus(other, (uint64_t)from.offset)
                                           : (struct value){UNKNOWN};
}

static struct value load(const struct path *path, struct value address)
{
    if (address.kind != SUM)
        return (struct value){UNKNOWN};
    for (size_t i = path->store_count; i--;) {
        if (is_same(path->stores[i].address, address))
            return path->stores[i].value;
    }
    /* With the list full, we may have missed a store to this place. */
    if (path->store_count == MAX_STORES)
        return (struct value){UNKNOWN};
    return (struct value){LOADED, address.base, address.offset};
}

/* Only the saving of a register that the caller owns is worth following. */
static void store(struct path *path, struct value address, uint8_t number)
{
    bool is_saved =
        number == X30 || (number >= X19 && number <= X29 &&
                          is_same(path->registers[number], (struct value){SUM, number}));
    bool is_on_stack = address.kind == SUM && (address.base == ARM64_SP || address.base == X29);
    if (is_saved && is_on_stack && path->store_count < MAX_STORES) {
        path->stores[path->store_count].address = address;
        path->stores[path->store_count++].value = path->registers[number];
    }
}

static void set(struct path *path, uint8_t number, struct value value)
{
    if (number < REGISTERS)
        path->registers[number] = value;
}

static void forget(struct path *path, uint64_t registers)
{
    for (int i = 0; i < REGISTERS; i++) {
        if (registers & BIT(i))
            path->registers[i] = (struct value){UNKNOWN};
    }
}

static void forget_at_call(struct path *path)
{
    forget(path, ~(ARM64_PRESERVED | BIT(ARM64_SP)));
}

static void run(struct path *path, const struct arm64_instruction *instruction)
{
    enum arm64_operation operation = instruction->operation;
    struct value sum = sum_of(path, instruction);
    struct value base = plus(value_in(path, instruction->from), (uint64_t)instruction->step);
    struct value old = value_in(path, instruction->to);
    bool is_whole = instruction->size == WORD;
    if (operation == ARM64_STORE && is_whole) {
        store(path, sum, instruction->to);
        store(path, plus(sum, WORD), instruction->second);
    }
    forget(path, instruction->written);
    path->pc += STEP;
    if (operation == ARM64_CALL) {
        forget_at_call(path);
    } else if (operation == ARM64_LOAD && is_whole) {
        set(path, instruction->to, load(path, sum));
        set(path, instruction->second, load(path, plus(sum, WORD)));
    } else if ((operation == ARM64_ADD || operation == ARM64_SUBTRACT) && is_whole) {
        set(path, instruction->to, sum);
    } else if (operation == ARM64_INSERT && is_constant(old)) {
        uint64_t kept = (uint64_t)old.offset & ~(UINT64_C(0xffff) << instruction->shift);
        old.offset = (int64_t)(kept | (uint64_t)instruction->immediate << instruction->shift);
        set(path, instruction->to, old);
    }
    if (instruction->step)
        set(path, instruction->from, base);
}

static struct path begin_path(uint64_t pc)
{
    struct path path = {pc};
    for (int i = 0; i < REGISTERS; i++)
        path.registers[i] = (struct value){SUM, i};
    return path;
}

static struct cfi_rule describe_register(struct value value, int number, struct value cfa)
{
    struct cfi_rule rule = {CFI_UNDEFINED, (uint8_t)number};
    if (value.kind == SUM && !value.offset && value.base < REGISTERS) {
        rule.kind = value.base == number ? CFI_SAME : CFI_IS_REGISTER;
        rule.source = value.base == number ? 0 : (uint8_t)value.base;
    } else if (value.kind == LOADED && value.base == cfa.base && value.offset < cfa.offset &&
               value.offset > cfa.offset - INT32_MAX) {
        rule.kind = CFI_AT_OFFSET;
        rule.offset = (int32_t)(value.offset - cfa.offset);
    }
    return rule;
}

/* Makes rules of a path that is about to leave, for the address in register `link`. */
static bool conclude(const struct path *path, uint8_t link, struct cfi_row *row)
{
    struct value cfa = path->registers[ARM64_SP];
    if (cfa.kind != SUM || (cfa.base != ARM64_SP && cfa.base != X29) || cfa.offset < 0 ||
        cfa.offset > INT32_MAX)
        return false;
    struct cfi_rule return_address = describe_register(value_in(path, link), X30, cfa);
    if (return_address.kind == CFI_UNDEFINED)
        return false;
    row->cfa = (struct cfi_rule){CFI_IS_REGISTER, .source = (uint8_t)cfa.base,
                                 .offset = (int32_t)cfa.offset};
    row->return_address = return_address;
    row->signal_frame = row->count = 0;
    for (int i = X19; i <= X29; i++) {
        struct cfi_rule rule = describe_register(path->registers[i], i, cfa);
        if (rule.kind != CFI_SAME)
            row->rules[row->count++] = rule;
    }
    return true;
}

static bool is_within(struct region code, uint64_t address)
{
    return address - code.address < code.bytes.length;
}

static bool raises_stack(struct arm64_instruction instruction)
{
    return (instruction.from == ARM64_SP && instruction.step > 0) ||
           (instruction.operation == ARM64_ADD && instruction.to == ARM64_SP &&
            instruction.from == ARM64_SP && instruction.immediate > 0);
}

/* Whether the jump at `pc`, which we cannot follow, ends an epilogue or a PLT stub. */
static bool is_tail_call(struct region code, uint64_t pc, const struct arm64_instruction *jump)
{
    uint64_t last = pc - STEP;
    bool authenticates = (arm64_word_at(code, last) & 0xffffff9f) == 0xd503239f ||
                         (arm64_word_at(code, last) & 0xffffffbf) == 0xd503219f;
    struct arm64_instruction before = arm64_decode(code, authenticates ? last - STEP : last);
    return raises_stack(before) ||
           (jump->from == X17 && before.operation == ARM64_ADD && before.to == X16);
}

struct search {
    struct region code;
    size_t most_instructions;
    bool crosses_calls;
};

static bool run_to_return(struct search search, struct path path, struct cfi_row *row)
{
    CLEANUP(vector_deinit) VECTOR(struct path) paths = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    vector_push(&paths, path);
    while (paths.count) {
        path = paths.items[--paths.count];
        while (seen.count < search.most_instructions && !map_put(&seen, path.pc)->value++) {
            struct arm64_instruction instruction = arm64_decode(search.code, path.pc);
            enum arm64_operation operation = instruction.operation;
            if (operation == ARM64_JUMP && is_within(search.code, instruction.target) &&
                instruction.target) {
                path.pc = instruction.target;
                continue;
            }
            if (operation == ARM64_RETURN && conclude(&path, instruction.from, row))
                return true;
            if (operation == ARM64_JUMP && is_tail_call(search.code, path.pc, &instruction) &&
                conclude(&path, X30, row))
                return true;
            if (operation == ARM64_RETURN || operation == ARM64_JUMP || operation == ARM64_TRAP ||
                (operation == ARM64_CALL && !search.crosses_calls))
                break;
            run(&path, &instruction);
            if (operation == ARM64_BRANCH) {
                vector_push(&paths, path);
                vector_last(&paths).pc = instruction.target;
            }
        }
    }
    return false;
}

/* Where the straight stretch of code that leads to `pc` begins. */
static uint64_t find_stretch(struct region code, uint64_t pc)
{
    uint64_t start = pc;
    while (pc - start < MAX_PROLOGUE * STEP &&
           arm64_decode(code, start - STEP).operation < ARM64_CALL)
        start -= STEP;
    return start;
}

/* The rule for a register, given a path that began at the function's entry. */
static struct cfi_rule describe_saved(const struct path *path, int number)
{
    struct value callers = {SUM, number};
    struct value place = is_same(path->registers[number], callers) ? callers : (struct value){0};
    for (size_t i = 0; i < path->store_count && !place.kind; i++) {
        struct value address = path->stores[i].address;
        if (is_same(path->stores[i].value, callers))
            place = (struct value){LOADED, address.base, address.offset};
    }
    return describe_register(place, number, (struct value){SUM, ARM64_SP});
}

/* Makes rules of a path that began at the function's entry, if it has made a frame. */
static bool conclude_from_entry(const struct path *path, struct cfi_row *row)
{
    /* A frame pointer serves even after a step that could not tell the stack pointer. */
    struct value fp = path->registers[X29];
    uint8_t base = fp.kind == SUM && fp.base == ARM64_SP ? X29 : ARM64_SP;
    struct value depth = path->registers[base];
    struct cfi_rule return_address = describe_saved(path, X30);
    if (depth.kind != SUM || depth.base != ARM64_SP || depth.offset >= 0 ||
        depth.offset < -INT32_MAX || return_address.kind == CFI_UNDEFINED)
        return false;
    row->cfa = (struct cfi_rule){CFI_IS_REGISTER, .source = base, .offset = (int32_t)-depth.offset};
    row->return_address = return_address;
    row->signal_frame = row->count = 0;
    for (int i = X19; i <= X29; i++) {
        struct cfi_rule rule = describe_saved(path, i);
        if (rule.kind != CFI_SAME)
            row->rules[row->count++] = rule;
    }
    return true;
}

static bool saves_link(struct arm64_instruction instruction)
{
    return instruction.operation == ARM64_STORE && instruction.from == ARM64_SP &&
           (instruction.to == X30 || instruction.second == X30);
}

/* Looks for a way to `frame` from the prologue that has the instruction at `save`. */
static bool run_from_prologue(struct region code, uint64_t save, struct bare_frame frame,
                              struct cfi_row *row)
{
    CLEANUP(vector_deinit) VECTOR(struct path) paths = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    vector_push(&paths, begin_path(find_stretch(code, save)));
    while (paths.count) {
        struct path path = paths.items[--paths.count];
        while (seen.count < MAX_INSTRUCTIONS && !map_put(&seen, path.pc)->value++) {
            struct arm64_instruction instruction = arm64_decode(code, path.pc);
            enum arm64_operation operation = instruction.operation;
            if (path.pc == frame.pc - (frame.in_call ? STEP : 0)) {
                if (frame.in_call)
                    forget_at_call(&path);
                return conclude_from_entry(&path, row);
            }
            /* Saving it again is the start of another function. */
            if ((saves_link(instruction) && path.pc != save) || operation == ARM64_RETURN ||
                operation == ARM64_TRAP)
                break;
            run(&path, &instruction);
            if (operation == ARM64_JUMP)
                path.pc = instruction.target;
            if (operation == ARM64_BRANCH) {
                vector_push(&paths, path);
                vector_last(&paths).pc = instruction.target;
            }
        }
    }
    return false;
}

/* For a function that never returns. Its prologue is most likely the last one before it. */
static bool run_from_entry(struct region code, struct bare_frame frame, struct cfi_row *row)
{
    uint64_t floor = MAX(frame.floor, code.address);
    int prologues = 0;
    for (uint64_t at = frame.pc; at > floor && frame.pc - at < MAX_FUNCTION_SIZE; at -= STEP) {
        if (!saves_link(arm64_decode(code, at - STEP)))
            continue;
        if (run_from_prologue(code, at - STEP, frame, row))
            return true;
        if (++prologues == MAX_PROLOGUES)
            break;
    }
    return false;
}

/* Runs the straight stretch of code that leads to `pc`, as if there were no frame before it. */
static bool run_stretch(struct region code, uint64_t pc, struct cfi_row *row)
{
    struct path path = begin_path(find_stretch(code, pc));
    while (path.pc < pc) {
        struct arm64_instruction instruction = arm64_decode(code, path.pc);
        run(&path, &instruction);
    }
    return conclude_from_entry(&path, row);
}

/* The PLT's first stub pushes two words for the dynamic linker, which pops them. */
static bool is_binding_lazily(struct region code, uint64_t pc)
{
    for (uint64_t back = STEP; back <= 4 * STEP; back += STEP) {
        if (arm64_word_at(code, pc - back) == PUSH_FOR_LINKER)
            return true;
    }
    return false;
}

bool arm64_infer_rules(struct region code, struct bare_frame frame, struct cfi_row *row)
{
    struct path path = begin_path(frame.pc);
    if (frame.in_call)
        forget_at_call(&path);
    if (!frame.in_call && arm64_word_at(code, frame.pc) == PUSH_FOR_LINKER)
        return conclude(&path, X30, row);
    if (!frame.in_call && is_binding_lazily(code, frame.pc))
        return run_stretch(code, frame.pc, row);
    return run_to_return((struct search){code, MAX_INSTRUCTIONS, true}, path, row) ||
           run_from_entry(code, frame, row);
}

/*
 * Before version 15, LLVM gives rules that hold only at calls: they take effect after the whole
 * prologue, and last through every epilogue. Where the code shows otherwise, it is believed.
 */
void arm64_mend_rules(struct region function, uint64_t pc, struct cfi_row *row)
{
    struct cfi_row inferred;
    bool is_by_sp = row->cfa.kind == CFI_IS_REGISTER && row->cfa.source == ARM64_SP;
    bool claims_no_frame = is_by_sp && !row->cfa.offset && row->return_address.kind == CFI_SAME;
    struct search search = {function, MAX_MENDING_INSTRUCTIONS, false};
    if (!(claims_no_frame && run_stretch(function, pc, &inferred)) &&
        !run_to_return(search, begin_path(pc), &inferred))
        return;
    if (!is_by_sp || inferred.cfa.source != ARM64_SP || inferred.cfa.offset != row->cfa.offset)
        memcpy(row, &inferred, cfi_row_bytes(&inferred).length);
}

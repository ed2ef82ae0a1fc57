/*
 * Infers unwind rules from machine code, for musl, hand-written assembly, and programs built
 * without them.
 *
 * Blindly following the frame pointer skips the caller of any function that does not set it. So we
 * run forwards to a return instead, tracking the stack pointer and what is popped; that holds with
 * or without a frame pointer. Only in a function that never returns do we trust the frame pointer,
 * and only if the code that sets it leads to where we are.
 */
#include "base/cursor.h"
#include "base/map.h"
#include "base/vector.h"
#include "unwind/arch/x86_64_decode.h"

enum {
    WORD = 8,
    REGISTERS = RIP,
    MAX_INSTRUCTIONS = 4000,
    MAX_STORES = 12,
    MAX_FUNCTION_SIZE = 64 << 10,
    MAX_SETUPS = 4,
};

static int register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_64_number_of(operand->reg.value) : -1;
}

static bool falls_through(const struct instruction *instruction)
{
    ZydisMnemonic name = instruction->info.mnemonic;
    return name != ZYDIS_MNEMONIC_RET && name != ZYDIS_MNEMONIC_JMP && name != ZYDIS_MNEMONIC_HLT &&
           name != ZYDIS_MNEMONIC_INT3 && name != ZYDIS_MNEMONIC_UD2;
}

/* In terms of the registers and memory that the frame has now. */
struct value {
    enum {
        UNKNOWN,
        SUM,    /* register `base` plus `offset` */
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

    /* A call may never return, and then what follows it is the next function. */
    unsigned calls;
    bool just_called;
    struct value sp_at_call;
    struct value sp_at_doubt; /* the highest at a call that a function seemed to begin after */
};

static struct value plus(struct value value, int64_t offset)
{
    if (value.kind != SUM)
        return offset ? (struct value){UNKNOWN} : value;
    return (struct value){SUM, value.base, value.offset + offset};
}

static bool is_same_sum(struct value a, struct value b)
{
    return a.kind == SUM && b.kind == SUM && a.base == b.base && a.offset == b.offset;
}

static bool is_below(struct value a, struct value b)
{
    return a.kind == SUM && b.kind == SUM && a.base == b.base && a.offset < b.offset;
}

static struct value address_of(const struct path *path, const ZydisDecodedOperand *operand)
{
    int base =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? x86_64_number_of(operand->mem.base) : -1;
    if (base < 0 || operand->mem.index != ZYDIS_REGISTER_NONE ||
        operand->mem.segment == ZYDIS_REGISTER_FS || path->registers[base].kind != SUM)
        return (struct value){UNKNOWN};
    return plus(path->registers[base], operand->mem.disp.value);
}

static struct value load(const struct path *path, struct value address)
{
    for (size_t i = path->store_count; i--;) {
        if (is_same_sum(path->stores[i].address, address))
            return path->stores[i].value;
    }
    /* With the list full, we may have missed a store to this place. */
    if (address.kind != SUM || path->store_count == MAX_STORES)
        return (struct value){UNKNOWN};
    return (struct value){LOADED, address.base, address.offset};
}

static void store(struct path *path, struct value address, struct value value)
{
    if (address.kind == SUM && path->store_count < MAX_STORES) {
        path->stores[path->store_count].address = address;
        path->stores[path->store_count++].value = value;
    }
}

static struct value read_operand(const struct path *path, const ZydisDecodedOperand *operand)
{
    int number = register_of(operand);
    return number >= 0 ? path->registers[number] : load(path, address_of(path, operand));
}

static void pop(struct path *path, int number)
{
    struct value value = load(path, path->registers[RSP]);
    path->registers[RSP] = plus(path->registers[RSP], WORD);
    if (number >= 0)
        path->registers[number] = value;
}

static void forget(struct path *path, uint64_t registers)
{
    for (int i = 0; i < REGISTERS; i++) {
        if (registers & BIT(i))
            path->registers[i] = (struct value){UNKNOWN};
    }
}

static void note_call(struct path *path)
{
    forget(path, ~(PRESERVED | BIT(RSP)));
    path->calls++;
    path->just_called = true;
    path->sp_at_call = path->registers[RSP];
}

/* False if the instruction is not one that moves whole words about in a way that we follow. */
static bool run_move(struct path *path, const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0];
    const ZydisDecodedOperand *from = &instruction->operands[1];
    struct value *registers = path->registers;
    int target = register_of(to);
    struct value value;
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
        value = read_operand(path, to);
        registers[RSP] = plus(registers[RSP], -WORD);
        store(path, registers[RSP], value);
        return true;
    case ZYDIS_MNEMONIC_POP:
        pop(path, target);
        return true;
    case ZYDIS_MNEMONIC_LEAVE:
        registers[RSP] = registers[RBP];
        pop(path, RBP);
        return true;
    case ZYDIS_MNEMONIC_MOV:
        if (target >= 0)
            registers[target] = read_operand(path, from);
        /* Only a register that the caller owns is worth following into memory. */
        else if (register_of(from) >= 0 && PRESERVED & BIT(register_of(from)) &&
                 is_same_sum(read_operand(path, from), (struct value){SUM, register_of(from)}))
            store(path, address_of(path, to), read_operand(path, from));
        return target >= 0;
    case ZYDIS_MNEMONIC_LEA:
        if (target >= 0)
            registers[target] = address_of(path, from);
        return target >= 0;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (target < 0 || from->type != ZYDIS_OPERAND_TYPE_IMMEDIATE)
            return false;
        registers[target] = plus(registers[target], instruction->info.mnemonic == ZYDIS_MNEMONIC_ADD
                                                        ? from->imm.value.s
                                                        : -from->imm.value.s);
        return true;
    default:
        return false;
    }
}

static void run(struct path *path, const struct instruction *instruction)
{
    ZydisMnemonic name = instruction->info.mnemonic;
    bool padded = path->just_called && name == ZYDIS_MNEMONIC_NOP;
    path->just_called = false;
    path->pc = instruction->next;
    if (name == ZYDIS_MNEMONIC_CALL)
        note_call(path);
    else if (instruction->info.operand_width != 64 || !run_move(path, instruction))
        forget(path, x86_64_written_by(instruction));
    if ((padded || name == ZYDIS_MNEMONIC_ENDBR64 ||
         is_below(path->registers[RSP], path->sp_at_call)) &&
        !is_below(path->sp_at_call, path->sp_at_doubt))
        path->sp_at_doubt = path->sp_at_call;
}

/* A return, or a jump through the GOT, which is a tail call. */
static bool leaves(const struct instruction *instruction)
{
    const ZydisDecodedOperand *operand = &instruction->operands[0];
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_RET ||
           (instruction->info.mnemonic == ZYDIS_MNEMONIC_JMP &&
            operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == ZYDIS_REGISTER_RIP);
}

static struct cfi_rule describe_register(struct value value, int number, struct value cfa)
{
    struct cfi_rule rule = {CFI_UNDEFINED, (uint8_t)number};
    if (value.kind == SUM && !value.offset) {
        rule.kind = value.base == number ? CFI_SAME : CFI_IS_REGISTER;
        rule.source = (uint8_t)value.base;
    } else if (value.kind == LOADED && value.base == cfa.base && value.offset < cfa.offset &&
               value.offset - cfa.offset > INT32_MIN) {
        rule.kind = CFI_AT_OFFSET;
        rule.offset = (int32_t)(value.offset - cfa.offset);
    }
    return rule;
}

/* Makes rules of a path that is about to return. */
static bool conclude(const struct path *path, struct cfi_row *row)
{
    struct value sp = path->registers[RSP];
    if (sp.kind != SUM || sp.offset < 0 || sp.offset > INT32_MAX - WORD)
        return false;
    /* It moved its return address, as V8's builtins do to drop their arguments. */
    for (size_t i = 0; i < path->store_count; i++) {
        if (is_same_sum(path->stores[i].address, sp))
            return false;
    }
    /* A function that calls has a frame. One that seems not to is most likely the next one. */
    if (is_same_sum(sp, path->sp_at_doubt))
        return false;
    struct value cfa = plus(sp, WORD);
    row->cfa = (struct cfi_rule){CFI_IS_REGISTER, .source = (uint8_t)cfa.base,
                                 .offset = (int32_t)cfa.offset};
    row->return_address = (struct cfi_rule){CFI_AT_OFFSET, RIP, .offset = -WORD};
    row->signal_frame = row->count = 0;
    for (int i = 0; i < REGISTERS; i++) {
        struct cfi_rule rule = describe_register(path->registers[i], i, cfa);
        if (PRESERVED & BIT(i) && rule.kind != CFI_SAME)
            row->rules[row->count++] = rule;
    }
    return true;
}

typedef VECTOR(struct path) path_vector;

/* The fewer calls a path has crossed, the surer it is. */
static struct path take_surest(path_vector *paths)
{
    struct path *best = &vector_last(paths);
    vector_for_each(path, paths) {
        if (path->calls < best->calls)
            best = path;
    }
    struct path taken = *best;
    *best = paths->items[--paths->count];
    return taken;
}

static bool run_to_return(struct region code, struct bare_frame frame, struct cfi_row *row)
{
    struct path path = {frame.pc};
    for (int i = 0; i < REGISTERS; i++)
        path.registers[i] = (struct value){SUM, i};
    if (frame.in_call)
        note_call(&path);
    CLEANUP(vector_deinit) path_vector paths = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    vector_push(&paths, path);
    while (paths.count && seen.count < MAX_INSTRUCTIONS) {
        path = take_surest(&paths);
        struct instruction instruction;
        while (seen.count < MAX_INSTRUCTIONS && !map_put(&seen, path.pc)->value++ &&
               x86_64_decode(code, path.pc, &instruction)) {
            if (leaves(&instruction) && conclude(&path, row))
                return true;
            run(&path, &instruction);
            if (instruction.target) {
                vector_push(&paths, path);
                vector_last(&paths).pc = instruction.target;
            }
            if (path.just_called)
                vector_push(&paths, path);
            if (path.just_called || !falls_through(&instruction))
                break;
        }
    }
    return false;
}

/* Whether control gets from `start` to `pc` with the frame pointer as it was. */
static bool keeps_frame_pointer(struct region code, uint64_t start, uint64_t pc)
{
    CLEANUP(vector_deinit) u64_vector pending = {0};
    CLEANUP(map_deinit) struct map seen = {0};
    vector_push(&pending, start);
    while (pending.count && seen.count < MAX_INSTRUCTIONS) {
        uint64_t at = pending.items[--pending.count];
        struct instruction instruction;
        if (at == pc)
            return true;
        if (map_put(&seen, at)->value++ || !x86_64_decode(code, at, &instruction) ||
            x86_64_written_by(&instruction) & BIT(RBP))
            continue;
        /* Saving it again is the start of the next function. */
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_PUSH &&
            register_of(&instruction.operands[0]) == RBP)
            continue;
        if (instruction.target)
            vector_push(&pending, instruction.target);
        if (falls_through(&instruction))
            vector_push(&pending, instruction.next);
    }
    return false;
}

static bool has_frame_pointer(struct region code, struct bare_frame frame)
{
    uint64_t floor = MAX(frame.floor, code.address);
    int setups = 0;
    for (uint64_t at = frame.pc; at > floor && frame.pc - at < MAX_FUNCTION_SIZE; at--) {
        /* mov %rsp,%rbp, in its two spellings */
        struct cursor cursor = cursor_at(code.bytes, at - 3 - code.address);
        uint64_t bytes = cursor_uint(&cursor, 3);
        if (bytes != 0xe58948 && bytes != 0xec8b48)
            continue;
        if (keeps_frame_pointer(code, at, frame.pc))
            return true;
        if (++setups == MAX_SETUPS)
            break;
    }
    return false;
}

bool x86_64_infer_rules(struct region code, struct bare_frame frame, struct cfi_row *row)
{
    if (run_to_return(code, frame, row))
        return true;
    *row = *arch_x86_64.frame_pointer_rules;
    return has_frame_pointer(code, frame);
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

bool x86_64_measure_frame(struct region code, uint64_t start, uint64_t pc, uint64_t *size)
{
    bool has_frame = false;
    bool has_room = false; /* what is pushed after that is arguments */
    struct instruction at;
    *size = 0;
    for (uint64_t address = start; address < pc; address = at.next) {
        if (!x86_64_decode(code, address, &at))
            return false;
        ZydisMnemonic name = at.info.mnemonic;
        const ZydisDecodedOperand *from = &at.operands[1];
        bool sets_sp =
            at.info.operand_count_visible && is_register(at.operands, ZYDIS_REGISTER_RSP);
        if (!has_frame) {
            has_frame = name == ZYDIS_MNEMONIC_MOV &&
                        is_register(at.operands, ZYDIS_REGISTER_RBP) &&
                        is_register(from, ZYDIS_REGISTER_RSP);
        } else if (sets_sp &&
                   (name == ZYDIS_MNEMONIC_AND ||
                    (name != ZYDIS_MNEMONIC_CMP && from->type == ZYDIS_OPERAND_TYPE_REGISTER &&
                     !is_register(from, ZYDIS_REGISTER_RBP)))) {
            return false;
        } else if (has_room) {
            continue;
        } else if (name == ZYDIS_MNEMONIC_PUSH) {
            *size += sizeof(uint64_t);
        } else if (sets_sp && (name == ZYDIS_MNEMONIC_SUB || name == ZYDIS_MNEMONIC_ADD)) {
            *size += (uint64_t)llabs(from->imm.value.s);
            has_room = true;
        } else {
            has_room = name == ZYDIS_MNEMONIC_CALL || name == ZYDIS_MNEMONIC_RET;
        }
    }
    return has_frame;
}

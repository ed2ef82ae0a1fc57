#include "runtimes/dotnet/frame_rules.h"

#include "base/cursor.h"
#include "unwind/arch/x86_64_decode.h"

enum operation {
    PUSH = 0,
    ALLOCATE_LARGE = 1,
    ALLOCATE_SMALL = 2,
    SET_FRAME = 3,
    SAVE = 4,
    SAVE_FAR = 5,
    SAVE_VECTOR = 8,
    SAVE_VECTOR_FAR = 9,
    SET_FRAME_FAR = 11, /* only .NET on Unix has this */
};

enum {
    WORD = 8,
    ENCODED_RBP = 5,
    IS_CHAINED = 4 << 3,
    MAX_FRAME_SIZE = 1 << 28,
};

static const uint8_t preserved[FRAME_SAVED_REGISTERS] = {RBX, RBP, R12, R13, R14, R15};

/* Notes a register by DWARF number. Until `finish`, a place counts up from the stack pointer. */
static void note_saved(struct frame_rules *rules, int number, uint64_t place)
{
    for (size_t i = 0; i < FRAME_SAVED_REGISTERS; i++) {
        if (preserved[i] == number)
            rules->saved[i] = (int32_t)MIN(place, MAX_FRAME_SIZE) + 1;
    }
}

static int number_of(unsigned encoding)
{
    return x86_64_number_of((ZydisRegister)(ZYDIS_REGISTER_RAX + encoding));
}

/* `height` is that of the return address. */
static void finish(struct frame_rules *rules, uint64_t height)
{
    rules->size = (int32_t)height + WORD;
    for (size_t i = 0; i < FRAME_SAVED_REGISTERS; i++)
        rules->saved[i] = rules->saved[i] ? rules->size - (rules->saved[i] - 1) : 0;
}

size_t unwind_info_size(struct span header)
{
    struct cursor count = cursor_at(header, 2);
    return UNWIND_HEADER_SIZE + 2 * (size_t)cursor_u8(&count);
}

static uint64_t read_operand(struct cursor *codes, enum operation operation, unsigned info)
{
    switch (operation) {
    case PUSH:
    case SET_FRAME:
        return 0;
    case ALLOCATE_SMALL:
        return (uint64_t)(info + 1) * WORD;
    case ALLOCATE_LARGE:
        return info ? cursor_u32(codes) : (uint64_t)cursor_u16(codes) * WORD;
    case SAVE:
    case SAVE_VECTOR:
        return (uint64_t)cursor_u16(codes) * WORD;
    case SAVE_FAR:
    case SAVE_VECTOR_FAR:
        return cursor_u32(codes);
    case SET_FRAME_FAR:
        return (uint64_t)cursor_u32(codes) * 16;
    default:
        cursor_fail(codes);
        return 0;
    }
}

bool frame_rules_read(struct span unwind_info, uint32_t offset, struct frame_rules *rules)
{
    *rules = (struct frame_rules){.base = RSP};
    struct cursor header = cursor_of(unwind_info);
    uint8_t version = cursor_u8(&header);
    cursor_skip(&header, 1);
    uint64_t count = cursor_u8(&header);
    uint8_t frame = cursor_u8(&header);
    struct cursor codes = cursor_sub(&header, 2 * count);

    /* The codes undo the prologue, from its end. Those of OSR code undo the first tier's too. */
    uint64_t height = 0;
    uint64_t base_height = 0;
    while (cursor_left(&codes)) {
        uint8_t done_at = cursor_u8(&codes);
        uint8_t code = cursor_u8(&codes);
        enum operation operation = code & 15;
        uint64_t operand = read_operand(&codes, operation, code >> 4);
        if (done_at > offset)
            continue;
        if (operation == PUSH) {
            note_saved(rules, number_of(code >> 4), height);
            height += WORD;
        } else if (operation == ALLOCATE_SMALL || operation == ALLOCATE_LARGE) {
            height += operand;
        } else if (operation == SAVE || operation == SAVE_FAR) {
            note_saved(rules, number_of(code >> 4), height + operand);
        } else if (operation == SET_FRAME || operation == SET_FRAME_FAR) {
            rules->base = RBP;
            base_height = height + (operation == SET_FRAME ? (uint64_t)(frame >> 4) * 16 : operand);
        }
    }
    if (codes.failed || (version & 7) != 1 || version & IS_CHAINED || height > MAX_FRAME_SIZE ||
        base_height > height || (rules->base == RBP && (frame & 15) != ENCODED_RBP))
        return false;
    finish(rules, height);
    rules->size -= (int32_t)base_height;
    return true;
}

/* A jump through a register is a switch, unless it has a prefix that it does not need. */
static bool leaves_method(const struct instruction *instruction, uint64_t start, uint64_t end)
{
    if (instruction->info.mnemonic != ZYDIS_MNEMONIC_JMP)
        return instruction->info.mnemonic == ZYDIS_MNEMONIC_RET;
    if (instruction->target)
        return instruction->target <= start || instruction->target >= end;
    return instruction->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY ||
           instruction->info.raw.rex.W;
}

void frame_rules_in_epilogue(struct region code, uint64_t start, uint64_t end,
                             struct frame_rules *rules)
{
    struct frame_rules rest = {.base = RSP};
    uint64_t height = 0;
    struct instruction instruction;
    for (uint64_t at = code.address; x86_64_decode(code, at, &instruction); at = instruction.next) {
        const ZydisDecodedOperand *operands = instruction.operands;
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_POP &&
            operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER) {
            note_saved(&rest, x86_64_number_of(operands[0].reg.value), height);
            height += WORD;
            continue;
        }
        if (leaves_method(&instruction, start, end)) {
            finish(&rest, height);
            *rules = rest;
        }
        return;
    }
}

bool code_is_frameless(struct region code)
{
    struct instruction instruction;
    for (uint64_t at = code.address; x86_64_decode(code, at, &instruction); at = instruction.next) {
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_RET ||
            instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP)
            return true;
        if (x86_64_written_by(&instruction) & BIT(RSP))
            break;
    }
    return false;
}

enum step step_by_frame_rules(struct walk *walk, const struct frame_rules *rules)
{
    uint64_t sp = walk->sp;
    if (UNLIKELY(rules->base != RSP) && (!walk_register(walk, rules->base, &sp) || sp < walk->sp))
        return STEP_STUCK;
    sp += (uint64_t)rules->size;
    for (size_t i = 0; i < FRAME_SAVED_REGISTERS; i++) {
        if (rules->saved[i])
            walk_defer(walk, preserved[i], sp - (uint64_t)rules->saved[i]);
    }
    return walk_return(walk, sp);
}

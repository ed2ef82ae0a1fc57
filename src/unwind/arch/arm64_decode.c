#include "unwind/arch/arm64_decode.h"

#include "base/cursor.h"

uint32_t arm64_word_at(struct region code, uint64_t address)
{
    struct cursor cursor = cursor_at(code.bytes, address - code.address);
    return address % ARM64_INSTRUCTION_SIZE ? 0 : cursor_u32(&cursor);
}

static uint32_t field(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_field(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (field(word, lowest, count) ^ sign) - sign;
}

/* Register 31 is the stack pointer to some instructions, and zero to the rest. */
static uint8_t register_at(uint32_t word, unsigned lowest, bool may_be_sp)
{
    uint8_t number = (uint8_t)field(word, lowest, 5);
    return number == ARM64_SP && !may_be_sp ? ARM64_ZERO : number;
}

static uint64_t bit_of(uint8_t number)
{
    return number <= ARM64_SP ? BIT(number) : 0;
}

static void decode_wide_move(uint32_t word, struct arm64_instruction *out)
{
    enum {
        INVERTED = 0,
        KEEPING = 3,
    };
    unsigned kind = field(word, 29, 2);
    out->shift = (uint8_t)(field(word, 21, 2) * 16);
    uint64_t value = field(word, 5, 16);
    if (kind != KEEPING)
        value = kind == INVERTED ? ~(value << out->shift) : value << out->shift;
    out->operation = kind == KEEPING ? ARM64_INSERT : ARM64_ADD;
    out->immediate = (int64_t)(out->size == 8 ? value : (uint32_t)value);
}

static void decode_with_immediate(uint32_t word, uint64_t address, struct arm64_instruction *out)
{
    bool sets_flags = field(word, 29, 1);
    switch (field(word, 23, 3)) {
    case 0:
    case 1: { /* adr, adrp */
        int64_t distance = signed_field(word, 5, 19) * 4 + field(word, 29, 2);
        bool is_page = field(word, 31, 1);
        out->operation = ARM64_ADD;
        out->size = 8;
        out->immediate = (int64_t)(is_page ? (address & ~UINT64_C(4095)) + (uint64_t)distance * 4096
                                           : address + (uint64_t)distance);
        break;
    }
    case 2: /* add, sub */
        out->operation = ARM64_ADD;
        out->to = register_at(word, 0, !sets_flags);
        out->from = register_at(word, 5, true);
        out->immediate = (int64_t)field(word, 10, 12) * (field(word, 22, 1) ? 4096 : 1) *
                         (field(word, 30, 1) ? -1 : 1);
        break;
    case 3: /* with a memory tag */
    case 4: /* logical, which is how a stack is aligned */
        out->to = register_at(word, 0, field(word, 29, 2) != 3);
        break;
    case 5:
        decode_wide_move(word, out);
        break;
    case 6: /* ubfx, lsr */
        if (field(word, 29, 2) != 2 || field(word, 10, 6) < field(word, 16, 6))
            break;
        out->operation = ARM64_EXTRACT;
        out->from = register_at(word, 5, false);
        out->shift = (uint8_t)field(word, 16, 6);
        out->immediate = field(word, 10, 6) - out->shift + 1;
        break;
    default:
        break;
    }
    out->written = bit_of(out->to);
}

static void decode_with_registers(uint32_t word, struct arm64_instruction *out)
{
    bool is_move = (word & 0x7fe0ffe0) == 0x2a0003e0;
    bool is_shifted_sum = (word & 0x1f200000) == 0x0b000000;
    bool is_extended_sum = (word & 0x1fe00000) == 0x0b200000;
    out->to = register_at(word, 0, is_extended_sum && !field(word, 29, 1));
    out->written = bit_of(out->to);
    if (is_move || (is_shifted_sum && !field(word, 10, 6)) ||
        (is_extended_sum && (word & 0x7c00) == 0x6000)) {
        out->operation = field(word, 30, 1) ? ARM64_SUBTRACT : ARM64_ADD;
        out->from = register_at(word, 5, is_extended_sum);
        out->other = register_at(word, 16, false);
    }
}

static void finish_transfer(bool is_load, bool is_vector, struct arm64_instruction *out)
{
    if (is_vector)
        out->to = out->second = ARM64_NO_REGISTER;
    out->operation = is_load ? ARM64_LOAD : ARM64_STORE;
    out->written =
        (is_load ? bit_of(out->to) | bit_of(out->second) : 0) | (out->step ? bit_of(out->from) : 0);
}

static void decode_pair(uint32_t word, struct arm64_instruction *out)
{
    enum {
        AFTER = 1,
        BEFORE = 3,
    };
    bool is_vector = field(word, 26, 1);
    bool is_load = field(word, 22, 1);
    unsigned width = field(word, 30, 2);
    unsigned mode = field(word, 23, 2);
    bool stores_tag = !is_vector && !is_load && width == 1;
    out->size = (uint8_t)(4 << (is_vector ? width : width / 2));
    out->second = register_at(word, 10, false);
    int64_t offset = signed_field(word, 15, 7) * (stores_tag ? 16 : out->size);
    out->immediate = mode == AFTER ? 0 : offset;
    out->step = mode == AFTER || mode == BEFORE ? offset : 0;
    finish_transfer(is_load, is_vector, out);
}

/* False for a form that we do not follow. */
static bool decode_single(uint32_t word, struct arm64_instruction *out)
{
    enum {
        AFTER = 1,
        BEFORE = 3,
    };
    bool is_vector = field(word, 26, 1);
    unsigned kind = field(word, 22, 2);
    out->size = (uint8_t)(is_vector && kind >= 2 ? 16 : 1 << field(word, 30, 2));
    if (field(word, 24, 1)) {
        out->immediate = (int64_t)field(word, 10, 12) * out->size;
    } else if (!field(word, 21, 1)) {
        unsigned mode = field(word, 10, 2);
        out->immediate = mode == AFTER ? 0 : signed_field(word, 12, 9);
        out->step = mode == AFTER || mode == BEFORE ? signed_field(word, 12, 9) : 0;
    } else if ((word & 0x7c00) == 0x6800) {
        out->other = register_at(word, 16, false);
    } else {
        return false;
    }
    bool is_prefetch = !is_vector && out->size == 8 && kind == 2;
    finish_transfer(is_vector ? kind & 1 : kind, is_vector || is_prefetch, out);
    return true;
}

static void decode_transfer(uint32_t word, struct arm64_instruction *out)
{
    out->from = register_at(word, 5, true);
    if (field(word, 27, 3) == 5) {
        decode_pair(word, out);
        return;
    }
    if (field(word, 27, 3) == 7 && decode_single(word, out))
        return;
    bool is_vector = field(word, 26, 1);
    bool is_exclusive = field(word, 24, 6) == 0x08;
    bool moves_base = (word & 0xbe800000) == 0x0c800000 || /* of vector structures */
                      (word & 0xff200400) == 0xd9200400 || /* of memory tags */
                      (word & 0xff200c00) == 0xf8200c00 || /* authenticated */
                      (word & 0x3b200c00) == 0x19000400;   /* of a block copy */
    out->written = (is_vector ? 0 : bit_of(out->to)) | (moves_base ? bit_of(out->from) : 0);
    if (is_exclusive)
        out->written |= bit_of(register_at(word, 10, false)) | bit_of(register_at(word, 16, false));
}

static void decode_control(uint32_t word, uint64_t address, struct arm64_instruction *out)
{
    if ((word & 0x7c000000) == 0x14000000) {
        out->operation = field(word, 31, 1) ? ARM64_CALL : ARM64_JUMP;
        out->target = address + (uint64_t)signed_field(word, 0, 26) * 4;
    } else if ((word & 0x7c000000) == 0x34000000 || word >> 24 == 0x54) {
        bool tests_bit = (word & 0x7e000000) == 0x36000000;
        out->operation = ARM64_BRANCH;
        out->target = address + (uint64_t)signed_field(word, 5, tests_bit ? 14 : 19) * 4;
    } else if ((word & 0xfe9f0000) == 0xd61f0000) {
        static const uint8_t kinds[] = {ARM64_JUMP, ARM64_CALL, ARM64_RETURN, ARM64_TRAP};
        out->operation = kinds[field(word, 21, 2)];
        /* retaa and retab name no register. */
        out->from = out->operation == ARM64_RETURN && field(word, 11, 1)
                        ? X30
                        : register_at(word, 5, false);
    } else if (word >> 24 == 0xd4) {
        bool is_system_call = (word & 0xffe0001f) == 0xd4000001;
        out->operation = is_system_call ? ARM64_OTHER : ARM64_TRAP;
        out->written = BIT(X0);
    } else if ((word & 0xffe00000) == 0xd5200000) {
        out->operation = (word & ~31U) == 0xd53bd040 ? ARM64_THREAD_POINTER : ARM64_OTHER;
        out->written = bit_of(out->to);
    }
    /* Hints change nothing that we follow: a signed return address counts as itself. */
    if (out->operation == ARM64_CALL)
        out->written = BIT(X30);
}

static bool moves_from_vector(uint32_t word)
{
    return (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000 ||
           (word & 0xbfe0ec00) == 0x0e002c00;
}

struct arm64_instruction arm64_decode(struct region code, uint64_t address)
{
    uint32_t word = arm64_word_at(code, address);
    struct arm64_instruction out = {
        .word = word,
        .to = register_at(word, 0, false),
        .second = ARM64_NO_REGISTER,
        .from = ARM64_ZERO,
        .other = ARM64_ZERO,
        .size = field(word, 31, 1) ? 8 : 4,
    };
    unsigned group = field(word, 25, 4);
    if (word <= UINT16_MAX)
        out.operation = ARM64_TRAP;
    else if (group >> 1 == 4)
        decode_with_immediate(word, address, &out);
    else if (group >> 1 == 5)
        decode_control(word, address, &out);
    else if ((group & 5) == 4)
        decode_transfer(word, &out);
    else if ((group & 7) == 5)
        decode_with_registers(word, &out);
    else if ((group & 7) == 7)
        out.written = moves_from_vector(word) ? bit_of(out.to) : 0;
    else /* Of the scalable extensions, only addvl and its kin move the stack pointer. */
        out.written = bit_of(register_at(word, 0, (word & 0xffa0f000) == 0x04205000));
    return out;
}

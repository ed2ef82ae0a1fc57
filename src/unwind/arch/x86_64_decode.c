#include "unwind/arch/x86_64_decode.h"

#include "base/cursor.h"

bool x86_64_decode(struct region code, uint64_t address, struct instruction *instruction)
{
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct cursor cursor = cursor_at(code.bytes, address - code.address);
    ZydisDecodedInstruction *info = &instruction->info;
    if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, cursor.at, cursor_left(&cursor), info,
                                           instruction->operands)))
        return false;
    instruction->next = address + info->length;
    bool jumps =
        info->meta.category == ZYDIS_CATEGORY_COND_BR || info->mnemonic == ZYDIS_MNEMONIC_JMP;
    bool direct = jumps && info->operand_count_visible &&
                  instruction->operands[0].type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    instruction->target = direct ? instruction->next + instruction->operands[0].imm.value.u : 0;
    return true;
}

int x86_64_number_of(ZydisRegister name)
{
    static const int8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    return name >= ZYDIS_REGISTER_RAX && name <= ZYDIS_REGISTER_R15
               ? numbers[name - ZYDIS_REGISTER_RAX]
               : -1;
}

int x86_64_register_holding(ZydisRegister name)
{
    return x86_64_number_of(ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name));
}

uint64_t x86_64_written_by(const struct instruction *instruction)
{
    uint64_t written = 0;
    for (size_t i = 0; i < instruction->info.operand_count; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type != ZYDIS_OPERAND_TYPE_REGISTER ||
            !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        int number = x86_64_register_holding(operand->reg.value);
        written |= number >= 0 ? BIT(number) : 0;
    }
    return written;
}

/* Decodes x86-64 instructions, with Zydis. */
#pragma once

#include <Zydis/Zydis.h>

#include "unwind/arch/x86_64.h"

struct instruction {
    ZydisDecodedInstruction info;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    uint64_t next;
    uint64_t target; /* of a direct jump; else 0 */
};

bool x86_64_decode(struct region code, uint64_t address, struct instruction *instruction);
/* The DWARF number of a 64-bit general register; else -1. */
int x86_64_number_of(ZydisRegister name);
/* The same, for any part of one. */
int x86_64_register_holding(ZydisRegister name);
/* A bit for each general register that it changes any part of. */
uint64_t x86_64_written_by(const struct instruction *instruction);

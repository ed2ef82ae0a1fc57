/* What the files for x86-64 share. */
#pragma once

#include "unwind/arch/arch.h"

/* By DWARF number. */
enum x86_64_register {
    RAX,
    RBX = 3,
    RBP = 6,
    RSP,
    R12 = 12,
    R13,
    R14,
    R15,
    RIP,
};

/* Those that a function must leave as it found them. */
#define PRESERVED (BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15))

bool x86_64_infer_rules(struct region code, struct bare_frame frame, struct cfi_row *row);
bool x86_64_measure_frame(struct region code, uint64_t start, uint64_t pc, uint64_t *size);

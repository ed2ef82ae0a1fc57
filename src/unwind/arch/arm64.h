/* What the files for arm64 share. Their names differ from x86-64's, so a file may use both. */
#pragma once

#include "unwind/arch/arch.h"

/* By DWARF number. */
enum arm64_register {
    X0,
    X8 = 8,
    X16 = 16,
    X17,
    X19 = 19,
    X29 = 29, /* the frame pointer */
    X30,      /* the link register */
    ARM64_SP,
    ARM64_PC,
    /* These two are only in decoded instructions. */
    ARM64_ZERO,
    ARM64_NO_REGISTER,
};

enum {
    ARM64_INSTRUCTION_SIZE = 4,
};

/* x19 to x29, which a function must leave as it found them. */
#define ARM64_PRESERVED (BIT(X30) - BIT(X19))

bool arm64_infer_rules(struct region code, struct bare_frame frame, struct cfi_row *row);
void arm64_mend_rules(struct region function, uint64_t pc, struct cfi_row *row);

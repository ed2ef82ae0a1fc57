/* The rules that lead from one frame to its caller, and the program that yields them. */
#pragma once

#include "binary/cfi_entry.h"

/* Rules for higher registers, the vector ones, do not matter to a stack walk. */
enum {
    CFI_REGISTERS = 32,
};

/* "CFA" is the canonical frame address: the caller's stack pointer. */
enum cfi_rule_kind {
    CFI_SAME,          /* unchanged */
    CFI_UNDEFINED,     /* lost; for the return address, there is no caller */
    CFI_AT_OFFSET,     /* saved at CFA + offset */
    CFI_IS_OFFSET,     /* is CFA + offset */
    CFI_IS_REGISTER,   /* is register `source` + offset */
    CFI_AT_EXPRESSION, /* saved where the expression says */
    CFI_IS_EXPRESSION,
};

/* Rules and rows have no padding, so that equal ones can be shared. */
struct cfi_rule {
    uint8_t kind;
    uint8_t target; /* the register that the rule restores */
    uint8_t source;
    uint8_t reserved;
    int32_t offset;         /* or the expression's length */
    const char *expression; /* lives as long as the binary */
};

struct cfi_row {
    struct cfi_rule cfa; /* CFI_IS_REGISTER or CFI_IS_EXPRESSION */
    struct cfi_rule return_address;
    uint32_t signal_frame; /* the caller was interrupted, so its address is exact */
    uint32_t count;
    struct cfi_rule rules[CFI_REGISTERS]; /* the first `count`; none is CFI_SAME */
};

/* The part of a row that is in use. */
static inline struct span cfi_row_bytes(const struct cfi_row *row)
{
    return (struct span){(const char *)row,
                         offsetof(struct cfi_row, rules) + row->count * sizeof(row->rules[0])};
}

/* Runs the entry's instructions up to `address`. False if they are damaged or unknown. */
bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row);

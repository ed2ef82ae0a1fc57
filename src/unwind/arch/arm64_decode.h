/*
 * Decodes the arm64 instructions that move addresses about or transfer control. Of any other it
 * tells only which general registers may change.
 */
#pragma once

#include "unwind/arch/arm64.h"

enum arm64_operation {
    ARM64_OTHER,
    ARM64_ADD,      /* to = from + other + immediate; also moves, constants and addresses */
    ARM64_SUBTRACT, /* to = from - other */
    ARM64_INSERT,   /* 16 bits of `to`, from bit `shift` up, become `immediate` */
    ARM64_EXTRACT,  /* to = `immediate` bits of `from`, from bit `shift` up */
    ARM64_THREAD_POINTER,
    /* `to`, and `second` after it, are at from + other + immediate. Then `from` moves by `step`. */
    ARM64_LOAD,
    ARM64_STORE,
    /* These go to `target`; or if that is 0, to the address in `from`. */
    ARM64_CALL,
    ARM64_JUMP,
    ARM64_BRANCH, /* may fall through */
    ARM64_RETURN,
    ARM64_TRAP,
};

struct arm64_instruction {
    enum arm64_operation operation;
    uint32_t word;
    /* `from` and `other` are ARM64_ZERO if unused; a vector register is ARM64_NO_REGISTER. */
    uint8_t to, second, from, other;
    uint8_t size; /* in bytes, of the result or of each thing loaded or stored */
    uint8_t shift;
    int64_t immediate, step;
    uint64_t target;
    uint64_t written; /* a bit for each register that it may change, the stack pointer too */
};

/* 0, which is no instruction, for what lies outside `code`. */
uint32_t arm64_word_at(struct region code, uint64_t address);
/* What lies outside `code` is an ARM64_TRAP. */
struct arm64_instruction arm64_decode(struct region code, uint64_t address);

/*
 * All that the unwinder knows of a CPU. To add one: define its table in a file here, and declare it
 * below. Addresses are a binary's own, and `code` is the segment that holds them.
 */
#pragma once

#include "binary/binary.h"

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT, /* through a register, memory or a PLT stub: the target is unknown */
};

struct call {
    enum call_kind kind;
    uint64_t target;
};

/* What an instruction shows of a frame that has no unwind rules. */
enum code_hint {
    HINT_NONE,
    HINT_NO_FRAME,    /* the stack is as the call left it */
    HINT_FP_PUSHED,   /* the frame pointer is saved, but not yet set */
    HINT_AFTER_CLONE, /* as HINT_NO_FRAME in the parent; the new thread has no caller */
};

struct arch {
    uint16_t machine; /* ELF's e_machine */
    /* DWARF numbers. */
    uint8_t sp, fp, pc, result;
    uint64_t sampled_registers; /* a bit each */
    uint64_t preserved_registers;
    /* What a call itself pushes. */
    uint8_t return_address_size;
    /* Where a signal frame keeps each register, from its stack pointer. */
    const uint16_t *signal_offsets;

    /* Whether `address` is in, or just before, the code that returns from a signal handler. */
    bool (*find_signal_return)(struct region code, uint64_t address, uint64_t *start);
    /* The call that ends at `return_address`. */
    struct call (*find_call)(struct region code, uint64_t return_address);
    enum code_hint (*read_hint)(struct region code, uint64_t address);
    /* The last instruction from `floor` to `address` that sets up a frame pointer, or 0. */
    uint64_t (*find_frame_setup)(struct region code, uint64_t floor, uint64_t address);
    /* Where, from the thread pointer, this Go code keeps the running goroutine; 0 if unknown. */
    int32_t (*find_goroutine_slot)(struct region code);
};

extern const struct arch arch_x86_64;

#ifdef __x86_64__
#define ARCH_NATIVE (&arch_x86_64)
#endif

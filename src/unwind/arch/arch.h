/*
 * All that the unwinder knows of a CPU. To add one: define its table in a file here, and declare it
 * below. Addresses are a binary's own, and `code` is the segment that holds them.
 */
#pragma once

#include "binary/cfi_row.h"

#define BIT(n) (UINT64_C(1) << (n))

enum call_kind {
    CALL_NONE,
    CALL_DIRECT,
    CALL_INDIRECT, /* through a register, memory or a PLT stub: the target is unknown */
};

struct call {
    enum call_kind kind;
    uint64_t target;
};

/* A frame in code that has no unwind rules. */
struct bare_frame {
    uint64_t pc;    /* its next instruction */
    bool in_call;   /* that is a return address */
    uint64_t floor; /* its function begins at or after this */
};

struct arch {
    uint16_t machine; /* ELF's e_machine */
    /* DWARF numbers. */
    uint8_t sp, fp, pc, result;
    uint8_t link;               /* where a call leaves its return address; 0 if it pushes it */
    uint64_t sampled_registers; /* a bit each */
    /* What a call itself pushes. */
    uint8_t return_address_size;
    /* Where a signal frame keeps each register, from its stack pointer. */
    const uint16_t *signal_offsets;
    /* The rules of any frame that keeps a frame pointer. */
    const struct cfi_row *frame_pointer_rules;

    /* Whether `address` is in, or just before, the code that returns from a signal handler. */
    bool (*find_signal_return)(struct region code, uint64_t address, uint64_t *start);
    /* The call that ends at `return_address`. */
    struct call (*find_call)(struct region code, uint64_t return_address);
    /* Whether `pc` is just after a clone system call, where a new thread has no caller. */
    bool (*is_after_clone)(struct region code, uint64_t pc);
    /* Works out the rules that the compiler left out, from the code. False if that is not sure. */
    bool (*infer_rules)(struct region code, struct bare_frame frame, struct cfi_row *row);
    /* Where, from the thread pointer, this Go code keeps the running goroutine; 0 if unknown. */
    int32_t (*find_goroutine_slot)(struct region code);

    /* Optional. Corrects a compiler's rules for `address`; false if they must not be used. */
    bool (*mend_rules)(struct region function, uint64_t address, struct cfi_row *row);
    /*
     * Only where a frame pointer does not tell where its frame ends: whether the function that
     * begins at `start` has set one by the call that returns to `pc`.
     */
    bool (*sets_frame_pointer)(struct region code, uint64_t start, uint64_t pc);
    /*
     * Optional. How far above the stack pointer the prologue at `start` leaves the frame pointer.
     * False if that is not fixed, as far as the code before `pc` shows.
     */
    bool (*measure_frame)(struct region code, uint64_t start, uint64_t pc, uint64_t *size);
};

extern const struct arch arch_x86_64;
extern const struct arch arch_arm64;

#ifdef __aarch64__
#define ARCH_NATIVE (&arch_arm64)
#else
#define ARCH_NATIVE (&arch_x86_64)
#endif

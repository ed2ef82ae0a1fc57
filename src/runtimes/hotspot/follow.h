/*
 * Finds a frame's caller from the instructions, where the JVM's own account of a frame does not
 * hold: in prologues, epilogues, stubs and adapters. For x86-64.
 */
#pragma once

#include "capture/target_memory.h"
#include "unwind/arch/x86_64_decode.h"

enum {
    TERM_UNKNOWN = RIP, /* as a base */
};

/* A register's value in the frame, plus an offset; or the word of the stack at that address. */
struct term {
    int32_t offset;
    uint8_t base;
    bool is_loaded;
};

/* The caller's registers. */
struct way_out {
    struct term pc, sp, fp;
};

/* What the code comes to first. */
enum ending {
    ENDING_UNKNOWN,
    ENDING_RETURN, /* or a jump to other code, which will return in its place */
    ENDING_ENTER,  /* the interpreter makes a frame, for the method in RBX */
};

enum code_style {
    STYLE_STUB,        /* a jump through a register is a tail call */
    STYLE_ADAPTER,     /* it is a tail call, with a compiled caller's stack pointer in R13 */
    STYLE_INTERPRETER, /* it returns; and any path that still has a frame is of no interest */
};

struct code_range {
    struct target_view *memory;
    uint64_t start, end;
    enum code_style style;
};

bool follow_decode(struct target_view *memory, uint64_t address, struct instruction *instruction);
/* Runs at most `budget` instructions from `pc`. Sets `way` unless the ending is unknown. */
enum ending follow_to_end(const struct code_range *code, uint64_t pc, unsigned budget,
                          struct way_out *way);
/*
 * For a `pc` beyond the prologue of a method with a frame of that size. It may be in an epilogue,
 * or have pushed something for a moment.
 */
struct way_out follow_body(const struct code_range *code, uint64_t pc, int32_t frame_size);
/* For a `pc` that the code from `entry` comes straight to. False if it does not. */
bool follow_prologue(struct target_view *memory, uint64_t entry, uint64_t pc, struct way_out *way);

/* For a frame whose caller's stack pointer is `size` above `base`; two words at least. */
static inline struct way_out way_out_of_frame(uint8_t base, int32_t size)
{
    return (struct way_out){{size - 8, base, true}, {size, base}, {size - 16, base, true}};
}

/* For code that has pushed nothing since it was called. */
static inline struct way_out way_out_of_call(void)
{
    return (struct way_out){{0, RSP, true}, {8, RSP}, {0, RBP}};
}

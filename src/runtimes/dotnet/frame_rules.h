/* How to leave a frame of x86-64 code, from the Windows unwind information that the JIT writes. */
#pragma once

#include "unwind/walk.h"

enum {
    FRAME_SAVED_REGISTERS = 6,
    UNWIND_HEADER_SIZE = 4,
    /* More than any epilogue takes after it has given back the locals. */
    EPILOGUE_MAX_SIZE = 24,
};

struct frame_rules {
    int32_t size; /* from the base register to the caller's stack pointer */
    /* How far below the caller's stack pointer each preserved register is; 0 if it is unchanged. */
    int32_t saved[FRAME_SAVED_REGISTERS];
    uint8_t base; /* by DWARF number */
};

/* Of the information that begins with these UNWIND_HEADER_SIZE bytes. */
size_t unwind_info_size(struct span header);
/* The rules at an offset in the function, outside its epilogues. False if it is damaged. */
bool frame_rules_read(struct span unwind_info, uint32_t offset, struct frame_rules *rules);
/* Replaces the rules if the code begins within an epilogue of the method that spans that range. */
void frame_rules_in_epilogue(struct region code, uint64_t start, uint64_t end,
                             struct frame_rules *rules);
/* Whether the code comes to a return or a jump without touching the stack. */
bool code_is_frameless(struct region code);

enum step step_by_frame_rules(struct walk *walk, const struct frame_rules *rules);

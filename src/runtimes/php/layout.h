/* What the walker is told of a build of PHP, and what it tells of each frame. */
#pragma once

#include <linux/types.h>

#include "capture/arch.h"

/* From the headers; see scripts/layouts/php.py. Each is a member's offset, unless it is a size. */
struct php_offsets {
    __u16 globals_frame, globals_main_context, globals_context;
    __u16 context_stack;
    __u16 frame_size, frame_op, frame_return_value, frame_function, frame_this, frame_call_info,
        frame_caller;
    __u16 function_name, function_scope;
    __u16 internal_size, internal_handler;
    __u16 code_size, code_op_count, code_ops, code_file, code_first_line, code_last_line;
    __u16 op_size, op_extended_value, op_line, op_opcode;
    __u16 class_name;
    __u16 string_type, string_length, string_text;
    __u16 generator_frame, generator_parent, generator_child_count, generator_child,
        generator_placeholder;
    /* Opcodes that call a built-in function without a frame. There are none before 8.4. */
    __u16 first_frameless_opcode, frameless_opcodes;
};

/* A variable of the binary. A program that embeds a library may have moved it into itself. */
struct php_variable {
    __u64 address; /* the binary's own; 0 if it has no such variable */
    __u64 is_slot; /* that is only where its address is kept */
};

struct php_layout {
    struct php_offsets offsets;
    /* The executor's globals; or in a thread-safe build, their offset in each thread's block. */
    struct php_variable globals;
    struct php_variable frameless_functions, frameless_handlers;
    __u64 is_thread_safe;
    /* Where the pointer to that block is, from the thread pointer; or else where that is kept. */
    __s64 block_offset;
    __u64 block_offset_slot;
};

/* The hybrid VM keeps the running frame and instruction in these, by DWARF number. */
enum {
    PHP_FRAME_REGISTER = ARCH_ARM64 ? 27 : 14,
    PHP_OP_REGISTER = ARCH_ARM64 ? 28 : 15,
};

/*
 * A frame's flags. Its position is its line. Its anchor is no native address: it is that of the
 * zend_execute_data, or the C function of a frameless call.
 */
enum {
    PHP_CALLED_FROM_C = 1 << 0,
    PHP_INTERNAL = 1 << 1,   /* the function is written in C */
    PHP_FRAMELESS = 1 << 2,  /* inferred from the instruction of the next frame */
    PHP_DELEGATING = 1 << 3, /* a generator that waits in `yield from` */
    PHP_OFF_FIBER = 1 << 4,  /* it runs on the machine stack that resumed this fiber */
    PHP_ONE_LINE = 1 << 5,
    /* The other bits tell the instruction that gave the line from its neighbours. */
    PHP_OP_TAG = 0xffc0,
};

#define PHP_TAG_OF(op) ((op) << 1 & PHP_OP_TAG) /* instructions are 32 bytes apart */

/* The parts of a description. */
enum {
    PHP_PART_NAME,  /* none for the code of a whole file */
    PHP_PART_CLASS, /* none for a plain function */
    PHP_PART_FILE,  /* none for an internal one */
    PHP_PART_LINE,
};

/* How V8 lays out its frames and objects, as far as BPF and user space both need to know. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "capture/arch.h"

/* From a frame pointer. */
enum {
    V8_FP_RETURN = 8,
    V8_FP_MARKER = -8, /* twice the frame's type; but in a function's frame, its context */
    V8_FP_CLOSURE = -16,
    V8_FP_BYTECODE = -32,
    V8_FP_BYTECODE_OFFSET = -40,
    /* In an entry frame: on x86-64, r12 to r15 and rbx, downwards. */
    V8_FP_SAVED_REGISTERS = -24,
    V8_FP_OUTER_EXIT = ARCH_ARM64 ? -24 : -64, /* the last frame that left JavaScript */
    V8_FP_LOWEST = -64,

    V8_MARKER_ENTRY = 2,
    V8_MARKER_CONSTRUCT_ENTRY = 4,
    V8_MARKER_LIMIT = 128,

    V8_ROOT_REGISTER = ARCH_ARM64 ? 26 : 13,
    V8_SCRIPT_ID = 64,
    V8_KEY_HASH_BITS = 49,
};

/* Offsets count from an object's first byte, which is one less than a pointer to it. */
struct v8_layout {
    /* From the root register. */
    __u32 exit_frame, first_entry_frame;
    __u32 collections; /* the count of full ones; or 0, if it was not found */

    __u32 closure_shared;
    __u32 shared_name, shared_script;
    __u32 shared_flags; /* then its number in its script; then, if `has_unique_ids`, in all */
    __u32 has_unique_ids;

    /* The rest is only for user space. */
    __u32 map_type;
    __u32 script_source, script_name;
    __u32 scope_variables; /* the index of the first name */
    __u32 bytecode_positions, bytecode_start;
    __u32 stream_header; /* the size of what precedes generated instructions */
    __u32 code_data, code_positions, code_stream, code_start, code_flags, code_size;
    __u32 data_literals, data_shared, data_inlinings; /* indexes in deoptimization data */
    __u32 position_flag_bits;
    __u32 maglev_lacks_positions;
    __u32 safepoint_count; /* where their table has it */

    __u32 kind_baseline; /* Maglev's and TurboFan's follow */
    __u32 frame_wasm, frame_regexp;
    __u32 type_closure, type_shared, type_script, type_scope, type_bytecode, type_code;
    __u32 type_interpreter_data;
};

static inline bool v8_is_pointer(__u64 word)
{
    return (word & 7) == 1 && word > 0xffff && !(word >> ARCH_ADDRESS_BITS);
}

static inline bool v8_is_marker(__u64 word)
{
    return word && word < V8_MARKER_LIMIT && !(word & 1);
}

static inline bool v8_is_entry(__u64 marker)
{
    return marker == V8_MARKER_ENTRY || marker == V8_MARKER_CONSTRUCT_ENTRY;
}

/*
 * A stamp tells a SharedFunctionInfo from any other that has had its address. It is the unique id,
 * and where there is none, this.
 */
static inline __u32 v8_stamp_of(__u32 script_id, __u32 number_in_script)
{
    return script_id * 0x9e3779b1U + number_in_script;
}

/*
 * Only a full collection moves or frees code and bytecode. An epoch is the time between two, in one
 * thread. Within it a return address always means the same, as does one in the interpreter together
 * with the frame's bytecode. Such a site is read once, and from then on known by this key. An
 * instruction that was interrupted counts as a return to its second byte.
 */
static inline __u64 v8_site_key(__u64 epoch, __u64 pc, __u64 bytecode)
{
    __u64 hash = (epoch ^ pc) * 0x9e3779b97f4a7c15;
    hash = (hash ^ hash >> 32 ^ bytecode) * 0x9e3779b97f4a7c15;
    /* The top bits choose a place in the walker's table, where neighbours should stay together. */
    return (epoch + ((pc + bytecode) >> 4 << V8_KEY_HASH_BITS)) ^
           (hash >> (64 - V8_KEY_HASH_BITS) & ~1ULL);
}

/*
 * The walker's report begins with a REPORT_ANCHOR whose value is the epoch, if it can tell. It has
 * a REPORT_FRAME for each frame that has a closure, unless its site is known. `number` is the
 * stamp, and `value` the SharedFunctionInfo. The frame pointer's height above the stack pointer, in
 * words, is split between `detail` and the top of `value`.
 */
enum {
    V8_ADDRESS_BITS = 48,
    V8_DETAIL_BITS = 16,
};

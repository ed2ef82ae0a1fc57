/* Where one build of CPython keeps what the walker reads. BPF and user space share this. */
#pragma once

#include <linux/types.h>

/* In bytes. A field that a version lacks is 0. */
struct python_offsets {
    __u32 runtime_interpreters;
    __u32 interpreter_next, interpreter_threads, interpreter_gil;
    __u32 thread_next, thread_interpreter, thread_id, thread_frame, thread_cframe;
    __u32 cframe_frame, cframe_previous;
    __u32 frame_previous, frame_code, frame_position, frame_owner, frame_is_entry, frame_locals;
    __u32 frame_copy_index;
    __u32 code_name, code_file, code_lines, code_first_line, code_instructions, code_copies;
    __u32 code_argument_count, code_variables;
    __u32 object_type, type_name, type_flags, type_qualified_name, tuple_items;
    __u32 bytes_length, bytes_data;
    __u32 string_length, string_state, string_kind_bit, string_ascii_data, string_data;
};

struct python_layout {
    /* Addresses in the binary. Those of the types may be 0. */
    __u64 runtime, code_type, string_type;
    __u32 minor;
    /* How much of each object the offsets reach. */
    __u32 thread_size, frame_size, code_size;
    struct python_offsets at;
};

enum python_note {
    PYTHON_NOTE_GIL, /* its address, if the thread is in a subinterpreter that may have its own */
};

/* The parts of a description. A string is the size of its characters, and then those. */
enum python_part {
    PYTHON_NAME,
    PYTHON_CLASS,
    PYTHON_FILE,
    PYTHON_FIRST_LINE,
    PYTHON_LINES,
};

/* What the walker knows of one build of CRuby, and what it tells user space. */
#pragma once

#include <linux/types.h>

/* The same in every release. scripts/layouts/ruby.py checks them against its headers. */
enum {
    CRUBY_T_MASK = 0x1f,
    CRUBY_T_CLASS = 0x02,
    CRUBY_T_MODULE = 0x03,
    CRUBY_T_STRING = 0x05,
    CRUBY_T_ARRAY = 0x07,
    CRUBY_T_IMEMO = 0x1a,
    CRUBY_T_MOVED = 0x1e,
    CRUBY_SYMBOL_FLAG = 0x0c,
    CRUBY_SPECIAL_SHIFT = 8,
    CRUBY_ID_SCOPE_SHIFT = 4,

    /* The interpreter's own objects have a second type above the first. */
    CRUBY_FL_USHIFT = 12,
    CRUBY_IMEMO_MASK = 0x0f,
    CRUBY_imemo_svar = 2,
    CRUBY_imemo_ifunc = 4,
    CRUBY_imemo_ment = 6,
    CRUBY_imemo_iseq = 7,

    CRUBY_RSTRING_NOEMBED = 0x2000,
    CRUBY_RARRAY_EMBED_FLAG = 0x2000,
    CRUBY_RARRAY_EMBED_LEN_SHIFT = 15,

    CRUBY_VM_FRAME_MAGIC_MASK = 0x7fff0001,
    CRUBY_VM_FRAME_MAGIC_METHOD = 0x11110001,
    CRUBY_VM_FRAME_MAGIC_BLOCK = 0x22220001,
    CRUBY_VM_FRAME_MAGIC_CLASS = 0x33330001,
    CRUBY_VM_FRAME_MAGIC_TOP = 0x44440001,
    CRUBY_VM_FRAME_MAGIC_CFUNC = 0x55550001,
    CRUBY_VM_FRAME_MAGIC_IFUNC = 0x66660001,
    CRUBY_VM_FRAME_MAGIC_EVAL = 0x77770001,
    CRUBY_VM_FRAME_MAGIC_RESCUE = 0x78880001,
    CRUBY_VM_FRAME_MAGIC_DUMMY = 0x79990001,
    CRUBY_VM_FRAME_FLAG_FINISH = 0x20,
    CRUBY_VM_ENV_FLAG_LOCAL = 0x02,

    CRUBY_ISEQ_TYPE_RESCUE = 4,
    CRUBY_ISEQ_TYPE_ENSURE = 5,
    CRUBY_ISEQ_TYPE_EVAL = 6,

    CRUBY_VM_METHOD_TYPE_ISEQ = 0,
    CRUBY_VM_METHOD_TYPE_CFUNC = 1,
};

/* One row of layouts.def: offsets and sizes in bytes, unless the name says otherwise. */
struct ruby_offsets {
    __u16 context_stack, context_stack_size, context_frame, context_thread;
    __u16 context_machine_top, context_machine_size, context_size;
    __u16 thread_ractor, thread_vm, ractor_context, vm_lock_owner;

    __u16 frame_pc, frame_code, frame_environment, frame_size;
    __u16 svar_method, ifunc_function;
    __u16 method_definition, method_owner;
    __u16 definition_body, definition_id, definition_serial, definition_size;

    __u16 iseq_body, body_parent, body_length, body_instructions;
    __u16 body_path, body_base_label, body_label, body_first_line, first_line_is_tagged;
    __u16 body_lines, body_line_count, body_ranks, body_size, line_size;

    __u16 string_length, string_pointer, string_embedded;
    __u32 string_length_mask; /* of the flags, where a short string keeps its length there */
    __u16 string_length_shift;
    __u16 array_length, array_pointer, array_embedded;
    __u32 array_length_mask;
    __u16 last_operator_id;

    __u16 singleton_flag;
    /* From 3.3, a class has fields for its name, and for the object whose singleton it is. */
    __u16 class_name, class_attached, class_permanent, class_permanent_mask;
    /* Before that, they are hidden instance variables. 3.1 has a hash table of those. */
    __u16 attached_id, class_variables;
    __u16 class_extension, table_count, table_entries;
    /* 3.2 has an array, and a tree of shapes which gives their places in it. */
    __u16 vm_shapes, shape_size, shape_id, shape_count, shape_parent, shape_shift;
};

enum ruby_tls_kind {
    RUBY_TLS_STATIC, /* at a distance from the thread pointer: `offset`, plus any word in `slot` */
    RUBY_TLS_MODULE, /* `slot` has a module's number and an offset in its block */
};

/* Where a thread keeps its execution context. */
struct ruby_tls {
    __u64 slot;
    __s32 offset;
    __u16 kind;
    __u16 stride; /* of the C library's table of blocks */
};

/* Where `vm->objspace->flags.during_gc` is. `mask` is 0 if that is not known. */
struct ruby_gc_flag {
    __u32 objspace, offset, mask;
};

/* Addresses are the binary's own. */
struct ruby_layout {
    struct ruby_offsets at;
    struct ruby_tls context;
    struct ruby_gc_flag gc;
    __u32 thread_unblock; /* the offset of a thread's `unblock.func`; or 0 */
    __u64 symbol_names;   /* of the array of arrays that gives an id's name; or 0 */
    __u64 plain_module;   /* of a module whose first instance variable is its name */
};

enum ruby_label {
    RUBY_LABEL_GC = 1,
};

/* Addresses, which are noted only of a thread that cannot be interrupted. */
enum ruby_note {
    RUBY_NOTE_THREAD,
    RUBY_NOTE_NATIVE_THREAD, /* in 3.1, which has none, the word that is in its place */
    RUBY_NOTE_RACTOR,
    RUBY_NOTE_UNBLOCK_ARGUMENT, /* what is left of how it could be, the last time */
    RUBY_NOTE_VM,               /* of any thread that has frames */
};

/* The anchor of a C frame is the address of its function. No other frame's means anything. */
enum ruby_frame_flags {
    RUBY_FRAME_C = 1,
    RUBY_FRAME_ENTRY = 2,  /* `rb_vm_exec` was called to run it */
    RUBY_FRAME_HIDDEN = 4, /* only helps to place the others */
    RUBY_FRAME_GC = 8,
};

enum ruby_part {
    RUBY_PART_LABEL,      /* "total", "block in total", "<main>" */
    RUBY_PART_BASE_LABEL, /* the end of that: "total" */
    RUBY_PART_SEPARATOR,  /* a value: '#' or '.', if there is a class */
    RUBY_PART_CLASS,
    /* The rest are only for code in Ruby. */
    RUBY_PART_PATH,
    RUBY_PART_NUMBERS, /* values: the first line, the instructions' address, their length */
    RUBY_PART_LINES,
    RUBY_PART_RANKS,
};

/*
 * The ranks give the entry of the table of lines for each word of the instructions. The first words
 * have 7 bits each, nine to a group. The others have a bit, which is set where an entry begins.
 */
enum {
    RUBY_RANKS_PER_GROUP = 9,
    RUBY_RANK_GROUPS = 6,
    RUBY_RANKED_WORDS = RUBY_RANKS_PER_GROUP * RUBY_RANK_GROUPS,
    RUBY_BLOCK_WORDS = 512,
    RUBY_BLOCK_HEADER = 16,
    RUBY_BLOCK_SIZE = RUBY_BLOCK_HEADER + RUBY_BLOCK_WORDS / 8,
};

/* A frame's position is the address of a word, so that the walker need not find where code begins.
 */
static inline __u32 ruby_position(__u64 address)
{
    return (__u32)(address / 8);
}

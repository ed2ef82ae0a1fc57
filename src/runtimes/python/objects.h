/* The walker's part that reads CPython's objects: from a code object to its identity. */
#pragma once

#include "capture/walker.h"
#include "runtimes/python/layout.h"

enum python_slot {
    SLOT_FRAME,
    SLOT_CODE,
    SLOT_OTHER,
};

enum {
    TYPE_IS_ON_HEAP = 1 << 9,
    TYPE_IS_STRING = 1 << 28,
    /* The header and the usual contents of a string come in one read. */
    FIRST_READ = 256,
    LONGEST_STRING = 1 << 14,
};

struct python_run {
    __u64 data, size, width;
};

struct python_state {
    __u64 interpreter, next_interpreter, next_thread, thread, cframe, frame, searched;
    __u64 loaded_from, loaded_to; /* what SLOT_FRAME holds */
    __u32 frames_before;          /* this thread state's */
    __u64 code_type;
    /* The last frame's. Within one walk, the same address is the same object. */
    __u64 code, class_name, identity, file, file_hash;
    struct python_run runs[PYTHON_LINES + 1];
};

_Static_assert(sizeof(struct python_state) <= WALKER_STATE_SIZE &&
                   sizeof(struct python_layout) <= WALKER_LAYOUT_SIZE,
               "they must fit");

WALKER_INLINE const struct python_layout *layout_of(const struct walker *walker)
{
    return (const void *)walker->layout;
}

WALKER_INLINE struct python_state *state_of(struct walker *walker)
{
    return (void *)walker->state;
}

/* Loads a header and what follows it in its page. Returns how many bytes, or 0. */
WALKER_INLINE __u64 load_start(struct walker *walker, __u64 object, __u64 header_size)
{
    __u64 size = 4096 - object % 4096;
    size = size > FIRST_READ ? FIRST_READ : size < header_size ? header_size : size;
    if (walker_load(walker, SLOT_OTHER, object, size))
        return size;
    walker_add_fault(walker, object);
    return 0;
}

WALKER_INLINE __u64 hash_contents(struct walker *walker, __u64 object, __u64 loaded, __u64 data,
                                  __u64 size)
{
    return data >= object && data + size <= object + loaded
               ? walker_hash_loaded(walker, 0, SLOT_OTHER, data - object, size)
               : walker_hash(walker, 0, data, size);
}

/* Notes where a string's characters are, for a part. Returns their hash; 0 if it is no string. */
WALKER_FUNCTION __u64 read_string(struct walker *walker, __u64 part, __u64 object)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    __u64 loaded = load_start(walker, object, at->string_ascii_data);
    __u64 type = walker_u64(walker, SLOT_OTHER, at->object_type);
    /* A program that embeds the library may have its own copy of the type. */
    if (!loaded || (type != walker->bias + layout_of(walker)->string_type &&
                    !(walker_read_u64(walker, type + at->type_flags) & TYPE_IS_STRING)))
        return 0;
    __u32 bits = walker_u32(walker, SLOT_OTHER, at->string_state) >> at->string_kind_bit % 32;
    __u64 width = bits & 7;
    __u64 length = walker_u64(walker, SLOT_OTHER, at->string_length);
    __u64 data = object + (bits & 16 ? at->string_ascii_data : at->string_data);
    if (!(bits & 8))
        data = walker_read_u64(walker, object + at->string_data);
    WALKER_OPAQUE(part);
    if (part > PYTHON_FILE || !width || width > 4)
        return 0;
    __u64 size = (length < LONGEST_STRING ? length : LONGEST_STRING) * width;
    state_of(walker)->runs[part] = (struct python_run){data, size, width};
    return hash_contents(walker, object, loaded, data, size) * (2 * width + 1);
}

WALKER_FUNCTION __u64 read_lines(struct walker *walker, __u64 object)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    __u64 loaded = load_start(walker, object, at->bytes_data);
    __u64 size = loaded ? walker_u64(walker, SLOT_OTHER, at->bytes_length) : 0;
    __u64 data = object + at->bytes_data;
    state_of(walker)->runs[PYTHON_LINES] = (struct python_run){data, size};
    __u64 hash = hash_contents(walker, object, loaded, data, size);
    /* Only the ends of a long table are hashed, so it stands for this object alone. */
    return size > 2ULL * WALKER_OBJECT_SIZE ? walker_mix(hash + object, walker->salt) : hash;
}

WALKER_FUNCTION int copy_string(struct walker *walker, __u64 part)
{
    WALKER_ENTER(walker);
    WALKER_OPAQUE(part);
    if (part > PYTHON_FILE)
        return 0;
    const struct python_run *run = &state_of(walker)->runs[part];
    walker_add_value(walker, part, run->width);
    return walker_copy(walker, part, run->data, run->size);
}

/*
 * Before 3.11 code does not know its class, so take that of `self` or `cls`. Returns the string
 * that names it, or 0.
 */
WALKER_FUNCTION __u64 find_class_name(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    if (!at->code_variables || !walker_u32(walker, SLOT_CODE, at->code_argument_count))
        return 0;
    __u64 names = walker_u64(walker, SLOT_CODE, at->code_variables);
    __u64 name = walker_read_u64(walker, names + at->tuple_items);
    __u64 letters = walker_read_u64(walker, name + at->string_ascii_data);
    bool is_self = letters << 24 == 0x00666c6573ULL << 24; /* "self" */
    if (!is_self && (__u32)letters != 0x00736c63)          /* "cls" */
        return 0;
    __u64 first = walker_read_u64(walker, state_of(walker)->frame + at->frame_locals);
    __u64 type = walker_read_u64(walker, first + at->object_type);
    /* The top bit of the low word marks the types of types. */
    if (!is_self)
        type = walker_read_u32(walker, type + at->type_flags) >> 31 ? first : 0;
    return walker_read_u32(walker, type + at->type_flags) & TYPE_IS_ON_HEAP
               ? walker_read_u64(walker, type + at->type_qualified_name)
               : 0;
}

WALKER_FUNCTION int load_code(struct walker *walker, __u64 code)
{
    WALKER_ENTER(walker);
    const struct python_layout *layout = layout_of(walker);
    if (!walker_load(walker, SLOT_CODE, code, layout->code_size))
        return false;
    __u64 type = walker_u64(walker, SLOT_CODE, layout->at.object_type);
    if (type == state_of(walker)->code_type)
        return true;
    __u64 name = walker_read_u64(walker, type + layout->at.type_name);
    __u64 letters = walker_read_u64(walker, name);
    if (!letters)
        walker_add_fault(walker, name);
    if (letters << 24 != 0x0065646f63ULL << 24) /* "code" */
        return false;
    state_of(walker)->code_type = type;
    return true;
}

/*
 * Of the loaded code, which it describes if need be; or 0. Every address in a code object may be
 * used again by the next, as when a program compiles in a loop, so only contents will do.
 */
WALKER_FUNCTION __u64 identify_code(struct walker *walker, __u64 class_name)
{
    WALKER_ENTER(walker);
    const struct python_offsets *at = &layout_of(walker)->at;
    struct python_state *state = state_of(walker);
    __u64 file = walker_u64(walker, SLOT_CODE, at->code_file);
    if (file != state->file)
        state->file_hash = read_string(walker, PYTHON_FILE, file);
    state->file = file;
    __u64 name = read_string(walker, PYTHON_NAME, walker_u64(walker, SLOT_CODE, at->code_name));
    if (!name || !state->file_hash)
        return 0;
    __u64 class = class_name ? read_string(walker, PYTHON_CLASS, class_name) : 0;
    __u32 first_line = walker_u32(walker, SLOT_CODE, at->code_first_line);
    __u64 lines = read_lines(walker, walker_u64(walker, SLOT_CODE, at->code_lines));
    __u64 hash = walker_mix(walker_mix(name, layout_of(walker)->minor), state->file_hash);
    hash = walker_identity(walker_mix(walker_mix(walker_mix(hash, class), first_line), lines));
    if (!walker_begin_description(walker, hash))
        return hash;
    copy_string(walker, PYTHON_NAME);
    copy_string(walker, PYTHON_FILE);
    if (class)
        copy_string(walker, PYTHON_CLASS);
    walker_add_value(walker, PYTHON_FIRST_LINE, first_line);
    walker_copy(walker, PYTHON_LINES, state->runs[PYTHON_LINES].data,
                state->runs[PYTHON_LINES].size);
    walker_end_description(walker, hash);
    return hash;
}

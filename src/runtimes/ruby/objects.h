/* The half of the walker that reads Ruby's objects: strings, arrays, symbols and classes. */
#pragma once

#include "capture/walker.h"
#include "runtimes/ruby/layout.h"

enum {
    SLOT_FRAMES,
    SLOT_BODY,
    SLOT_DEFINITION,
    SLOT_OBJECT,
    SLOT_OTHER,

    /* No object is smaller. */
    OBJECT_SIZE = 40,
    MOVED_DESTINATION = 16,
    MAX_CLASS_VARIABLES = 128,
    IDS_PER_ARRAY = 512,
    LONGEST_TEXT = 4096 + 8,

    /* What a search gives if it could not finish. It is no object, and no id. */
    UNREADABLE = 1,
};

struct ruby_state {
    __u64 frame, end;        /* the next control frame, and where they stop */
    __u64 loaded, loaded_to; /* those in SLOT_FRAMES */
    __u64 vm;
    __u64 text_length; /* see find_text */

    /* Of the frame in hand. */
    __u64 method; /* its entry; or 0 */
    __u64 owner;
    bool evaluated;  /* from a string, so it may die before its method does */
    bool in_handler; /* the frame before was a rescue or an ensure clause of this one */
};

_Static_assert(sizeof(struct ruby_layout) <= WALKER_LAYOUT_SIZE &&
                   sizeof(struct ruby_state) <= WALKER_STATE_SIZE,
               "the walker has room for these");

WALKER_INLINE const struct ruby_layout *layout_of(const struct walker *walker)
{
    return (const void *)walker->layout;
}

WALKER_INLINE const struct ruby_offsets *offsets_of(const struct walker *walker)
{
    return &layout_of(walker)->at;
}

WALKER_INLINE struct ruby_state *state_of(struct walker *walker)
{
    return (void *)walker->state;
}

WALKER_INLINE __u64 object_field(const struct walker *walker, __u64 offset)
{
    return walker_u64(walker, SLOT_OBJECT, offset);
}

WALKER_INLINE __u32 object_type(const struct walker *walker)
{
    return object_field(walker, 0) & CRUBY_T_MASK;
}

WALKER_INLINE bool object_is_internal(const struct walker *walker, __u32 kind)
{
    return (object_field(walker, 0) & (CRUBY_IMEMO_MASK << CRUBY_FL_USHIFT | CRUBY_T_MASK)) ==
           (kind << CRUBY_FL_USHIFT | CRUBY_T_IMEMO);
}

/*
 * Loads SLOT_OBJECT, and returns the object's address, which differs from `value` in the middle of
 * a compaction. 0 if it is no object, or cannot be read.
 */
WALKER_FUNCTION __u64 load_object(struct walker *walker, __u64 value)
{
    WALKER_ENTER(walker);
    if (value % 8 || !walker_load(walker, SLOT_OBJECT, value, OBJECT_SIZE))
        return 0;
    if (object_type(walker) != CRUBY_T_MOVED)
        return value;
    value = object_field(walker, MOVED_DESTINATION);
    return walker_load(walker, SLOT_OBJECT, value, OBJECT_SIZE) ? value : 0;
}

/* The address of a string's bytes, with their number in `text_length`; or 0. */
WALKER_FUNCTION __u64 find_text(struct walker *walker, __u64 value)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 string = load_object(walker, value);
    if (!string || object_type(walker) != CRUBY_T_STRING)
        return 0;
    __u64 flags = object_field(walker, 0);
    bool embedded = !(flags & CRUBY_RSTRING_NOEMBED);
    __u64 length = embedded && at->string_length_mask
                       ? (flags & at->string_length_mask) >> at->string_length_shift
                       : object_field(walker, at->string_length);
    state_of(walker)->text_length = length < LONGEST_TEXT ? length : LONGEST_TEXT;
    return embedded ? string + at->string_embedded : object_field(walker, at->string_pointer);
}

WALKER_FUNCTION int copy_text(struct walker *walker, __u32 part, __u64 value)
{
    WALKER_ENTER(walker);
    __u64 text = find_text(walker, value);
    if (text)
        return walker_copy(walker, part, text, state_of(walker)->text_length);
    walker_miss_part(walker, part % REPORT_PARTS);
    return false;
}

/* 0 if it cannot be read. */
WALKER_FUNCTION __u64 hash_text(struct walker *walker, __u64 hash, __u64 value)
{
    WALKER_ENTER(walker);
    __u64 text = hash ? find_text(walker, value) : 0;
    return text ? walker_hash(walker, hash, text, state_of(walker)->text_length) : 0;
}

/* 0 if there is none. */
WALKER_FUNCTION __u64 array_item(struct walker *walker, __u64 value, __u64 index)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 array = load_object(walker, value);
    if (!array || object_type(walker) != CRUBY_T_ARRAY)
        return 0;
    __u64 flags = object_field(walker, 0);
    __u64 length = object_field(walker, at->array_length);
    __u64 items = object_field(walker, at->array_pointer);
    if (flags & CRUBY_RARRAY_EMBED_FLAG) {
        length = (flags & at->array_length_mask) >> CRUBY_RARRAY_EMBED_LEN_SHIFT;
        items = array + at->array_embedded;
    }
    return index < length ? walker_read_u64(walker, items + index * 8) : 0;
}

/* The string that names an id; or 0. */
WALKER_FUNCTION __u64 name_of_id(struct walker *walker, __u64 id)
{
    WALKER_ENTER(walker);
    const struct ruby_layout *layout = layout_of(walker);
    if (!layout->symbol_names)
        return 0;
    __u64 serial = id > layout->at.last_operator_id ? id >> CRUBY_ID_SCOPE_SHIFT : id;
    __u64 all = walker_read_u64(walker, walker->bias + layout->symbol_names);
    __u64 pairs = array_item(walker, all, serial / IDS_PER_ARRAY);
    __u64 first = serial % IDS_PER_ARRAY * 2;
    /* A symbol is either an object, or the id itself with a tag. */
    __u64 symbol = array_item(walker, pairs, first + 1);
    if (symbol % 8 && symbol != (id << CRUBY_SPECIAL_SHIFT | CRUBY_SYMBOL_FLAG))
        return 0;
    return array_item(walker, pairs, first);
}

/* An entry of an st_table. */
struct table_entry {
    __u64 hash, key, value;
};

/* The value of a class's instance variable in 3.1; for id 0, the id of its first. */
WALKER_FUNCTION __u64 search_table(struct walker *walker, __u64 class, __u64 id)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 extension = walker_read_u64(walker, class + at->class_extension);
    __u64 table = 0;
    if (!walker_read(walker, &table, sizeof(table), extension + at->class_variables))
        return UNREADABLE;
    if (!table)
        return 0;
    if (!walker_load(walker, SLOT_OTHER, table, at->table_entries + sizeof(__u64)))
        return UNREADABLE;
    __u64 next = walker_u64(walker, SLOT_OTHER, at->table_entries);
    __u64 end = next + walker_u64(walker, SLOT_OTHER, at->table_count) * sizeof(struct table_entry);
    WALKER_LOOP
    for (int i = 0; i < MAX_CLASS_VARIABLES; i++) {
        struct table_entry entry = {0};
        if (next >= end)
            return 0;
        if (!walker_read(walker, &entry, sizeof(entry), next))
            break;
        if (!id)
            return entry.key;
        if (entry.key == id)
            return entry.value;
        next += sizeof(entry);
    }
    return UNREADABLE;
}

/* Loads a shape into SLOT_OTHER, and returns how many variables it has, plus one; or 0. */
WALKER_FUNCTION __u64 load_shape(struct walker *walker, __u64 shapes, __u64 number)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    if (!walker_load(walker, SLOT_OTHER, shapes + number * at->shape_size, at->shape_size))
        return 0;
    return walker_u32(walker, SLOT_OTHER, at->shape_count) + 1ULL;
}

/* The same as search_table, for 3.2. A shape adds one variable to those of its parent. */
WALKER_FUNCTION __u64 search_shapes(struct walker *walker, __u64 class, __u64 id)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 shapes = walker_read_u64(walker, state_of(walker)->vm + at->vm_shapes);
    __u64 number = walker_read_u64(walker, class) >> at->shape_shift;
    __u64 values = walker_read_u64(walker, class + at->class_variables);
    __u64 name = 0;
    WALKER_LOOP
    for (int i = 0; i < MAX_CLASS_VARIABLES; i++) {
        __u64 count = load_shape(walker, shapes, number);
        if (!count--)
            break;
        if (!count)
            return id ? 0 : name;
        name = walker_u64(walker, SLOT_OTHER, at->shape_id);
        if (id && name == id)
            return walker_read_u64(walker, values + (count - 1) * 8);
        number = walker_u32(walker, SLOT_OTHER, at->shape_parent);
    }
    return UNREADABLE;
}

WALKER_FUNCTION __u64 class_variable(struct walker *walker, __u64 class, __u64 id)
{
    WALKER_ENTER(walker);
    return offsets_of(walker)->shape_size ? search_shapes(walker, class, id)
                                          : search_table(walker, class, id);
}

/* A string; 0 if the class has no lasting name; or UNREADABLE. */
WALKER_FUNCTION __u64 name_of_class(struct walker *walker, __u64 class)
{
    WALKER_ENTER(walker);
    const struct ruby_layout *layout = layout_of(walker);
    if (layout->at.class_name) {
        __u8 bits = 0;
        if (!walker_read(walker, &bits, sizeof(bits), class + layout->at.class_permanent))
            return UNREADABLE;
        return bits & layout->at.class_permanent_mask
                   ? walker_read_u64(walker, class + layout->at.class_name)
                   : 0;
    }
    /* The variable's id is given out at start-up, so it is learnt from a module that is known. */
    __u64 plain = walker_read_u64(walker, walker->bias + layout->plain_module);
    __u64 id = class_variable(walker, plain, 0);
    return id > UNREADABLE ? class_variable(walker, class, id) : UNREADABLE;
}

WALKER_INLINE bool object_is_class(const struct walker *walker)
{
    return object_type(walker) == CRUBY_T_CLASS || object_type(walker) == CRUBY_T_MODULE;
}

/* Adds the class of a method, if backtraces would name it. False if that cannot be told. */
WALKER_FUNCTION int describe_owner(struct walker *walker, __u64 owner)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 class = load_object(walker, owner);
    if (!class || !object_is_class(walker))
        return false;
    __u64 separator = '#';
    if (object_type(walker) == CRUBY_T_CLASS && object_field(walker, 0) & at->singleton_flag) {
        separator = '.';
        class = load_object(walker, at->class_attached
                                        ? walker_read_u64(walker, class + at->class_attached)
                                        : class_variable(walker, class, at->attached_id));
        if (!class || !object_is_class(walker))
            return class != 0;
    }
    __u64 name = name_of_class(walker, class);
    if (!name)
        return true;
    walker_add_value(walker, RUBY_PART_SEPARATOR, separator);
    return copy_text(walker, RUBY_PART_CLASS, name);
}

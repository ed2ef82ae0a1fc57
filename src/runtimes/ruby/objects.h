/* The half of the walker that reads Ruby's objects: strings, arrays, symbols and classes. */
#pragma once

#include "capture/walker.h"
#include "runtimes/ruby/layout.h"

enum {
    SLOT_FRAMES,
    SLOT_VALUES,
    SLOT_METHODS, /* not the target's memory: see find_method */
    SLOT_BODY,
    SLOT_OBJECT,
    SLOT_OTHER,

    /* No object is smaller. */
    OBJECT_SIZE = 40,
    MOVED_DESTINATION = 16,
    /* A search of a class takes up to the square of this. Two short loops are verified quickly. */
    SEARCH_STEPS = 20,
    IDS_PER_ARRAY = 512,
    LONGEST_TEXT = 4096 + 8,

    /* What a search gives if it could not finish. It is no object, and no id. */
    UNREADABLE = 1,
};

struct environment {
    __u64 method, outer, flags;
};

struct method {
    __u64 key;  /* of the word that led to it, in this walk */
    __u64 hash; /* of it, or of the lack of one; 0 if it cannot be read */
    __u64 owner, id;
    __u64 code, function; /* if it is in Ruby, or in C; else 0 */
};

/* Among a class's instance variables. */
struct search {
    __u64 id;        /* or 0, to find the id of the first */
    __u64 next, end; /* entries of a table; or a shape's number, and the address of all shapes */
    __u64 values;    /* that shapes give the places of */
    __u64 result;
};

struct ruby_state {
    __u64 frame, end;        /* the next control frame, and where they stop */
    __u64 frames, frames_to; /* those in SLOT_FRAMES */
    __u64 stack;             /* where values begin; the control frames are above them */
    __u64 values, values_to; /* those in SLOT_VALUES */
    __u64 vm;
    __u64 text_length; /* see find_text */
    struct search search;

    /* Of the frame in hand. */
    struct environment environment;
    struct method method; /* `owner` is 0 if it is in none */
    bool evaluated;       /* from a string, so it may die before its method does */
    bool in_handler;      /* the frame before was a rescue or an ensure clause of this one */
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

/* This and the next return true when the search is over. */
WALKER_FUNCTION int search_table(struct walker *walker)
{
    WALKER_ENTER(walker);
    struct search *search = &state_of(walker)->search;
    struct table_entry entry = {0};
    if (search->next >= search->end)
        return true;
    if (!walker_read(walker, &entry, sizeof(entry), search->next))
        search->result = UNREADABLE;
    else if (!search->id || entry.key == search->id)
        search->result = search->id ? entry.value : entry.key;
    search->next += sizeof(entry);
    return search->result != 0;
}

/* A shape adds one variable to those of its parent. */
WALKER_FUNCTION int search_shape(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    struct search *search = &state_of(walker)->search;
    if (!walker_load(walker, SLOT_OTHER, search->end + search->next * at->shape_size,
                     at->shape_size)) {
        search->result = UNREADABLE;
        return true;
    }
    __u64 count = walker_u32(walker, SLOT_OTHER, at->shape_count);
    __u64 id = walker_u64(walker, SLOT_OTHER, at->shape_id);
    if (!count)
        return true;
    search->next = walker_u32(walker, SLOT_OTHER, at->shape_parent);
    if (!search->id)
        search->result = id;
    if (id != search->id)
        return false;
    search->result = walker_read_u64(walker, search->values + (count - 1) * 8);
    return true;
}

WALKER_FUNCTION int search_one(struct walker *walker)
{
    WALKER_ENTER(walker);
    return offsets_of(walker)->shape_size ? search_shape(walker) : search_table(walker);
}

WALKER_FUNCTION int search_some(struct walker *walker)
{
    WALKER_ENTER(walker);
    WALKER_LOOP
    for (int i = 0; i < SEARCH_STEPS; i++) {
        if (search_one(walker))
            return true;
    }
    return false;
}

/* False if the class cannot be read. */
WALKER_FUNCTION int begin_search(struct walker *walker, __u64 class, __u64 id)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    struct search *search = &state_of(walker)->search;
    *search = (struct search){id};
    if (at->shape_size) {
        __u64 flags = walker_read_u64(walker, class);
        search->next = flags >> at->shape_shift;
        search->end = walker_read_u64(walker, state_of(walker)->vm + at->vm_shapes);
        search->values = walker_read_u64(walker, class + at->class_variables);
        return flags != 0;
    }
    __u64 extension = walker_read_u64(walker, class + at->class_extension);
    __u64 table = 0;
    if (!walker_read(walker, &table, sizeof(table), extension + at->class_variables))
        return false;
    if (!walker_load(walker, SLOT_OTHER, table, at->table_entries + sizeof(__u64)))
        return !table;
    search->next = walker_u64(walker, SLOT_OTHER, at->table_entries);
    search->end =
        search->next + walker_u64(walker, SLOT_OTHER, at->table_count) * sizeof(struct table_entry);
    return true;
}

/* Its value; or for id 0, the id of the class's first. 0 if there is none; or UNREADABLE. */
WALKER_FUNCTION __u64 class_variable(struct walker *walker, __u64 class, __u64 id)
{
    WALKER_ENTER(walker);
    if (!begin_search(walker, class, id))
        return UNREADABLE;
    WALKER_LOOP
    for (int i = 0; i < SEARCH_STEPS; i++) {
        if (search_some(walker))
            return state_of(walker)->search.result;
    }
    return UNREADABLE;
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

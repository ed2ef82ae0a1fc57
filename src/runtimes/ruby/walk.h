/*
 * CRuby's walker. A thread's execution context has an array of control frames, for methods in Ruby
 * and in C alike. Each points at an environment, whose last three words are the method's entry, the
 * enclosing environment, and flags.
 *
 * Every definition of a method has a serial number, and keeps its code and blocks alive, which
 * makes a cheap identity. Other code has no such number, so its text and lines are hashed.
 */
#pragma once

#include "runtimes/ruby/objects.h"

enum {
    /* Where the thread's control block points at its table of blocks. */
    THREAD_BLOCK_TABLE = ARCH_ARM64 ? 0 : 8,
    /* The most that lies between the top of a thread's stack and its thread pointer. */
    THREAD_BLOCK_DISTANCE = 256 << 10,
    GUARD_SIZE = 64 << 10,
    MAX_NESTING = 40,
    MAX_CLAUSES = 12,
    REMEMBERED_METHODS = 8,
};

WALKER_FUNCTION __u64 find_context(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_tls *tls = &layout_of(walker)->context;
    __u64 slot = walker->bias + tls->slot;
    __u64 base = walker->thread_pointer;
    if (tls->kind == RUBY_TLS_MODULE) {
        __u64 index[2] = {0};
        if (!walker_read(walker, index, sizeof(index), slot)) {
            walker_add_fault(walker, slot);
            return 0;
        }
        __u64 blocks = walker_read_u64(walker, base + THREAD_BLOCK_TABLE);
        /* A block is not allocated until the thread first uses it. */
        base = index[0] ? walker_read_u64(walker, blocks + index[0] * tls->stride) : 0;
        if (!base || base % 8)
            return 0;
        base += index[1];
    } else if (tls->slot) {
        base += walker_read_u64(walker, slot);
    }
    return walker_read_u64(walker, base + tls->offset);
}

/* The flag is the whole process's, and threads without the lock run on meanwhile. */
WALKER_FUNCTION int is_collecting(struct walker *walker, __u64 context, __u64 ractor)
{
    WALKER_ENTER(walker);
    const struct ruby_layout *layout = layout_of(walker);
    __u64 vm = state_of(walker)->vm;
    if (!layout->gc.mask)
        return false;
    __u64 objspace = walker_read_u64(walker, vm + layout->gc.objspace);
    if (!(walker_read_u32(walker, objspace + layout->gc.offset) & layout->gc.mask))
        return false;
    /* With a single ractor, the lock is not taken. */
    __u64 owner = walker_read_u64(walker, vm + layout->at.vm_lock_owner);
    return (!owner || owner == ractor) &&
           walker_read_u64(walker, ractor + layout->at.ractor_context) == context;
}

/* Says which machine stack to copy. False if the thread is not on the context's, in SLOT_OTHER. */
WALKER_FUNCTION int choose_stack(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 top = walker_u64(walker, SLOT_OTHER, at->context_machine_top);
    __u64 size = walker_u64(walker, SLOT_OTHER, at->context_machine_size);
    __u64 values = walker_u64(walker, SLOT_OTHER, at->context_stack);
    __u64 values_end = values + walker_u64(walker, SLOT_OTHER, at->context_stack_size) * 8;
    __u64 depth = top - walker->registers[ARCH_SP];

    /* A fiber's values lie just above its machine stack, and an M:N thread's just below. */
    bool beneath_values = top == values;
    bool above_values =
        top - values_end <= size + GUARD_SIZE &&
        walker->thread_pointer - top + THREAD_BLOCK_DISTANCE > 2ULL * THREAD_BLOCK_DISTANCE;
    /* An ordinary stack is larger than Ruby says, so that an overflow can be caught. */
    if (!beneath_values && !above_values)
        return depth <= size + size / 2;
    if (depth > size)
        return false;
    walker->stack_top = top;
    /* Before 3.3, a thread's values are a megabyte in the middle of its machine stack. */
    if (beneath_values && walker->thread_pointer - values_end < THREAD_BLOCK_DISTANCE)
        walker->stack_resume = values_end;
    return true;
}

/* Loads the context's thread into SLOT_BODY, which is free as yet. See waits.c for the notes. */
WALKER_FUNCTION int load_thread(struct walker *walker, __u64 thread)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u32 unblock = layout_of(walker)->thread_unblock;
    if (!walker_load(walker, SLOT_BODY, thread,
                     (unblock ? unblock : at->thread_vm) + 2 * sizeof(__u64)))
        return false;
    if (!unblock || walker_u64(walker, SLOT_BODY, unblock))
        return true;
    walker_report(walker, REPORT_NOTE, RUBY_NOTE_THREAD, 0, thread);
    walker_report(walker, REPORT_NOTE, RUBY_NOTE_NATIVE_THREAD, 0,
                  walker_u64(walker, SLOT_BODY, at->thread_vm + sizeof(__u64)));
    walker_report(walker, REPORT_NOTE, RUBY_NOTE_RACTOR, 0,
                  walker_u64(walker, SLOT_BODY, at->thread_ractor));
    walker_report(walker, REPORT_NOTE, RUBY_NOTE_UNBLOCK_ARGUMENT, 0,
                  walker_u64(walker, SLOT_BODY, unblock + sizeof(__u64)));
    return true;
}

WALKER_FUNCTION int walker_begin(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    struct ruby_state *state = state_of(walker);
    __u64 context = find_context(walker);
    if (!context)
        return WALKER_DONE;
    if (!walker_load(walker, SLOT_OTHER, context, at->context_size))
        return WALKER_TORN;
    __u64 values = state->stack = walker_u64(walker, SLOT_OTHER, at->context_stack);
    state->frame = walker_u64(walker, SLOT_OTHER, at->context_frame);
    state->end = values + walker_u64(walker, SLOT_OTHER, at->context_stack_size) * 8;
    /* A new thread waits for the GVL before it has frames. */
    bool has_thread = load_thread(walker, walker_u64(walker, SLOT_OTHER, at->context_thread));
    if (!state->frame || !values)
        return WALKER_DONE;
    if (state->frame < values || state->frame > state->end ||
        (state->end - state->frame) % at->frame_size ||
        walker_u64(walker, SLOT_OTHER, at->context_machine_top) <
            walker_u64(walker, SLOT_OTHER, at->context_machine_size))
        return WALKER_TORN;
    /* It is between two fibers, on a stack that C made, or has been left by an M:N thread. */
    if (!choose_stack(walker))
        return WALKER_CUT;

    if (!has_thread)
        return WALKER_TORN;
    state->vm = walker_u64(walker, SLOT_BODY, at->thread_vm);
    walker_report(walker, REPORT_NOTE, RUBY_NOTE_VM, 0, state->vm);
    if (is_collecting(walker, context, walker_u64(walker, SLOT_BODY, at->thread_ractor)))
        walker_add_frame(walker, RUBY_LABEL_GC, 0, RUBY_FRAME_GC);
    return WALKER_ON;
}

/*
 * Sets `environment`. Unless a closure has taken it to the heap, a frame's is just above those of
 * its callers, so they are loaded with it.
 */
WALKER_FUNCTION int load_environment(struct walker *walker, __u64 address, __u32 is_of_frame)
{
    WALKER_ENTER(walker);
    struct ruby_state *state = state_of(walker);
    struct environment *environment = &state->environment;
    __u64 end = address + sizeof(__u64);
    __u64 start = end - sizeof(*environment);
    if (address % 8 || start > end)
        return false;
    if (start < state->values || end > state->values_to) {
        __u64 below = end - state->stack;
        __u64 size = below < WALKER_OBJECT_SIZE ? below : WALKER_OBJECT_SIZE;
        if (!is_of_frame || start < state->stack || end > state->end)
            return walker_read(walker, environment, sizeof(*environment), start);
        state->values_to = 0;
        if (!walker_load(walker, SLOT_VALUES, end - size, size))
            return walker_read(walker, environment, sizeof(*environment), start);
        state->values = end - size;
        state->values_to = end;
    }
    __u64 offset = start - state->values;
    environment->method = walker_u64(walker, SLOT_VALUES, offset);
    environment->outer = walker_u64(walker, SLOT_VALUES, offset + sizeof(__u64));
    environment->flags = walker_u64(walker, SLOT_VALUES, offset + 2 * sizeof(__u64));
    return true;
}

/* Fills in `method`, which must be empty, but for its hash. Returns that. */
WALKER_FUNCTION __u64 load_method(struct walker *walker, __u64 value)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    struct method *method = &state_of(walker)->method;
    __u64 hash = walker_identity(walker->salt);
    if (!value)
        return hash;
    __u64 entry = load_object(walker, value);
    /* A match of a regular expression takes the entry's place, and points at it. */
    if (entry && object_is_internal(walker, CRUBY_imemo_svar)) {
        value = object_field(walker, at->svar_method);
        if (!value)
            return hash;
        entry = load_object(walker, value);
    }
    if (!entry || object_type(walker) != CRUBY_T_IMEMO)
        return 0;
    if (!object_is_internal(walker, CRUBY_imemo_ment))
        return hash;
    if (!walker_load(walker, SLOT_OTHER, object_field(walker, at->method_definition),
                     at->definition_size))
        return 0;
    __u32 type = walker_u8(walker, SLOT_OTHER, 0) & 0xf;
    __u64 body = walker_u64(walker, SLOT_OTHER, at->definition_body);
    method->code = type == CRUBY_VM_METHOD_TYPE_ISEQ ? body : 0;
    method->function = type == CRUBY_VM_METHOD_TYPE_CFUNC ? body : 0;
    method->id = walker_u64(walker, SLOT_OTHER, at->definition_id);
    method->owner = object_field(walker, at->method_owner);
    hash = walker_mix(hash, walker_u64(walker, SLOT_OTHER, at->definition_serial));
    return walker_identity(walker_mix(hash, method->owner));
}

/* Sets `method` from `environment`. Blocks, iterators and recursion meet the same ones again. */
WALKER_FUNCTION int find_method(struct walker *walker)
{
    WALKER_ENTER(walker);
    _Static_assert(REMEMBERED_METHODS * sizeof(struct method) <= WALKER_OBJECT_SIZE, "they fit");
    struct ruby_state *state = state_of(walker);
    __u64 value = state->environment.method;
    __u64 key = walker_mix(walker_mix(walker->salt, walker->nonce), value) | 1;
    struct method *remembered = (void *)walker->objects[SLOT_METHODS];
    remembered += key >> 32 & (REMEMBERED_METHODS - 1);
    if (remembered->key == key) {
        state->method = *remembered;
        return 0;
    }
    state->method = (struct method){key};
    state->method.hash = load_method(walker, value);
    *remembered = state->method;
    return 0;
}

/* Moves `environment` one further out. False once `method` is set. */
WALKER_FUNCTION int leave_environment(struct walker *walker)
{
    WALKER_ENTER(walker);
    struct ruby_state *state = state_of(walker);
    __u64 flags = state->environment.flags;
    state->evaluated |= (flags & CRUBY_VM_FRAME_MAGIC_MASK) == CRUBY_VM_FRAME_MAGIC_EVAL;
    if (!(flags & 1))
        return false;
    if (!(flags & CRUBY_VM_ENV_FLAG_LOCAL))
        return load_environment(walker, state->environment.outer & ~3ULL, false);
    find_method(walker);
    return false;
}

/* Sets `evaluated`, and the `method` that `environment` is within. */
WALKER_FUNCTION int find_enclosing_method(struct walker *walker)
{
    WALKER_ENTER(walker);
    state_of(walker)->evaluated = false;
    state_of(walker)->method.hash = 0;
    WALKER_LOOP
    for (int i = 0; i < MAX_NESTING; i++) {
        if (!leave_environment(walker))
            break;
    }
    return 0;
}

/* The address of a piece of code's body; or 0. */
WALKER_FUNCTION __u64 find_body(struct walker *walker, __u64 iseq)
{
    WALKER_ENTER(walker);
    if (!load_object(walker, iseq) || !object_is_internal(walker, CRUBY_imemo_iseq))
        return 0;
    return object_field(walker, offsets_of(walker)->iseq_body);
}

WALKER_INLINE __u64 body_field(const struct walker *walker, __u64 offset)
{
    return walker_u64(walker, SLOT_BODY, offset);
}

WALKER_INLINE __u64 size_of_lines(const struct walker *walker)
{
    const struct ruby_offsets *at = offsets_of(walker);
    return (__u64)walker_u32(walker, SLOT_BODY, at->body_line_count) * at->line_size;
}

/* A path is a string, or a pair of the path as it was given and the absolute one, if any. */
WALKER_FUNCTION __u64 find_path(struct walker *walker)
{
    WALKER_ENTER(walker);
    __u64 path = body_field(walker, offsets_of(walker)->body_path);
    if (!load_object(walker, path) || object_type(walker) != CRUBY_T_ARRAY)
        return path;
    __u64 absolute = array_item(walker, path, 1);
    return find_text(walker, absolute) ? absolute : array_item(walker, path, 0);
}

/* The body around a rescue or ensure clause, or an `eval`; else 0. */
WALKER_FUNCTION __u64 find_surrounding_body(struct walker *walker, __u64 body)
{
    WALKER_ENTER(walker);
    __u32 type = walker_read_u32(walker, body);
    if (type != CRUBY_ISEQ_TYPE_RESCUE && type != CRUBY_ISEQ_TYPE_ENSURE &&
        type != CRUBY_ISEQ_TYPE_EVAL)
        return 0;
    return find_body(walker, walker_read_u64(walker, body + offsets_of(walker)->body_parent));
}

/* A string; or 0. */
WALKER_FUNCTION __u64 find_label(struct walker *walker, __u64 body)
{
    WALKER_ENTER(walker);
    WALKER_LOOP
    for (int i = 0; i < MAX_CLAUSES; i++) {
        __u64 around = find_surrounding_body(walker, body);
        if (!around)
            break;
        body = around;
    }
    return walker_read_u64(walker, body + offsets_of(walker)->body_label);
}

/* 0 if it cannot be read. */
WALKER_FUNCTION __u64 hash_contents(struct walker *walker, __u64 hash, __u64 body)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    if (!walker_load(walker, SLOT_BODY, body, at->body_size))
        return 0;
    hash = walker_hash_loaded(walker, hash, SLOT_BODY, 0, at->body_size);
    hash = hash_text(walker, hash, find_label(walker, body));
    hash = hash_text(walker, hash, find_path(walker));
    __u64 size = size_of_lines(walker);
    return hash && size ? walker_hash(walker, hash, body_field(walker, at->body_lines), size)
                        : hash;
}

/* A frame that is half pushed may have one method's entry, and another's code. */
WALKER_FUNCTION int is_code_of_method(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 body = find_body(walker, state_of(walker)->method.code);
    __u64 label = hash_text(walker, 1, walker_read_u64(walker, body + at->body_base_label));
    return label && label == hash_text(walker, 1, body_field(walker, at->body_base_label));
}

WALKER_FUNCTION int describe_lines(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    __u32 length = walker_u32(walker, SLOT_BODY, at->body_length);
    walker_add_value(walker, RUBY_PART_NUMBERS,
                     walker_u32(walker, SLOT_BODY, at->body_first_line) >>
                         (at->first_line_is_tagged & 1));
    walker_add_value(walker, RUBY_PART_NUMBERS, body_field(walker, at->body_instructions));
    walker_add_value(walker, RUBY_PART_NUMBERS, length);
    walker_copy(walker, RUBY_PART_LINES, body_field(walker, at->body_lines), size_of_lines(walker));
    /* With one entry there is no need of ranks. */
    if (size_of_lines(walker) <= at->line_size)
        return 0;
    __u64 size = (length + RUBY_RANKS_PER_GROUP - 1) / RUBY_RANKS_PER_GROUP * 8;
    if (length > RUBY_RANKED_WORDS)
        size = RUBY_RANK_GROUPS * 8 + (length - RUBY_RANKED_WORDS + RUBY_BLOCK_WORDS - 1) /
                                          RUBY_BLOCK_WORDS * (__u64)RUBY_BLOCK_SIZE;
    return walker_copy(walker, RUBY_PART_RANKS, body_field(walker, at->body_ranks), size);
}

/* False if it has no name that can be trusted. */
WALKER_INLINE int describe_code(struct walker *walker, __u64 body)
{
    const struct ruby_offsets *at = offsets_of(walker);
    __u64 owner = state_of(walker)->method.owner;
    if (!walker_load(walker, SLOT_BODY, body, at->body_size))
        return false;
    if (owner && !(is_code_of_method(walker) && describe_owner(walker, owner)))
        return false;
    copy_text(walker, RUBY_PART_PATH, find_path(walker));
    describe_lines(walker);
    return copy_text(walker, RUBY_PART_BASE_LABEL, body_field(walker, at->body_base_label)) &&
           copy_text(walker, RUBY_PART_LABEL, find_label(walker, body));
}

/* Returns the identity of the frame in hand, or 0. */
WALKER_INLINE __u64 identify_code(struct walker *walker, __u64 iseq)
{
    struct ruby_state *state = state_of(walker);
    __u64 code = state->method.hash;
    if (!code || !iseq)
        return 0;
    if (iseq != state->method.code) {
        /* Unlike the object, its body never moves. */
        __u64 body = find_body(walker, iseq);
        if (!body)
            return 0;
        code = state->method.owner && !state->evaluated ? walker_identity(walker_mix(code, body))
                                                        : hash_contents(walker, code, body);
    }
    if (walker_begin_description(walker, code)) {
        if (!describe_code(walker, find_body(walker, iseq)))
            walker_miss_part(walker, RUBY_PART_LABEL);
        walker_end_description(walker, code);
    }
    return code;
}

WALKER_INLINE int add_c_method(struct walker *walker)
{
    const struct method *method = &state_of(walker)->method;
    find_method(walker);
    /* The code of a method in Ruby has the plain hash. */
    __u64 code = method->owner ? walker_identity(walker_mix(method->hash, RUBY_FRAME_C)) : 0;
    if (walker_begin_description(walker, code)) {
        if (!describe_owner(walker, method->owner) ||
            !copy_text(walker, RUBY_PART_LABEL, name_of_id(walker, method->id)))
            walker_miss_part(walker, RUBY_PART_LABEL);
        walker_end_description(walker, code);
    }
    walker_add_frame(walker, code, 0, RUBY_FRAME_C);
    walker_add_anchor(walker, method->function);
    return WALKER_ON;
}

/* A block in C has no name in Ruby, but what it calls comes after it. */
WALKER_FUNCTION int add_c_block(struct walker *walker, __u64 ifunc)
{
    WALKER_ENTER(walker);
    if (load_object(walker, ifunc) && object_is_internal(walker, CRUBY_imemo_ifunc)) {
        walker_add_frame(walker, 0, 0, RUBY_FRAME_C | RUBY_FRAME_HIDDEN);
        walker_add_anchor(walker, object_field(walker, offsets_of(walker)->ifunc_function));
    }
    return WALKER_ON;
}

WALKER_INLINE int add_code(struct walker *walker, __u64 iseq, __u64 pc)
{
    struct ruby_state *state = state_of(walker);
    __u64 flags = state->environment.flags;
    __u64 magic = flags & CRUBY_VM_FRAME_MAGIC_MASK;
    /* This only stands for a library in C while that is loaded. */
    if (magic == CRUBY_VM_FRAME_MAGIC_TOP && !pc)
        return WALKER_ON;

    __u16 entry = flags & CRUBY_VM_FRAME_FLAG_FINISH ? RUBY_FRAME_ENTRY : 0;
    bool in_handler = state->in_handler;
    state->in_handler = magic == CRUBY_VM_FRAME_MAGIC_RESCUE;
    if (in_handler) {
        walker_add_frame(walker, 0, 0, entry | RUBY_FRAME_HIDDEN);
        return WALKER_ON;
    }
    find_enclosing_method(walker);
    walker_add_frame(walker, identify_code(walker, iseq), ruby_position(pc), entry);
    return WALKER_ON;
}

/* The kernel may have taken the page away, and the thread will not return to it for a while. */
WALKER_INLINE int give_up_at(struct walker *walker, __u64 address)
{
    walker_add_fault(walker, address);
    return WALKER_TORN;
}

WALKER_FUNCTION int walker_step(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct ruby_offsets *at = offsets_of(walker);
    struct ruby_state *state = state_of(walker);
    if (state->frame >= state->end)
        return WALKER_DONE;
    if (state->frame + at->frame_size > state->frames_to) {
        __u64 left = state->end - state->frame;
        __u64 size = left < WALKER_OBJECT_SIZE ? left : WALKER_OBJECT_SIZE;
        if (!walker_load(walker, SLOT_FRAMES, state->frame, size))
            return give_up_at(walker, state->frame + size - 1);
        state->frames = state->frame;
        state->frames_to = state->frame + size;
    }
    __u64 offset = state->frame - state->frames;
    state->frame += at->frame_size;

    __u64 environment = walker_u64(walker, SLOT_FRAMES, offset + at->frame_environment);
    __u64 code = walker_u64(walker, SLOT_FRAMES, offset + at->frame_code);
    if (!load_environment(walker, environment, true))
        return give_up_at(walker, environment);
    switch (state->environment.flags & CRUBY_VM_FRAME_MAGIC_MASK) {
    case CRUBY_VM_FRAME_MAGIC_METHOD:
    case CRUBY_VM_FRAME_MAGIC_BLOCK:
    case CRUBY_VM_FRAME_MAGIC_CLASS:
    case CRUBY_VM_FRAME_MAGIC_TOP:
    case CRUBY_VM_FRAME_MAGIC_EVAL:
    case CRUBY_VM_FRAME_MAGIC_RESCUE:
        return add_code(walker, code, walker_u64(walker, SLOT_FRAMES, offset + at->frame_pc));
    case CRUBY_VM_FRAME_MAGIC_CFUNC:
        return add_c_method(walker);
    case CRUBY_VM_FRAME_MAGIC_IFUNC:
        return add_c_block(walker, code);
    case CRUBY_VM_FRAME_MAGIC_DUMMY:
        return WALKER_ON;
    default:
        return WALKER_TORN;
    }
}

/*
 * Walks PHP's chain of zend_execute_data. It starts at the executor's globals, which the VM and the
 * JIT both keep up to date. An identity is a hash of names alone, with no address in it, so it
 * holds when a request's memory is reused, and all the workers of a pool share it.
 */
#pragma once

#include "capture/walker.h"
#include "runtimes/php/layout.h"

/* The same in every release; scripts/layouts/php.py checks that. */
enum {
    ZEND_INTERNAL_FUNCTION = 1,
    ZEND_USER_FUNCTION = 2,
    ZEND_EVAL_CODE = 4,
    ZEND_IS_STRING = 6,
    ZEND_IS_OBJECT = 8,
    ZEND_GC_TYPE_MASK = 0xf,
    ZEND_CALL_TOP = 1 << 17,
    ZEND_CALL_GENERATOR = 1 << 24,
};

enum {
    SLOT_FRAME,
    SLOT_FUNCTION,
    SLOT_STRING,
    SLOT_OP,
    SLOT_OTHER,
};

enum {
    SHORT_STRING = 128, /* bytes, with the header, that one read takes on speculation */
    LONGEST_STRING = 1 << 20,
    LONGEST_NAME = 4096 + 8, /* enough for user space to see that it is too long */
    NEAR_STACK = 16 << 10,
    /* In place of a hash. */
    UNREADABLE = 0,
    NONSENSE = 1,
};

struct php_state {
    __u64 frame;    /* the next to report */
    __u64 landmark; /* a frame passed earlier; to meet it again is to go round in circles */
    __u64 passed;
    __u64 callee; /* the function of the last frame */
    __u64 flags;  /* for all the frames from here on */

    /* Neighbouring frames have much in common. */
    __u64 function, code;
    __u64 scope, scope_hash;
    __u64 file, file_hash;

    __u64 generator; /* the last one reported */
    __u64 candidate; /* in the search for the one that delegates to it */
};

_Static_assert(sizeof(struct php_layout) <= WALKER_LAYOUT_SIZE &&
                   sizeof(struct php_state) <= WALKER_STATE_SIZE,
               "both must fit");

#define LAYOUT_OF(walker) ((const struct php_layout *)(walker)->layout)
#define STATE_OF(walker) ((struct php_state *)(walker)->state)
#define AT(member) (LAYOUT_OF(walker)->offsets.member)

WALKER_INLINE __u64 find_variable(struct walker *walker, const struct php_variable *variable)
{
    __u64 address = walker->bias + variable->address;
    return variable->is_slot ? walker_read_u64(walker, address) : address;
}

/* Names. */

WALKER_FUNCTION __u64 hash_string(struct walker *walker, __u64 string)
{
    WALKER_ENTER(walker);
    if (string % 8)
        return NONSENSE;
    __u64 loaded = 4096 - string % 4096 < SHORT_STRING ? AT(string_text) : SHORT_STRING;
    if (!walker_load(walker, SLOT_STRING, string, loaded)) {
        walker_add_fault(walker, string + loaded - 1);
        walker_add_fault(walker, string);
        return UNREADABLE;
    }
    __u64 length = walker_u64(walker, SLOT_STRING, AT(string_length));
    if ((walker_u8(walker, SLOT_STRING, AT(string_type)) & ZEND_GC_TYPE_MASK) != ZEND_IS_STRING ||
        length > LONGEST_STRING)
        return NONSENSE;
    return AT(string_text) + length <= loaded
               ? walker_hash_loaded(walker, 0, SLOT_STRING, AT(string_text), length)
               : walker_hash(walker, 0, string + AT(string_text), length);
}

WALKER_INLINE __u64 hash_class(struct walker *walker, __u64 scope)
{
    __u64 name = walker_read_u64(walker, scope + AT(class_name));
    if (name)
        return hash_string(walker, name);
    walker_add_fault(walker, scope + AT(class_name));
    return UNREADABLE;
}

WALKER_FUNCTION int copy_string(struct walker *walker, __u32 part, __u64 string)
{
    WALKER_ENTER(walker);
    if (!string)
        return 0;
    __u64 length = walker_read_u64(walker, string + AT(string_length));
    if (!length)
        walker_miss_part(walker, part % REPORT_PARTS);
    return walker_copy(walker, part, string + AT(string_text),
                       length < LONGEST_NAME ? length : LONGEST_NAME);
}

WALKER_INLINE int describe(struct walker *walker, __u64 code, __u64 name, __u64 scope, __u64 file)
{
    if (!walker_begin_description(walker, code))
        return 0;
    copy_string(walker, PHP_PART_NAME, name);
    if (scope)
        copy_string(walker, PHP_PART_CLASS, walker_read_u64(walker, scope + AT(class_name)));
    if (file) {
        copy_string(walker, PHP_PART_FILE, file);
        walker_add_value(walker, PHP_PART_LINE,
                         walker_u32(walker, SLOT_FUNCTION, AT(code_first_line)));
    }
    walker_end_description(walker, code);
    return 0;
}

WALKER_INLINE __u64 lesser(__u64 a, __u64 b)
{
    return a < b ? a : b;
}

/* Its identity, UNREADABLE or NONSENSE. If it has a `file`, it is the one in SLOT_FUNCTION. */
WALKER_FUNCTION __u64 identify(struct walker *walker, __u64 name, __u64 scope, __u64 file)
{
    WALKER_ENTER(walker);
    struct php_state *state = STATE_OF(walker);
    __u64 hash = name ? hash_string(walker, name) : REPORT_LABELS;
    __u64 least = hash;
    if (scope) {
        if (scope != state->scope)
            state->scope_hash = hash_class(walker, scope);
        state->scope = scope;
        least = lesser(least, state->scope_hash);
        hash = walker_mix(walker_mix(hash, 1), state->scope_hash);
    }
    if (file) {
        if (file != state->file)
            state->file_hash = hash_string(walker, file);
        state->file = file;
        least = lesser(least, state->file_hash);
        hash = walker_mix(walker_mix(hash, 2), state->file_hash);
        hash = walker_mix(hash, walker_u32(walker, SLOT_FUNCTION, AT(code_first_line)));
    }
    if (least < REPORT_LABELS)
        return least;
    __u64 code = walker_identity(hash);
    describe(walker, code, name, scope, file);
    return code;
}

/* Leaves the function in SLOT_FUNCTION, which is zeros if it cannot be read. */
WALKER_FUNCTION __u64 load_function(struct walker *walker, __u64 function)
{
    WALKER_ENTER(walker);
    if (function % 8 || function <= 0xffff || function >> ARCH_ADDRESS_BITS)
        return NONSENSE;
    /* An internal function is the smaller, and may be the last thing on its page. */
    if (!walker_load(walker, SLOT_FUNCTION, function, AT(code_size)) &&
        !(walker_load(walker, SLOT_FUNCTION, function, AT(internal_size)) &&
          walker_u8(walker, SLOT_FUNCTION, 0) == ZEND_INTERNAL_FUNCTION)) {
        walker_add_fault(walker, function);
        walker_add_fault(walker, function + AT(code_size) - 1);
        __builtin_memset(__builtin_assume_aligned(walker->objects[SLOT_FUNCTION], 8), 0, 256);
        return UNREADABLE;
    }
    __u8 type = walker_u8(walker, SLOT_FUNCTION, 0);
    __u64 name = walker_u64(walker, SLOT_FUNCTION, AT(function_name));
    /* An included file borrows the scope of the method that includes it. */
    __u64 scope = name ? walker_u64(walker, SLOT_FUNCTION, AT(function_scope)) : 0;
    if (type == ZEND_INTERNAL_FUNCTION)
        return name ? identify(walker, name, scope, 0) : REPORT_LABELS;
    __u64 file = walker_u64(walker, SLOT_FUNCTION, AT(code_file));
    return (type == ZEND_USER_FUNCTION || type == ZEND_EVAL_CODE) && file
               ? identify(walker, name, scope, file)
               : NONSENSE;
}

/* Frames. */

/* If the instruction in SLOT_OP calls a built-in function without a frame, makes one up. */
WALKER_FUNCTION int add_frameless_call(struct walker *walker)
{
    WALKER_ENTER(walker);
    const struct php_layout *layout = LAYOUT_OF(walker);
    __u8 variant = walker_u8(walker, SLOT_OP, AT(op_opcode)) - AT(first_frameless_opcode);
    if (variant >= AT(frameless_opcodes) || !layout->frameless_functions.address)
        return 0;
    __u64 entry = 8 * (__u64)walker_u32(walker, SLOT_OP, AT(op_extended_value));
    __u64 functions = walker_read_u64(walker, find_variable(walker, &layout->frameless_functions));
    __u64 handlers = walker_read_u64(walker, find_variable(walker, &layout->frameless_handlers));
    __u64 function = walker_read_u64(walker, functions + entry);
    /* For an observer's sake it is given a real one. */
    if (!function || function == STATE_OF(walker)->callee)
        return 0;
    __u64 name = walker_read_u64(walker, function + AT(function_name));
    __u64 code = name ? identify(walker, name, 0, 0) : UNREADABLE;
    if (code < REPORT_LABELS)
        return 0;
    walker_add_frame(walker, code, 0, STATE_OF(walker)->flags | PHP_INTERNAL | PHP_FRAMELESS);
    walker_add_anchor(walker, walker_read_u64(walker, handlers + entry));
    return 0;
}

WALKER_INLINE bool is_own_op(const struct walker *walker, __u64 op)
{
    __u64 offset = op - walker_u64(walker, SLOT_FUNCTION, AT(code_ops));
    return offset < (__u64)walker_u32(walker, SLOT_FUNCTION, AT(code_op_count)) * AT(op_size) &&
           offset % AT(op_size) == 0;
}

/*
 * The VM stores its instruction only before what may fail or call back, so the innermost frame's is
 * in a register. A C function that needs those two has pushed them, side by side. This is a guess,
 * which user space checks against the unwound registers.
 */
WALKER_FUNCTION __u64 guess_leaf_op(struct walker *walker, __u64 frame, __u64 stored)
{
    enum {
        SEARCHED = 256,
    };
    WALKER_ENTER(walker);
    __u64 op = walker->registers[PHP_OP_REGISTER];
    if (walker->registers[PHP_FRAME_REGISTER] == frame && is_own_op(walker, op))
        return op;
    if (!walker_load(walker, SLOT_OTHER, walker->registers[ARCH_SP], SEARCHED))
        return stored;
    WALKER_LOOP
    for (int at = SEARCHED - 16; at >= 0; at -= 8) {
        if (walker_u64(walker, SLOT_OTHER, at) == frame) {
            op = walker_u64(walker, SLOT_OTHER, at + 8);
            return is_own_op(walker, op) ? op : stored;
        }
    }
    return stored;
}

/* Of the frame in SLOT_FRAME, whose function has been loaded. */
WALKER_INLINE int add_code_frame(struct walker *walker, __u64 frame, __u32 flags)
{
    __u64 op = walker_u64(walker, SLOT_FRAME, AT(frame_op));
    if (flags & PHP_DELEGATING)
        op -= AT(op_size); /* it is ready to go on from the next */
    else if (STATE_OF(walker)->passed == 1)
        op = guess_leaf_op(walker, frame, op);
    __u32 line = walker_u32(walker, SLOT_FUNCTION, AT(code_first_line));
    if (line == walker_u32(walker, SLOT_FUNCTION, AT(code_last_line)))
        flags |= PHP_ONE_LINE;
    else
        line = 0;
    if (is_own_op(walker, op)) {
        if (walker_load(walker, SLOT_OP, op, AT(op_size))) {
            line = walker_u32(walker, SLOT_OP, AT(op_line));
            add_frameless_call(walker);
        } else {
            walker_add_fault(walker, op);
        }
    }
    walker_add_frame(walker, STATE_OF(walker)->code, line, flags | PHP_TAG_OF(op));
    walker_add_anchor(walker, frame);
    return 0;
}

/* Of the frame in SLOT_FRAME. False if it makes no sense. */
WALKER_FUNCTION int add_frame(struct walker *walker, __u64 frame, __u32 flags)
{
    WALKER_ENTER(walker);
    struct php_state *state = STATE_OF(walker);
    __u64 function = walker_u64(walker, SLOT_FRAME, AT(frame_function));
    if (function != state->function)
        state->code = load_function(walker, function);
    state->function = function;
    if (state->code == NONSENSE)
        return false;
    if (walker_u8(walker, SLOT_FUNCTION, 0) != ZEND_INTERNAL_FUNCTION)
        add_code_frame(walker, frame, state->flags | flags);
    else if (walker_u64(walker, SLOT_FUNCTION, AT(function_name)))
        walker_add_frame(walker, state->code, 0, state->flags | flags | PHP_INTERNAL);
    else if (!walker_u64(walker, SLOT_FUNCTION, AT(internal_handler)))
        state->flags = PHP_OFF_FIBER; /* an empty function is at the bottom of each fiber */
    state->callee = function;
    return true;
}

/*
 * Only the innermost generator of a `yield from` runs, and one placeholder stands for all that wait
 * for it. Their links point inwards; outwards too, unless a generator is shared.
 */
WALKER_INLINE int step_through_generators(struct walker *walker, __u64 outermost)
{
    struct php_state *state = STATE_OF(walker);
    if (!state->candidate)
        state->candidate =
            walker_read_u32(walker, state->generator + AT(generator_child_count)) == 1
                ? walker_read_u64(walker, state->generator + AT(generator_child))
                : outermost;
    __u64 parent = walker_read_u64(walker, state->candidate + AT(generator_parent));
    if (parent != state->generator) {
        state->candidate = parent;
        return parent ? WALKER_ON : WALKER_TORN;
    }
    state->generator = state->candidate;
    state->candidate = 0;
    __u64 frame = walker_read_u64(walker, state->generator + AT(generator_frame));
    return walker_load(walker, SLOT_FRAME, frame, AT(frame_size)) &&
                   add_frame(walker, frame, PHP_DELEGATING)
               ? WALKER_ON
               : WALKER_TORN;
}

WALKER_FUNCTION int walker_step(struct walker *walker)
{
    WALKER_ENTER(walker);
    struct php_state *state = STATE_OF(walker);
    __u64 frame = state->frame;
    if (!frame)
        return WALKER_DONE;
    if (frame % 8 || frame == state->landmark ||
        !walker_load(walker, SLOT_FRAME, frame, AT(frame_size)))
        return WALKER_TORN;
    __u32 info = walker_u32(walker, SLOT_FRAME, AT(frame_call_info));
    bool has_function = walker_u64(walker, SLOT_FRAME, AT(frame_function));
    __u64 object = walker_u64(walker, SLOT_FRAME, AT(frame_this));
    if (!has_function && (__u8)info == ZEND_IS_OBJECT &&
        object + AT(generator_placeholder) == frame && state->generator &&
        state->generator != object)
        return step_through_generators(walker, object);

    state->passed++;
    if (!(state->passed & (state->passed - 1)))
        state->landmark = frame;
    state->frame = walker_u64(walker, SLOT_FRAME, AT(frame_caller));
    /* Opcache's optimiser hides the real frames behind one for the file that it is compiling. */
    if (has_function && !state->frame && !(info & ZEND_CALL_TOP) &&
        frame - walker->registers[ARCH_SP] < NEAR_STACK)
        return WALKER_TORN;
    state->generator =
        info & ZEND_CALL_GENERATOR ? walker_u64(walker, SLOT_FRAME, AT(frame_return_value)) : 0;
    if (!has_function || add_frame(walker, frame, info & ZEND_CALL_TOP ? PHP_CALLED_FROM_C : 0))
        return WALKER_ON;
    /* The code of an include or an eval is freed while it is still the innermost frame's. */
    return state->passed == 1 && state->frame ? WALKER_ON : WALKER_TORN;
}

WALKER_INLINE __u64 find_globals(struct walker *walker)
{
    const struct php_layout *layout = LAYOUT_OF(walker);
    __u64 variable = find_variable(walker, &layout->globals);
    if (!layout->is_thread_safe)
        return variable;
    __u64 from_thread = layout->block_offset_slot
                            ? walker_read_u64(walker, walker->bias + layout->block_offset_slot)
                            : (__u64)layout->block_offset;
    __u64 block = from_thread ? walker_read_u64(walker, walker->thread_pointer + from_thread) : 0;
    __u64 offset = block ? walker_read_u64(walker, variable) : 0;
    return offset ? block + offset : 0;
}

WALKER_INLINE void find_fiber_stack(struct walker *walker, __u64 globals)
{
    __u64 context = walker_read_u64(walker, globals + AT(globals_context));
    if (context == walker_read_u64(walker, globals + AT(globals_main_context)))
        return;
    __u64 stack[2]; /* a zend_fiber_stack, which no header has, starts with these: base and size */
    if (walker_read(walker, stack, sizeof(stack),
                    walker_read_u64(walker, context + AT(context_stack))) &&
        walker->registers[ARCH_SP] - stack[0] < stack[1])
        walker->stack_top = stack[0] + stack[1];
}

WALKER_FUNCTION int walker_begin(struct walker *walker)
{
    WALKER_ENTER(walker);
    __u64 globals = find_globals(walker);
    if (!globals)
        return WALKER_DONE;
    find_fiber_stack(walker, globals);
    STATE_OF(walker)->frame = walker_read_u64(walker, globals + AT(globals_frame));
    return WALKER_ON;
}

#include "binary/dwarf_expression.h"

#include <dwarf.h>

#include "base/cursor.h"

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 1000,
};

/* Any fault fails the cursor, which ends the run. */
struct machine {
    struct span text;
    struct cursor code;
    const struct expression_context *context;
    size_t depth;
    uint64_t stack[MAX_DEPTH];
};

static void require(struct machine *machine, bool condition)
{
    if (!condition)
        cursor_fail(&machine->code);
}

static void push(struct machine *machine, uint64_t value)
{
    require(machine, machine->depth < MAX_DEPTH);
    if (!machine->code.failed)
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    require(machine, below_top < machine->depth);
    return machine->code.failed ? 0 : machine->stack[machine->depth - 1 - below_top];
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= !machine->code.failed;
    return value;
}

static uint64_t combine(struct machine *machine, uint8_t opcode, uint64_t a, uint64_t b)
{
    int64_t signed_a = (int64_t)a;
    int64_t signed_b = (int64_t)b;
    switch (opcode) {
    case DW_OP_and:
        return a & b;
    case DW_OP_or:
        return a | b;
    case DW_OP_xor:
        return a ^ b;
    case DW_OP_plus:
        return a + b;
    case DW_OP_minus:
        return a - b;
    case DW_OP_mul:
        return a * b;
    case DW_OP_div:
        require(machine, b);
        return !b || signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
    case DW_OP_mod:
        require(machine, b);
        return b ? a % b : 0;
    case DW_OP_shl:
        return b < 64 ? a << b : 0;
    case DW_OP_shr:
        return b < 64 ? a >> b : 0;
    case DW_OP_shra:
        return (uint64_t)(signed_a >> MIN(b, 63));
    case DW_OP_eq:
        return a == b;
    case DW_OP_ne:
        return a != b;
    case DW_OP_lt:
        return signed_a < signed_b;
    case DW_OP_le:
        return signed_a <= signed_b;
    case DW_OP_gt:
        return signed_a > signed_b;
    case DW_OP_ge:
        return signed_a >= signed_b;
    default:
        require(machine, false);
        return 0;
    }
}

/* DW_OP_const1u to DW_OP_const8s come in pairs of unsigned and signed. */
static uint64_t read_constant(struct cursor *code, uint8_t opcode)
{
    unsigned rank = opcode - DW_OP_const1u;
    unsigned size = 1U << rank / 2;
    uint64_t value = cursor_uint(code, size);
    uint64_t sign = rank % 2 ? UINT64_C(1) << (8 * size - 1) : 0;
    return (value ^ sign) - sign;
}

static void push_register(struct machine *machine, uint64_t number)
{
    uint64_t value = 0;
    require(machine, machine->context->read_register(machine->context->state, number, &value));
    push(machine, value + (uint64_t)cursor_sleb(&machine->code));
}

static void dereference(struct machine *machine, size_t size)
{
    uint64_t address = pop(machine);
    uint64_t value = 0;
    require(machine, size <= sizeof(value) && machine->context->read_memory(machine->context->state,
                                                                            address, size, &value));
    push(machine, value);
}

static void jump_if(struct machine *machine, bool taken)
{
    int16_t distance = (int16_t)cursor_u16(&machine->code);
    if (taken && !machine->code.failed)
        machine->code = cursor_at(machine->text, cursor_offset(&machine->code) + (size_t)distance);
}

/* Moves the top of the stack beneath the next `count - 1` entries. */
static void rotate(struct machine *machine, size_t count)
{
    require(machine, machine->depth >= count);
    if (machine->code.failed)
        return;
    uint64_t *first = machine->stack + machine->depth - count;
    uint64_t top = first[count - 1];
    memmove(first + 1, first, (count - 1) * sizeof(*first));
    *first = top;
}

static void run_other(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    uint64_t top;
    switch (opcode) {
    case DW_OP_nop:
        break;
    case DW_OP_constu:
        push(machine, cursor_uleb(code));
        break;
    case DW_OP_consts:
        push(machine, (uint64_t)cursor_sleb(code));
        break;
    case DW_OP_bregx:
        push_register(machine, cursor_uleb(code));
        break;
    case DW_OP_dup:
    case DW_OP_over:
        push(machine, peek(machine, opcode == DW_OP_over));
        break;
    case DW_OP_pick:
        push(machine, peek(machine, cursor_u8(code)));
        break;
    case DW_OP_drop:
        pop(machine);
        break;
    case DW_OP_swap:
    case DW_OP_rot:
        rotate(machine, opcode == DW_OP_swap ? 2 : 3);
        break;
    case DW_OP_deref:
    case DW_OP_deref_size:
        dereference(machine, opcode == DW_OP_deref ? sizeof(uint64_t) : cursor_u8(code));
        break;
    case DW_OP_abs:
    case DW_OP_neg:
        top = pop(machine);
        push(machine, opcode == DW_OP_neg || (int64_t)top < 0 ? -top : top);
        break;
    case DW_OP_not:
        push(machine, ~pop(machine));
        break;
    case DW_OP_plus_uconst:
        top = pop(machine);
        push(machine, top + cursor_uleb(code));
        break;
    case DW_OP_skip:
    case DW_OP_bra:
        jump_if(machine, opcode == DW_OP_skip || pop(machine));
        break;
    default:
        top = pop(machine);
        push(machine, combine(machine, opcode, pop(machine), top));
    }
}

bool dwarf_expression_run(struct span code, const struct expression_context *context,
                          const uint64_t *initial, uint64_t *result)
{
    struct machine machine = {code, cursor_of(code), context};
    if (initial)
        push(&machine, *initial);
    for (int steps = 0; cursor_left(&machine.code); steps++) {
        require(&machine, steps < MAX_STEPS);
        uint8_t opcode = cursor_u8(&machine.code);
        if (opcode >= DW_OP_lit0 && opcode <= DW_OP_lit31)
            push(&machine, opcode - DW_OP_lit0);
        else if (opcode >= DW_OP_breg0 && opcode <= DW_OP_breg31)
            push_register(&machine, opcode - DW_OP_breg0);
        else if (opcode >= DW_OP_const1u && opcode <= DW_OP_const8s)
            push(&machine, read_constant(&machine.code, opcode));
        else
            run_other(&machine, opcode);
    }
    *result = pop(&machine);
    return !machine.code.failed;
}

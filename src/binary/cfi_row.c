#include "binary/cfi_row.h"

#include <dwarf.h>

enum {
    MAX_REMEMBERED = 8,
    NEGATE_RA_STATE_WITH_PC = 0x2c,
};

struct rule_set {
    /* These outlast an expression for the CFA, because hand-written code relies on that. */
    struct cfi_rule cfa;
    struct cfi_rule cfa_expression; /* CFI_SAME if there is none */
    struct cfi_rule registers[CFI_REGISTERS];
};

struct machine {
    const struct cfi_entry *entry;
    struct cursor code;
    uint64_t location;
    struct rule_set now, initial;
    size_t depth;
    struct rule_set remembered[MAX_REMEMBERED];
};

static int32_t checked_offset(struct machine *machine, int64_t value, int64_t factor)
{
    int32_t offset = 0;
    if (__builtin_mul_overflow(value, factor, &offset))
        cursor_fail(&machine->code);
    return offset;
}

static int32_t read_offset(struct machine *machine, bool is_signed, int64_t factor)
{
    struct cursor *code = &machine->code;
    return checked_offset(machine, is_signed ? cursor_sleb(code) : (int64_t)cursor_uleb(code),
                          factor);
}

static uint8_t read_source(struct machine *machine)
{
    uint64_t number = cursor_uleb(&machine->code);
    return (uint8_t)MIN(number, UINT8_MAX);
}

static struct cfi_rule read_expression(struct machine *machine, enum cfi_rule_kind kind)
{
    struct span bytes = cursor_bytes(&machine->code, cursor_uleb(&machine->code));
    return (struct cfi_rule){kind, .offset = checked_offset(machine, (int64_t)bytes.length, 1),
                             .expression = bytes.data};
}

/* The rule that an instruction gives its register, whose number has been read. */
static struct cfi_rule read_rule(struct machine *machine, uint8_t opcode, uint64_t target)
{
    int64_t factor = machine->entry->data_alignment;
    switch (opcode) {
    case DW_CFA_offset_extended:
    case DW_CFA_offset_extended_sf:
        return (struct cfi_rule){
            CFI_AT_OFFSET,
            .offset = read_offset(machine, opcode == DW_CFA_offset_extended_sf, factor)};
    case DW_CFA_GNU_negative_offset_extended:
        return (struct cfi_rule){
            CFI_AT_OFFSET,
            .offset = checked_offset(machine, read_offset(machine, false, factor), -1)};
    case DW_CFA_val_offset:
    case DW_CFA_val_offset_sf:
        return (struct cfi_rule){
            CFI_IS_OFFSET, .offset = read_offset(machine, opcode == DW_CFA_val_offset_sf, factor)};
    case DW_CFA_restore_extended:
        return machine->initial.registers[target % CFI_REGISTERS];
    case DW_CFA_undefined:
        return (struct cfi_rule){CFI_UNDEFINED};
    case DW_CFA_same_value:
        return (struct cfi_rule){CFI_SAME};
    case DW_CFA_register:
        return (struct cfi_rule){CFI_IS_REGISTER, .source = read_source(machine)};
    case DW_CFA_expression:
        return read_expression(machine, CFI_AT_EXPRESSION);
    case DW_CFA_val_expression:
        return read_expression(machine, CFI_IS_EXPRESSION);
    default:
        cursor_fail(&machine->code);
        return (struct cfi_rule){0};
    }
}

static void set_rule(struct machine *machine, uint8_t opcode, uint64_t target)
{
    struct cfi_rule rule = read_rule(machine, opcode, target);
    if (target < CFI_REGISTERS)
        machine->now.registers[target] = rule;
}

/* False if the instruction is about something else. */
static bool define_cfa(struct machine *machine, uint8_t opcode)
{
    struct cfi_rule *cfa = &machine->now.cfa;
    bool factored = opcode == DW_CFA_def_cfa_sf || opcode == DW_CFA_def_cfa_offset_sf;
    bool both = opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf;
    bool sets_register = both || opcode == DW_CFA_def_cfa_register;
    bool sets_offset = both || factored || opcode == DW_CFA_def_cfa_offset;
    if (sets_register) {
        cfa->kind = CFI_IS_REGISTER;
        cfa->source = read_source(machine);
        machine->now.cfa_expression = (struct cfi_rule){CFI_SAME};
    }
    if (sets_offset)
        cfa->offset = read_offset(machine, factored, factored ? machine->entry->data_alignment : 1);
    return sets_register || sets_offset;
}

static void advance(struct machine *machine, uint64_t units)
{
    machine->location += units * machine->entry->code_alignment;
}

static void run_extended(struct machine *machine, uint8_t opcode)
{
    struct cursor *code = &machine->code;
    switch (opcode) {
    case DW_CFA_nop:
    /* On arm64: the return address is signed, or no longer. The unwinder strips every one. */
    case DW_CFA_AARCH64_negate_ra_state:
    case NEGATE_RA_STATE_WITH_PC:
        break;
    case DW_CFA_set_loc:
        machine->location = cfi_read_pointer(code, &machine->entry->section->region,
                                             machine->entry->pointer_encoding);
        break;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        advance(machine, cursor_uint(code, (size_t)1 << (opcode - DW_CFA_advance_loc1)));
        break;
    case DW_CFA_remember_state:
        if (machine->depth == MAX_REMEMBERED)
            cursor_fail(code);
        else
            machine->remembered[machine->depth++] = machine->now;
        break;
    case DW_CFA_restore_state:
        if (!machine->depth)
            cursor_fail(code);
        else
            machine->now = machine->remembered[--machine->depth];
        break;
    case DW_CFA_def_cfa_expression:
        machine->now.cfa_expression = read_expression(machine, CFI_IS_EXPRESSION);
        break;
    case DW_CFA_GNU_args_size:
        cursor_uleb(code);
        break;
    default:
        if (!define_cfa(machine, opcode))
            set_rule(machine, opcode, cursor_uleb(code));
    }
}

static bool run(struct machine *machine, struct cursor code, uint64_t address)
{
    machine->code = code;
    while (cursor_left(&machine->code) && machine->location <= address) {
        uint8_t opcode = cursor_u8(&machine->code);
        uint8_t operand = opcode & 0x3f;
        switch (opcode & 0xc0) {
        case DW_CFA_advance_loc:
            advance(machine, operand);
            break;
        case DW_CFA_offset:
            set_rule(machine, DW_CFA_offset_extended, operand);
            break;
        case DW_CFA_restore:
            set_rule(machine, DW_CFA_restore_extended, operand);
            break;
        default:
            run_extended(machine, opcode);
        }
    }
    return !machine->code.failed;
}

bool cfi_row_at(const struct cfi_entry *entry, uint64_t address, struct cfi_row *row)
{
    struct machine machine;
    memset(&machine, 0, offsetof(struct machine, remembered));
    machine.entry = entry;
    machine.location = entry->start;
    if (entry->return_register >= CFI_REGISTERS ||
        !run(&machine, entry->common_instructions, address))
        return false;
    machine.initial = machine.now;
    if (!run(&machine, entry->instructions, address))
        return false;

    row->cfa = machine.now.cfa_expression.kind ? machine.now.cfa_expression : machine.now.cfa;
    row->signal_frame = entry->signal_frame;
    row->count = 0;
    for (size_t i = 0; i < CFI_REGISTERS; i++) {
        struct cfi_rule rule = machine.now.registers[i];
        rule.target = (uint8_t)i;
        if (i == entry->return_register)
            row->return_address = rule;
        else if (rule.kind != CFI_SAME)
            row->rules[row->count++] = rule;
    }
    return row->cfa.kind != CFI_SAME;
}

#include "runtimes/hotspot/follow.h"

enum {
    TERM_MOVED =
        TERM_UNKNOWN + 1, /* the stack pointer, since it took a value that we do not know */
    RDX = 1,
    MAX_STORES = 40,
    MAX_FORKS = 6,
    MAX_JUMPS = 32,
    /* Numbers of instructions. */
    MAX_PROLOGUE = 64,
    MAX_BODY = 96,
    MAX_QUIET = 8, /* in a row that leave the stack pointer alone */
    STACK_PROBE_SIZE = 7,
    MAX_OFFSET = 1 << 24,
};

static const struct term unknown = {.base = TERM_UNKNOWN};

/* The registers and the stack, in terms of what they held at the start. */
struct machine {
    uint64_t pc;
    struct term registers[RIP];
    struct {
        struct term address, value;
    } stores[MAX_STORES];
    unsigned store_count;
    bool is_lost;
    bool has_popped_pc; /* into RDX, where a handler of exceptions expects it */
};

bool follow_decode(struct target_view *memory, uint64_t address, struct instruction *instruction)
{
    char bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    return view_read(memory, address, bytes, sizeof(bytes)) &&
           x86_64_decode((struct region){{bytes, sizeof(bytes)}, address}, address, instruction);
}

static void machine_init(struct machine *machine, uint64_t pc)
{
    *machine = (struct machine){pc};
    for (unsigned i = 0; i < RIP; i++)
        machine->registers[i].base = (uint8_t)i;
}

static bool is_same(struct term a, struct term b)
{
    return a.base == b.base && a.offset == b.offset && a.is_loaded == b.is_loaded;
}

static struct term plus(struct term term, int64_t offset)
{
    if (term.base == TERM_UNKNOWN || term.is_loaded || offset > MAX_OFFSET || offset < -MAX_OFFSET)
        return unknown;
    offset += term.offset;
    return llabs(offset) > MAX_OFFSET ? unknown : (struct term){(int32_t)offset, term.base};
}

static bool is_on_stack(struct term address)
{
    return address.base == RSP || address.base == RBP || address.base == R13 ||
           address.base == TERM_MOVED;
}

static struct term load(const struct machine *machine, struct term address)
{
    for (unsigned i = machine->store_count; i--;)
        if (is_same(machine->stores[i].address, address))
            return machine->stores[i].value;
    if (!is_on_stack(address) || address.base == TERM_MOVED || address.is_loaded)
        return unknown;
    return (struct term){address.offset, address.base, true};
}

static void store(struct machine *machine, struct term address, struct term value)
{
    if (!is_on_stack(address))
        return;
    unsigned i = 0;
    while (i < machine->store_count && !is_same(machine->stores[i].address, address))
        i++;
    machine->is_lost |= i == MAX_STORES;
    if (machine->is_lost)
        return;
    machine->stores[i].address = address;
    machine->stores[i].value = value;
    machine->store_count += i == machine->store_count;
}

static void push(struct machine *machine, struct term value)
{
    struct term *sp = &machine->registers[RSP];
    *sp = plus(*sp, -8);
    if (sp->base == TERM_UNKNOWN) {
        *sp = (struct term){.base = TERM_MOVED};
        for (unsigned i = 0; i < machine->store_count; i++)
            if (machine->stores[i].address.base == TERM_MOVED)
                machine->stores[i].value = unknown;
    }
    store(machine, *sp, value);
}

static struct term pop(struct machine *machine)
{
    struct term value = load(machine, machine->registers[RSP]);
    machine->registers[RSP] = plus(machine->registers[RSP], 8);
    return value;
}

static int register_of(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_64_number_of(operand->reg.value) : -1;
}

static struct term address_of(const struct machine *machine, const ZydisDecodedOperand *operand)
{
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.index != ZYDIS_REGISTER_NONE)
        return unknown;
    int base = x86_64_number_of(operand->mem.base);
    return base < 0 ? unknown : plus(machine->registers[base], operand->mem.disp.value);
}

static struct term value_of(const struct machine *machine, const ZydisDecodedOperand *operand)
{
    int number = register_of(operand);
    if (number >= 0)
        return machine->registers[number];
    return operand->size == 64 ? load(machine, address_of(machine, operand)) : unknown;
}

static void forget(struct machine *machine, uint64_t registers)
{
    for (unsigned i = 0; i < RIP; i++)
        if (registers & BIT(i))
            machine->registers[i] = unknown;
}

/* All that an instruction does, but for jumping. */
static void execute(struct machine *machine, const struct instruction *instruction)
{
    const ZydisDecodedOperand *to = &instruction->operands[0];
    const ZydisDecodedOperand *from = &instruction->operands[1];
    ZydisMnemonic mnemonic = instruction->info.mnemonic;
    int number = instruction->info.operand_count ? register_of(to) : -1;
    struct term result = unknown;
    machine->pc = instruction->next;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_PUSHFQ:
        push(machine, mnemonic == ZYDIS_MNEMONIC_PUSH ? value_of(machine, to) : unknown);
        return;
    case ZYDIS_MNEMONIC_POPFQ:
        pop(machine);
        return;
    case ZYDIS_MNEMONIC_LEAVE:
        /* Stubs that save every register load the frame pointer with what it already holds. */
        if (machine->registers[RBP].is_loaded)
            machine->registers[RBP] = (struct term){.base = RBP};
        machine->registers[RSP] = machine->registers[RBP];
        machine->registers[RBP] = pop(machine);
        return;
    case ZYDIS_MNEMONIC_CALL:
        forget(machine, ~(PRESERVED | BIT(RSP)));
        return;
    case ZYDIS_MNEMONIC_POP:
        result = pop(machine);
        break;
    case ZYDIS_MNEMONIC_MOV:
        result = value_of(machine, from);
        forget(machine, x86_64_written_by(instruction));
        break;
    case ZYDIS_MNEMONIC_LEA:
        result = address_of(machine, from);
        forget(machine, x86_64_written_by(instruction));
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        if (number >= 0 && from->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
            result = plus(machine->registers[number],
                          mnemonic == ZYDIS_MNEMONIC_ADD ? from->imm.value.s : -from->imm.value.s);
        forget(machine, x86_64_written_by(instruction));
        break;
    default:
        forget(machine, x86_64_written_by(instruction));
        return;
    }
    if (number >= 0)
        machine->registers[number] = result;
    else if (to->size == 64)
        store(machine, address_of(machine, to), result);
}

static enum ending finish(const struct machine *machine, enum ending ending, struct term pc,
                          struct term sp, struct way_out *way)
{
    struct term fp = machine->registers[RBP];
    *way = (struct way_out){pc, sp.base < TERM_UNKNOWN ? sp : unknown,
                            fp.base < TERM_UNKNOWN ? fp : unknown};
    return pc.base < TERM_UNKNOWN && !machine->is_lost ? ending : ENDING_UNKNOWN;
}

static enum ending finish_return(struct machine *machine, struct way_out *way)
{
    struct term pc = pop(machine);
    return finish(machine, ENDING_RETURN, pc, machine->registers[RSP], way);
}

static enum ending finish_jump(struct machine *machine, enum code_style style,
                               const ZydisDecodedOperand *target, struct way_out *way)
{
    switch (style) {
    case STYLE_STUB:
        return machine->has_popped_pc ? finish(machine, ENDING_RETURN, machine->registers[RDX],
                                               machine->registers[RSP], way)
                                      : finish_return(machine, way);
    case STYLE_ADAPTER:
        return finish(machine, ENDING_RETURN, load(machine, machine->registers[RSP]),
                      machine->registers[R13], way);
    default:
        if (register_of(target) < 0)
            return ENDING_UNKNOWN;
        return finish(machine, ENDING_RETURN, value_of(machine, target), machine->registers[RSP],
                      way);
    }
}

static bool sets_frame_pointer(const struct instruction *instruction)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           register_of(&instruction->operands[0]) == RBP &&
           register_of(&instruction->operands[1]) == RSP;
}

static bool is_reload_of(const struct instruction *instruction, int number)
{
    return instruction->info.mnemonic == ZYDIS_MNEMONIC_MOV &&
           register_of(&instruction->operands[0]) == number &&
           instruction->operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY &&
           instruction->operands[1].mem.base == ZYDIS_REGISTER_RSP;
}

static bool is_dead_end(ZydisMnemonic mnemonic)
{
    return mnemonic == ZYDIS_MNEMONIC_HLT || mnemonic == ZYDIS_MNEMONIC_INT3 ||
           mnemonic == ZYDIS_MNEMONIC_UD2;
}

struct search {
    const struct code_range *code;
    unsigned budget;
    struct machine forks[MAX_FORKS]; /* branches not yet taken */
    unsigned fork_count;
    uint64_t jumps[MAX_JUMPS]; /* where it has been, so as to leave loops */
    unsigned jump_count;
};

static bool is_new_target(struct search *search, uint64_t target)
{
    for (unsigned i = 0; i < search->jump_count; i++)
        if (search->jumps[i] == target)
            return false;
    if (search->jump_count == MAX_JUMPS)
        return false;
    search->jumps[search->jump_count++] = target;
    return true;
}

static enum ending follow_path(struct search *search, struct machine *machine, struct way_out *way)
{
    const struct code_range *code = search->code;
    struct instruction instruction;
    while (search->budget && follow_decode(code->memory, machine->pc, &instruction)) {
        search->budget--;
        ZydisMnemonic mnemonic = instruction.info.mnemonic;
        uint64_t target = instruction.target;
        bool is_inside = code->start <= target && target < code->end;
        if (mnemonic == ZYDIS_MNEMONIC_RET)
            return finish_return(machine, way);
        if (mnemonic == ZYDIS_MNEMONIC_JMP && !target)
            return finish_jump(machine, code->style, &instruction.operands[0], way);
        if (mnemonic == ZYDIS_MNEMONIC_JMP && !is_inside)
            return finish_return(machine, way);
        if (is_dead_end(mnemonic) || instruction.next > code->end ||
            (code->style == STYLE_INTERPRETER && mnemonic == ZYDIS_MNEMONIC_LEAVE))
            break;
        if (code->style == STYLE_INTERPRETER && sets_frame_pointer(&instruction)) {
            machine->registers[RBP] = pop(machine);
            return finish(machine, ENDING_ENTER, pop(machine), machine->registers[R13], way);
        }
        /* An adapter, too, saves every register around a call. */
        if (code->style == STYLE_ADAPTER && is_reload_of(&instruction, R13))
            machine->pc = instruction.next;
        else
            execute(machine, &instruction);
        machine->has_popped_pc =
            mnemonic == ZYDIS_MNEMONIC_POP && register_of(&instruction.operands[0]) == RDX;
        if (mnemonic == ZYDIS_MNEMONIC_JMP) {
            if (!is_new_target(search, target))
                break;
            machine->pc = target;
        } else if (instruction.info.meta.category == ZYDIS_CATEGORY_COND_BR && is_inside &&
                   target > machine->pc && code->style != STYLE_INTERPRETER &&
                   search->fork_count < MAX_FORKS) {
            search->forks[search->fork_count] = *machine;
            search->forks[search->fork_count++].pc = target;
        }
    }
    return ENDING_UNKNOWN;
}

enum ending follow_to_end(const struct code_range *code, uint64_t pc, unsigned budget,
                          struct way_out *way)
{
    struct search search = {code, budget, .fork_count = 1};
    machine_init(&search.forks[0], pc);
    enum ending ending = ENDING_UNKNOWN;
    while (ending == ENDING_UNKNOWN && search.fork_count && search.budget) {
        struct machine machine = search.forks[--search.fork_count];
        ending = follow_path(&search, &machine, way);
    }
    return ending;
}

struct way_out follow_body(const struct code_range *code, uint64_t pc, int32_t frame_size)
{
    struct machine machine;
    machine_init(&machine, pc);
    struct instruction instruction;
    struct way_out way;
    int32_t highest = 0; /* where the stack pointer rests */
    bool has_left = false;
    for (int i = 0, quiet = 0; i < MAX_BODY && quiet < MAX_QUIET; i++) {
        if (!follow_decode(code->memory, machine.pc, &instruction))
            break;
        ZydisMnemonic mnemonic = instruction.info.mnemonic;
        bool is_jump = mnemonic == ZYDIS_MNEMONIC_JMP;
        bool jumps_out =
            is_jump && (instruction.target < code->start || instruction.target >= code->end);
        if ((mnemonic == ZYDIS_MNEMONIC_RET || (jumps_out && has_left)) &&
            finish_return(&machine, &way) == ENDING_RETURN)
            return way;
        if (mnemonic == ZYDIS_MNEMONIC_RET || jumps_out || is_dead_end(mnemonic))
            break;
        struct term before = machine.registers[RSP];
        execute(&machine, &instruction);
        machine.pc = is_jump ? instruction.target : machine.pc;
        has_left |=
            mnemonic == ZYDIS_MNEMONIC_LEAVE ||
            (mnemonic == ZYDIS_MNEMONIC_POP && register_of(&instruction.operands[0]) == RBP);
        struct term sp = machine.registers[RSP];
        quiet = is_same(before, sp) ? quiet + 1 : 0;
        if (sp.base == RSP && !sp.is_loaded)
            highest = MAX(highest, sp.offset);
    }
    return way_out_of_frame(RSP, frame_size + highest);
}

/* Code that is out of date gets a jump over its first instruction, which mostly probes the stack.
 */
static uint64_t skip_patch(struct target_view *memory, uint64_t entry)
{
    struct instruction first;
    struct instruction second;
    bool is_patched = follow_decode(memory, entry, &first) &&
                      first.info.mnemonic == ZYDIS_MNEMONIC_JMP &&
                      follow_decode(memory, entry + STACK_PROBE_SIZE, &second) &&
                      second.info.mnemonic == ZYDIS_MNEMONIC_PUSH;
    return is_patched ? entry + STACK_PROBE_SIZE : entry;
}

bool follow_prologue(struct target_view *memory, uint64_t entry, uint64_t pc, struct way_out *way)
{
    struct machine machine;
    machine_init(&machine, skip_patch(memory, entry));
    struct instruction instruction;
    for (int i = 0; i < MAX_PROLOGUE && machine.pc < pc; i++) {
        if (!follow_decode(memory, machine.pc, &instruction) ||
            (machine.pc == entry && instruction.info.mnemonic == ZYDIS_MNEMONIC_JMP))
            return false;
        /* A quick way out may come before the frame is made. */
        if (instruction.info.mnemonic == ZYDIS_MNEMONIC_RET)
            machine.pc = instruction.next;
        else
            execute(&machine, &instruction);
    }
    struct term sp = machine.registers[RSP];
    if (machine.pc != pc || sp.base != RSP || sp.is_loaded || sp.offset > 0)
        return false;
    *way = way_out_of_frame(RSP, 8 - sp.offset);
    if (is_same(machine.registers[RBP], (struct term){.base = RBP}))
        way->fp = machine.registers[RBP];
    return true;
}

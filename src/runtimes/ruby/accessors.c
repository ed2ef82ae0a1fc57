#include "runtimes/ruby/accessors.h"

#include "base/map.h"
#include "base/vector.h"
#include "unwind/arch/arm64_decode.h"
#include "unwind/arch/x86_64_decode.h"

enum {
    MAX_INSTRUCTIONS = 1000,
    REGISTERS = ARM64_PC, /* the more of the two CPUs' */
    RDI = 5,
    WORD = 8,
    NAMES_IN_SYMBOLS = 16, /* the offset of `ids` in rb_symbols_t */
    /* Where in a thread `unblock` can be. The walker loads all up to it at once. */
    LEAST_UNBLOCK = 128,
    MOST_UNBLOCK = 496,
};

enum origin {
    UNKNOWN,
    NUMBER, /* which may be an address in the binary */
    THREAD, /* the thread pointer, plus the word in `slot` if there is one */
    BLOCK,  /* what __tls_get_addr gives for `slot` */
};

/* What a register holds: an origin plus an offset, then any number of loads, each plus an offset.
 */
struct value {
    enum origin origin;
    uint64_t slot;
    unsigned loads;
    uint64_t offset;
    uint64_t loaded_from[2]; /* the offsets before the last load, and the one before that */
    unsigned shift;          /* to the right, since the last load */
};

struct read {
    struct value address;
    size_t size;
};

/* One way through the code. */
struct path {
    uint64_t address;
    struct value registers[REGISTERS];
    uint64_t last_callee;
};

struct exploration {
    struct accessor function;
    bool enters_callees;
    VECTOR(struct path) paths; /* waiting, or done */
    struct map seen;

    /* The findings, with those of the path that takes no branch first. */
    VECTOR(struct read) reads;
    VECTOR(struct path) exits;
    uint64_t callback; /* the offset of the first field that it calls, with the next as argument */
};

static void exploration_deinit(struct exploration *exploration)
{
    vector_deinit(&exploration->paths);
    map_deinit(&exploration->seen);
    vector_deinit(&exploration->reads);
    vector_deinit(&exploration->exits);
}

static bool is_plain(struct value value, enum origin origin)
{
    return value.origin == origin && !value.loads;
}

static struct value load(struct value address)
{
    /* The first word of a thread's control block points at itself. */
    if (is_plain(address, THREAD) && !address.slot && !address.offset)
        return address;
    return (struct value){address.origin, address.slot, address.loads + 1,
                          .loaded_from = {address.offset, address.loaded_from[0]}};
}

static struct value add(struct value a, struct value b)
{
    if (is_plain(a, NUMBER) || (is_plain(b, THREAD) && !is_plain(a, THREAD))) {
        struct value first = a;
        a = b;
        b = first;
    }
    a.offset += b.offset;
    if (is_plain(b, NUMBER))
        return a;
    if (!is_plain(a, THREAD) || a.slot || b.origin != NUMBER || b.loads != 1)
        return (struct value){UNKNOWN};
    a.slot = b.loaded_from[0];
    return a;
}

static struct value value_in(const struct path *path, ZydisRegister name)
{
    int number = x86_64_register_holding(name);
    return number >= 0 ? path->registers[number] : (struct value){UNKNOWN};
}

static struct value address_of(const struct path *path, const struct instruction *instruction,
                               const ZydisDecodedOperand *operand)
{
    struct value address = {NUMBER, .offset = (uint64_t)operand->mem.disp.value};
    if (operand->mem.base == ZYDIS_REGISTER_RIP)
        address.offset += instruction->next;
    else if (operand->mem.base)
        address = add(address, value_in(path, operand->mem.base));
    if (operand->mem.index)
        address = operand->mem.scale == 1 ? add(address, value_in(path, operand->mem.index))
                                          : (struct value){UNKNOWN};
    return operand->mem.segment == ZYDIS_REGISTER_FS ? add((struct value){THREAD}, address)
                                                     : address;
}

static struct value evaluate(const struct path *path, const struct instruction *instruction,
                             const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
        return value_in(path, operand->reg.value);
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct value){NUMBER, .offset = operand->imm.value.u};
    if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
        return (struct value){UNKNOWN};
    struct value address = address_of(path, instruction, operand);
    return operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN ? address : load(address);
}

/* What it leaves in its first operand. */
static struct value result_of(const struct path *path, const struct instruction *instruction)
{
    if (instruction->info.operand_count_visible != 2)
        return (struct value){UNKNOWN};
    struct value target = evaluate(path, instruction, &instruction->operands[0]);
    struct value source = evaluate(path, instruction, &instruction->operands[1]);
    switch (instruction->info.mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_LEA:
        return source;
    case ZYDIS_MNEMONIC_ADD:
        return add(target, source);
    case ZYDIS_MNEMONIC_SHR:
        target.shift += (unsigned)source.offset;
        return is_plain(source, NUMBER) ? target : (struct value){UNKNOWN};
    case ZYDIS_MNEMONIC_AND:
        return target.loads && is_plain(source, NUMBER) && source.offset == 1
                   ? target
                   : (struct value){UNKNOWN};
    default:
        return (struct value){UNKNOWN};
    }
}

static void execute(struct path *path, const struct instruction *instruction)
{
    struct value result = result_of(path, instruction);
    uint64_t written = x86_64_written_by(instruction);
    const ZydisDecodedOperand *first = &instruction->operands[0];
    int target =
        first->type == ZYDIS_OPERAND_TYPE_REGISTER ? x86_64_register_holding(first->reg.value) : -1;
    for (int i = 0; i < REGISTERS; i++) {
        if (written & BIT(i))
            path->registers[i] = i == target ? result : (struct value){UNKNOWN};
    }
}

static void branch(struct exploration *exploration, struct path path, uint64_t target)
{
    path.address = target;
    vector_push(&exploration->paths, path);
}

static void note_callback(struct exploration *exploration, struct value callee,
                          struct value argument)
{
    if (!exploration->callback && callee.origin == UNKNOWN && callee.loads && argument.loads &&
        argument.loaded_from[0] == callee.loaded_from[0] + WORD &&
        callee.loaded_from[0] - LEAST_UNBLOCK <= MOST_UNBLOCK - LEAST_UNBLOCK)
        exploration->callback = callee.loaded_from[0];
}

static void call(struct exploration *exploration, struct path *path,
                 const struct instruction *instruction)
{
    const ZydisDecodedOperand *callee = &instruction->operands[0];
    bool direct = callee->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    path->last_callee = direct ? instruction->next + callee->imm.value.u : 0;
    if (direct && exploration->enters_callees)
        branch(exploration, *path, path->last_callee);
    note_callback(exploration, evaluate(path, instruction, callee), path->registers[RDI]);

    /* A TLS descriptor is a function and its argument, which for a static block is the offset. */
    struct value *result = &path->registers[RAX];
    if (callee->type == ZYDIS_OPERAND_TYPE_MEMORY && callee->mem.base == ZYDIS_REGISTER_RAX &&
        is_plain(*result, NUMBER)) {
        *result = load((struct value){NUMBER, .offset = result->offset + WORD});
        return;
    }
    struct value argument = path->registers[RDI];
    for (int i = 0; i < REGISTERS; i++) {
        if (!(PRESERVED & BIT(i)))
            path->registers[i] = (struct value){UNKNOWN};
    }
    if (is_plain(argument, NUMBER))
        *result = (struct value){BLOCK, argument.offset};
}

static void note_reads(struct exploration *exploration, const struct path *path,
                       const struct instruction *instruction)
{
    for (size_t i = 0; i < instruction->info.operand_count_visible; i++) {
        const ZydisDecodedOperand *operand = &instruction->operands[i];
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
            operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ)
            vector_push(&exploration->reads,
                        (struct read){address_of(path, instruction, operand), operand->size / 8});
    }
}

static bool is_within(const struct exploration *exploration, uint64_t address)
{
    return exploration->enters_callees ||
           address - exploration->function.start < exploration->function.size;
}

static void follow(struct exploration *exploration, struct path path)
{
    struct instruction instruction;
    while (exploration->seen.count < MAX_INSTRUCTIONS && is_within(exploration, path.address) &&
           !map_put(&exploration->seen, path.address)->value++ &&
           x86_64_decode(exploration->function.code, path.address, &instruction)) {
        note_reads(exploration, &path, &instruction);
        path.address = instruction.next;
        switch (instruction.info.meta.category) {
        case ZYDIS_CATEGORY_CALL:
            call(exploration, &path, &instruction);
            break;
        case ZYDIS_CATEGORY_COND_BR:
            branch(exploration, path, instruction.target);
            break;
        case ZYDIS_CATEGORY_UNCOND_BR:
            path.address = instruction.target;
            if (instruction.target && is_within(exploration, instruction.target))
                break;
            note_callback(exploration, evaluate(&path, &instruction, &instruction.operands[0]),
                          path.registers[RDI]);
            path.last_callee = instruction.target;
            vector_push(&exploration->exits, path);
            return;
        case ZYDIS_CATEGORY_RET:
            vector_push(&exploration->exits, path);
            return;
        default:
            execute(&path, &instruction);
        }
    }
}

static struct value arm64_value_in(const struct path *path, uint8_t number)
{
    return number < REGISTERS ? path->registers[number]
                              : (struct value){number == ARM64_ZERO ? NUMBER : UNKNOWN};
}

static void arm64_set(struct path *path, uint8_t number, struct value value)
{
    if (number < REGISTERS)
        path->registers[number] = value;
}

static void arm64_forget(struct path *path, uint64_t registers)
{
    for (int i = 0; i < REGISTERS; i++) {
        if (registers & BIT(i))
            path->registers[i] = (struct value){UNKNOWN};
    }
}

static void arm64_execute(struct exploration *exploration, struct path *path,
                          const struct arm64_instruction *instruction)
{
    struct value from = arm64_value_in(path, instruction->from);
    struct value sum = add(add(from, arm64_value_in(path, instruction->other)),
                           (struct value){NUMBER, .offset = (uint64_t)instruction->immediate});
    arm64_forget(path, instruction->written);
    switch (instruction->operation) {
    case ARM64_ADD:
        arm64_set(path, instruction->to, sum);
        break;
    case ARM64_EXTRACT:
        from.shift += instruction->shift;
        if (from.loads)
            arm64_set(path, instruction->to, from);
        break;
    case ARM64_THREAD_POINTER:
        arm64_set(path, instruction->to, (struct value){THREAD});
        break;
    case ARM64_LOAD:
        vector_push(&exploration->reads, (struct read){sum, instruction->size});
        arm64_set(path, instruction->to, load(sum));
        break;
    default:
        break;
    }
}

static void arm64_call(struct exploration *exploration, struct path *path,
                       const struct arm64_instruction *instruction)
{
    path->last_callee = instruction->target;
    if (instruction->target && exploration->enters_callees)
        branch(exploration, *path, instruction->target);
    struct value argument = path->registers[X0];
    struct value callee = arm64_value_in(path, instruction->from);
    note_callback(exploration, callee, argument);
    /* A TLS descriptor's function, which is its first word, spares every other register. */
    if (is_plain(argument, NUMBER) && callee.origin == NUMBER && callee.loads == 1 &&
        callee.loaded_from[0] == argument.offset)
        path->registers[X0] = load((struct value){NUMBER, .offset = argument.offset + WORD});
    else
        arm64_forget(path, ~ARM64_PRESERVED);
}

static void arm64_follow(struct exploration *exploration, struct path path)
{
    while (exploration->seen.count < MAX_INSTRUCTIONS && is_within(exploration, path.address) &&
           !map_put(&exploration->seen, path.address)->value++) {
        struct arm64_instruction instruction =
            arm64_decode(exploration->function.code, path.address);
        path.address += ARM64_INSTRUCTION_SIZE;
        switch (instruction.operation) {
        case ARM64_CALL:
            arm64_call(exploration, &path, &instruction);
            break;
        case ARM64_BRANCH:
            branch(exploration, path, instruction.target);
            break;
        case ARM64_JUMP:
            path.address = instruction.target;
            if (instruction.target && is_within(exploration, instruction.target))
                break;
            note_callback(exploration, arm64_value_in(&path, instruction.from), path.registers[X0]);
            path.last_callee = instruction.target;
            vector_push(&exploration->exits, path);
            return;
        case ARM64_RETURN:
            vector_push(&exploration->exits, path);
            return;
        case ARM64_TRAP:
            return;
        default:
            arm64_execute(exploration, &path, &instruction);
        }
    }
}

static void explore(struct exploration *exploration)
{
    vector_push(&exploration->paths, (struct path){exploration->function.start});
    for (size_t i = 0; i < exploration->paths.count; i++)
        (exploration->function.is_arm64 ? arm64_follow : follow)(exploration,
                                                                 exploration->paths.items[i]);
}

bool ruby_find_context(struct accessor function, struct ruby_tls *context)
{
    CLEANUP(exploration_deinit) struct exploration exploration = {function, true};
    explore(&exploration);
    vector_for_each(read, &exploration.reads) {
        struct value address = read->address;
        /* The other side of the thread pointer is the C library's, with the stack's canary. */
        bool is_variable =
            function.is_arm64 ? (int64_t)address.offset > 0 : (int64_t)address.offset < 0;
        bool is_static = is_plain(address, THREAD) && (address.slot || is_variable);
        if (read->size != WORD || !(is_static || is_plain(address, BLOCK)))
            continue;
        context->kind = is_static ? RUBY_TLS_STATIC : RUBY_TLS_MODULE;
        context->slot = address.slot;
        context->offset = (int32_t)address.offset;
        return true;
    }
    return false;
}

bool ruby_find_gc_flag(struct accessor function, struct ruby_gc_flag *flag)
{
    CLEANUP(exploration_deinit) struct exploration exploration = {function, true};
    explore(&exploration);
    vector_for_each(exit, &exploration.exits) {
        struct value result = exit->registers[function.is_arm64 ? X0 : RAX];
        if (result.origin != NUMBER || result.loads < 3 || !result.shift || result.shift >= 32)
            continue;
        *flag = (struct ruby_gc_flag){(uint32_t)result.loaded_from[1],
                                      (uint32_t)result.loaded_from[0], 1U << result.shift};
        return true;
    }
    return false;
}

/* It compares the id with the last one, which comes first in the struct, and then takes `ids`. */
uint64_t ruby_find_symbol_names(struct accessor function)
{
    CLEANUP(exploration_deinit) struct exploration exploration = {function, true};
    explore(&exploration);
    vector_for_each(last, &exploration.reads) {
        if (!is_plain(last->address, NUMBER) || last->size != sizeof(uint32_t))
            continue;
        vector_for_each(names, &exploration.reads) {
            if (is_plain(names->address, NUMBER) && names->size == WORD &&
                names->address.offset == last->address.offset + NAMES_IN_SYMBOLS)
                return names->address.offset;
        }
    }
    return 0;
}

uint32_t ruby_find_unblock(struct accessor function)
{
    CLEANUP(exploration_deinit) struct exploration exploration = {function, true};
    explore(&exploration);
    return (uint32_t)exploration.callback;
}

uint64_t ruby_find_last_callee(struct accessor function)
{
    CLEANUP(exploration_deinit) struct exploration exploration = {function, false};
    explore(&exploration);
    return exploration.exits.count ? exploration.exits.items[0].last_callee : 0;
}

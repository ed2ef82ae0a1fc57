#include <elf.h>

#include "unwind/arch/arm64_decode.h"

#define STEP ((uint64_t)ARM64_INSTRUCTION_SIZE)
#define SYSTEM_CALL 0xd4000001

enum {
    SYSTEM_RT_SIGRETURN = 139,
    SYSTEM_CLONE = 220,
    SYSTEM_CLONE3 = 435,
    MAX_PROLOGUE_DISTANCE = 64 << 10,
};

static bool sets_constant(struct arm64_instruction instruction, uint8_t number)
{
    return instruction.operation == ARM64_ADD && instruction.to == number &&
           instruction.from == ARM64_ZERO && instruction.other == ARM64_ZERO;
}

static bool chooses_system_call(struct region code, uint64_t address, int64_t number)
{
    struct arm64_instruction instruction = arm64_decode(code, address);
    return sets_constant(instruction, X8) && instruction.immediate == number;
}

static bool find_signal_return(struct region code, uint64_t address, uint64_t *start)
{
    for (uint64_t back = 0; back <= 2 * STEP; back += STEP) {
        *start = ((address + 1) & -STEP) - back;
        if (chooses_system_call(code, *start, SYSTEM_RT_SIGRETURN) &&
            arm64_word_at(code, *start + STEP) == SYSTEM_CALL)
            return address < *start + 2 * STEP;
    }
    return false;
}

/* A PLT stub, or one that a linker adds to reach far, jumps through x16 or x17. */
static bool is_far_jump(struct region code, uint64_t address)
{
    for (uint64_t at = address; at < address + 6 * STEP; at += STEP) {
        struct arm64_instruction instruction = arm64_decode(code, at);
        if (instruction.operation == ARM64_JUMP)
            return instruction.from == X16 || instruction.from == X17;
        if (instruction.operation >= ARM64_STORE || instruction.written & ~(BIT(X16) | BIT(X17)))
            break;
    }
    return false;
}

static struct call find_call(struct region code, uint64_t return_address)
{
    struct arm64_instruction call = arm64_decode(code, return_address - STEP);
    if (call.operation != ARM64_CALL)
        return (struct call){CALL_NONE};
    bool is_direct = call.target && call.target - code.address < code.bytes.length &&
                     !is_far_jump(code, call.target);
    return (struct call){is_direct ? CALL_DIRECT : CALL_INDIRECT, call.target};
}

/* Unlike a fork, a clone sends its child off by a branch on a result of 0. */
static bool is_clone(struct region code, uint64_t call)
{
    enum {
        SETUP = 8,
    };
    if (arm64_word_at(code, call) != SYSTEM_CALL)
        return false;
    uint32_t test = arm64_word_at(code, call + STEP);
    bool is_glibc = test == 0xf100001f && /* cmp x0,#0; b.eq */
                    (arm64_word_at(code, call + 2 * STEP) & 0xff00001f) == 0x54000000;
    bool is_musl = test == 0xb4000040 && /* cbz x0, over a ret */
                   arm64_decode(code, call + 2 * STEP).operation == ARM64_RETURN;
    for (uint64_t back = STEP; (is_glibc || is_musl) && back <= SETUP * STEP; back += STEP) {
        if (chooses_system_call(code, call - back, SYSTEM_CLONE) ||
            chooses_system_call(code, call - back, SYSTEM_CLONE3))
            return true;
    }
    return false;
}

static bool is_after_clone(struct region code, uint64_t pc)
{
    return is_clone(code, pc - STEP) || is_clone(code, pc - 2 * STEP);
}

/* musl's new thread calls its first function just after the clone, and has no caller itself. */
static bool infer_rules(struct region code, struct bare_frame frame, struct cfi_row *row)
{
    for (uint64_t back = 4 * STEP; frame.in_call && back <= 8 * STEP; back += STEP) {
        if (is_clone(code, frame.pc - back)) {
            *row = (struct cfi_row){.return_address = {CFI_UNDEFINED, X30}};
            return true;
        }
    }
    return arm64_infer_rules(code, frame, row);
}

/* glibc's lazy binder leaves the two words that the PLT pushed out of its frame. */
static bool mend_binder(struct region function, uint64_t address, struct cfi_row *row)
{
    enum {
        PUSHED = 16,
    };
    /* stp x8,x9,[sp,#-208]! */
    bool is_at_entry =
        address == function.address && arm64_word_at(function, address + STEP) == 0xa9b327e8;
    if (!is_at_entry &&
        (row->return_address.kind != CFI_AT_OFFSET || row->return_address.offset != PUSHED / 2))
        return false;
    if (__builtin_add_overflow(row->cfa.offset, PUSHED, &row->cfa.offset))
        return false;
    row->return_address = (struct cfi_rule){CFI_AT_OFFSET, X30, .offset = -PUSHED / 2};
    row->count = 0; /* it saves only arguments */
    return true;
}

static bool mend_rules(struct region function, uint64_t address, struct cfi_row *row)
{
    /* glibc's rules there are the parent's. */
    if (is_after_clone(function, (address + 1) & -STEP))
        return false;
    if (mend_binder(function, address, row))
        return true;
    /* Any other address is that of a call, where every compiler's rules are right. */
    if (address % STEP == 0)
        arm64_mend_rules(function, address, row);
    return true;
}

static bool sets_frame_pointer(struct region code, uint64_t start, uint64_t pc)
{
    for (uint64_t at = start; at < MIN(pc, start + MAX_PROLOGUE_DISTANCE); at += STEP) {
        struct arm64_instruction instruction = arm64_decode(code, at);
        if (instruction.operation == ARM64_ADD && instruction.to == X29)
            return instruction.from == ARM64_SP;
    }
    return false;
}

static int32_t find_goroutine_slot(struct region code)
{
    enum {
        SCRATCH = 27,
        WITHOUT_C = 16,
    };
    uint64_t end = code.address + MIN(code.bytes.length, MiB(64));
    for (uint64_t at = code.address & -STEP; at < end; at += STEP) {
        if (arm64_word_at(code, at) != 0xd53bd040) /* mrs x0,tpidr_el0 */
            continue;
        int64_t slot = 0;
        for (uint64_t next = at + STEP; next <= at + 3 * STEP; next += STEP) {
            struct arm64_instruction instruction = arm64_decode(code, next);
            if (sets_constant(instruction, SCRATCH))
                slot = instruction.immediate;
            else if (instruction.operation == ARM64_INSERT && !instruction.shift)
                slot |= instruction.immediate;
            else if (instruction.word == 0xf87b681c) /* ldr x28,[x0,x27] */
                return slot > 0 && slot < INT32_MAX && slot % 8 == 0 ? (int32_t)slot : WITHOUT_C;
        }
    }
    /* Go's own code has it in a register, so any slot serves to say that this is Go. */
    return WITHOUT_C;
}

/* After a siginfo of 128 bytes, and 184 of the ucontext: x0 to x30, sp and pc. */
#define AT(number) (312 + 8 * (number))
#define FOUR(first) AT(first), AT((first) + 1), AT((first) + 2), AT((first) + 3)
static const uint16_t signal_offsets[] = {FOUR(0),  FOUR(4),  FOUR(8),  FOUR(12),    FOUR(16),
                                          FOUR(20), FOUR(24), FOUR(28), AT(ARM64_PC)};

/* The record may be anywhere in its frame, so this CFA is only the least that it can be. */
static const struct cfi_row frame_pointer_rules = {
    .cfa = {CFI_IS_REGISTER, .source = X29, .offset = 16},
    .return_address = {CFI_AT_OFFSET, X30, .offset = -8},
    .count = 11,
    .rules = {{CFI_UNDEFINED, 19},
              {CFI_UNDEFINED, 20},
              {CFI_UNDEFINED, 21},
              {CFI_UNDEFINED, 22},
              {CFI_UNDEFINED, 23},
              {CFI_UNDEFINED, 24},
              {CFI_UNDEFINED, 25},
              {CFI_UNDEFINED, 26},
              {CFI_UNDEFINED, 27},
              {CFI_UNDEFINED, 28},
              {CFI_AT_OFFSET, X29, .offset = -16}},
};

const struct arch arch_arm64 = {
    .machine = EM_AARCH64,
    .sp = ARM64_SP,
    .fp = X29,
    .pc = ARM64_PC,
    .result = X0,
    .link = X30,
    .sampled_registers = BIT(ARM64_PC + 1) - 1,
    .signal_offsets = signal_offsets,
    .frame_pointer_rules = &frame_pointer_rules,
    .find_signal_return = find_signal_return,
    .find_call = find_call,
    .is_after_clone = is_after_clone,
    .infer_rules = infer_rules,
    .find_goroutine_slot = find_goroutine_slot,
    .mend_rules = mend_rules,
    .sets_frame_pointer = sets_frame_pointer,
};

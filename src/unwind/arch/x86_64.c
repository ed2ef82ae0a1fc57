#include <elf.h>

#include "base/cursor.h"
#include "unwind/arch/x86_64.h"

/* Instruction bytes, which may hold NULs. */
#define CODE(text) ((struct span){text, sizeof(text) - 1})

#define END_BRANCH CODE("\xf3\x0f\x1e\xfa")

static struct cursor code_at(struct region code, uint64_t address)
{
    return cursor_at(code.bytes, address - code.address);
}

static bool holds(struct region code, uint64_t address, struct span bytes)
{
    struct cursor cursor = code_at(code, address);
    return span_equal(cursor_bytes(&cursor, bytes.length), bytes);
}

static bool find_signal_return(struct region code, uint64_t address, uint64_t *start)
{
    /* mov $SYS_rt_sigreturn,%rax; syscall */
    struct span trampoline = CODE("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05");
    for (size_t back = 0; back <= trampoline.length; back++) {
        *start = address + 1 - back;
        if (holds(code, *start, trampoline))
            return true;
    }
    return false;
}

/* jmp *slot(%rip), as a PLT stub or a tail call does. */
static bool is_far_jump(struct region code, uint64_t address)
{
    address += holds(code, address, END_BRANCH) ? END_BRANCH.length : 0;
    address += holds(code, address, CODE("\x41\xbb")) ? 6 : 0; /* mold's mov $index,%r11d */
    address += holds(code, address, CODE("\xf2"));
    return holds(code, address, CODE("\xff\x25"));
}

/* The length of `call *operand` if it starts here, else 0. Prefixes do not change its end. */
static size_t indirect_call_length(struct cursor cursor)
{
    uint8_t opcode = cursor_u8(&cursor);
    uint8_t modrm = cursor_u8(&cursor);
    if (opcode != 0xff || (modrm >> 3 & 7) != 2)
        return 0;
    unsigned mode = modrm >> 6;
    bool has_index = mode != 3 && (modrm & 7) == 4;
    unsigned base = (has_index ? cursor_u8(&cursor) : modrm) & 7;
    size_t displacement = mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0;
    return 2 + has_index + displacement;
}

static struct call find_call(struct region code, uint64_t return_address)
{
    struct cursor cursor = code_at(code, return_address - 5);
    uint8_t opcode = cursor_u8(&cursor);
    uint64_t target = return_address + (uint64_t)(int32_t)cursor_u32(&cursor);
    if (opcode == 0xe8 && target - code.address < code.bytes.length)
        return (struct call){is_far_jump(code, target) ? CALL_INDIRECT : CALL_DIRECT, target};
    for (size_t length = 2; length <= 7; length++) {
        if (indirect_call_length(code_at(code, return_address - length)) == length)
            return (struct call){CALL_INDIRECT};
    }
    return (struct call){CALL_NONE};
}

static bool is_after_clone(struct region code, uint64_t pc)
{
    /* syscall; test %rax,%rax; jl failed; jz new_thread; ret */
    for (uint64_t back = 2; back < 9; back++) {
        if (holds(code, pc - back, CODE("\x0f\x05\x48\x85\xc0\x7c")) &&
            holds(code, pc - back + 7, CODE("\x74\x01\xc3")))
            return true;
    }
    return false;
}

static int32_t find_goroutine_slot(struct region code)
{
    static const struct {
        struct span load;
        int offset_at;
    } loads[] = {
        {{"\x64\x4c\x8b\x34\x25", 5}, 5}, /* mov %fs:SLOT,%r14 */
        {{"\x64\x4d\x8b\x36", 4}, -4},    /* mov $SLOT,%r14; mov %fs:(%r14),%r14 */
    };
    /* The runtime comes early in the code, so look at little more than we must. */
    for (size_t length = KiB(64); length < MiB(64); length *= 4) {
        for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
            const char *found = memmem(code.bytes.data, MIN(length, code.bytes.length),
                                       loads[i].load.data, loads[i].load.length);
            if (!found)
                continue;
            struct cursor cursor =
                cursor_at(code.bytes, (uint64_t)(found - code.bytes.data + loads[i].offset_at));
            int32_t slot = (int32_t)cursor_u32(&cursor);
            if (slot < 0 && slot % 8 == 0)
                return slot;
        }
    }
    return 0;
}

/* The general registers of a ucontext begin at 40: r8 to r15, rdi, rsi, rbp, rbx, rdx, rax... */
static const uint16_t signal_offsets[] = {144, 136, 152, 128, 112, 104, 120, 160, 40,
                                          48,  56,  64,  72,  80,  88,  96,  168};

static const struct cfi_row frame_pointer_rules = {
    .cfa = {CFI_IS_REGISTER, .source = RBP, .offset = 16},
    .return_address = {CFI_AT_OFFSET, RIP, .offset = -8},
    .count = 6,
    .rules = {{CFI_AT_OFFSET, RBP, .offset = -16},
              {CFI_UNDEFINED, RBX},
              {CFI_UNDEFINED, R12},
              {CFI_UNDEFINED, R13},
              {CFI_UNDEFINED, R14},
              {CFI_UNDEFINED, R15}},
};

const struct arch arch_x86_64 = {
    .machine = EM_X86_64,
    .sp = RSP,
    .fp = RBP,
    .pc = RIP,
    .result = RAX,
    .sampled_registers = BIT(RIP + 1) - 1,
    .return_address_size = 8,
    .signal_offsets = signal_offsets,
    .frame_pointer_rules = &frame_pointer_rules,
    .find_signal_return = find_signal_return,
    .find_call = find_call,
    .is_after_clone = is_after_clone,
    .infer_rules = x86_64_infer_rules,
    .find_goroutine_slot = find_goroutine_slot,
    .measure_frame = x86_64_measure_frame,
};

#include <elf.h>

#include "base/cursor.h"
#include "unwind/arch/arch.h"

#define BIT(n) (UINT64_C(1) << (n))
/* Instruction bytes, which may hold NULs. */
#define CODE(text) ((struct span){text, sizeof(text) - 1})

#define END_BRANCH CODE("\xf3\x0f\x1e\xfa")
#define SET_FP CODE("\x48\x89\xe5") /* mov %rsp,%rbp, in its two spellings */
#define SET_FP_REVERSED CODE("\x48\x8b\xec")

enum {
    RAX,
    RBX = 3,
    RBP = 6,
    RSP,
    R12 = 12,
    R13,
    R14,
    R15,
    RIP,
};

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

static bool sets_fp(struct region code, uint64_t address)
{
    return holds(code, address, SET_FP) || holds(code, address, SET_FP_REVERSED);
}

static enum code_hint read_hint(struct region code, uint64_t address)
{
    /* glibc ends its rules before: syscall; test %rax,%rax; jl failed; jz new_thread; ret */
    for (uint64_t back = 0; back < 9; back++) {
        if (holds(code, address - back, CODE("\x0f\x05\x48\x85\xc0\x7c")) &&
            holds(code, address - back + 7, CODE("\x74\x01\xc3")))
            return HINT_AFTER_CLONE;
    }
    if (sets_fp(code, address) && holds(code, address - 1, CODE("\x55")))
        return HINT_FP_PUSHED;
    if (holds(code, address, CODE("\xc3")) || holds(code, address, CODE("\xf3\xc3")) ||
        holds(code, address, CODE("\x55")) || holds(code, address, END_BRANCH) ||
        is_far_jump(code, address))
        return HINT_NO_FRAME;
    return HINT_NONE;
}

static uint64_t find_frame_setup(struct region code, uint64_t floor, uint64_t address)
{
    floor = MAX(floor, code.address);
    for (uint64_t at = address; at-- > floor && address - at < KiB(64);) {
        if (at + SET_FP.length <= address && sets_fp(code, at))
            return at;
    }
    return 0;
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

const struct arch arch_x86_64 = {
    .machine = EM_X86_64,
    .sp = RSP,
    .fp = RBP,
    .pc = RIP,
    .result = RAX,
    .sampled_registers = BIT(RIP + 1) - 1,
    .preserved_registers = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
    .return_address_size = 8,
    .signal_offsets = signal_offsets,
    .find_signal_return = find_signal_return,
    .find_call = find_call,
    .read_hint = read_hint,
    .find_frame_setup = find_frame_setup,
    .find_goroutine_slot = find_goroutine_slot,
};

#include <errno.h>
#include <sys/ptrace.h>

#include "capture/ptrace/registers.h"
#include "capture/ptrace/system_calls.h"
#include "capture/stack_request.h"
#include "capture/target_memory.h"

enum {
    CODE_SEGMENT_32 = 0x23,
    LARGEST_THREAD_RECORD = 1024, /* as far as its list of robust locks */
};

const struct span registers_call_instruction = {"\x0f\x05", 2};

bool registers_read(const struct task_files *thread, struct registers *registers)
{
    const struct user_regs_struct *user = &registers->user;
    if (ptrace(PTRACE_GETREGS, thread->tid, NULL, &registers->user) != 0)
        return false;
    registers->thread_pointer = user->fs_base;
    /* The instruction leaves its return address in rcx; a signal's frame or a restart moves rip. */
    registers->in_call = (int64_t)user->orig_rax >= 0 && user->rcx == user->rip;
    registers->call = (struct system_call){
        (int64_t)user->orig_rax, {user->rdi, user->rsi, user->rdx, user->r10, user->r8, user->r9}};
    registers->result = (int64_t)user->rax;
    return true;
}

void registers_describe(const struct registers *registers, struct snapshot *snapshot)
{
    const struct user_regs_struct *user = &registers->user;
    const uint64_t numbered[] = {user->rax, user->rdx, user->rcx, user->rbx, user->rsi, user->rdi,
                                 user->rbp, user->rsp, user->r8,  user->r9,  user->r10, user->r11,
                                 user->r12, user->r13, user->r14, user->r15};
    memcpy(snapshot->registers, numbered, sizeof(numbered));
    snapshot->pc = user->rip;
    snapshot->in_syscall = registers->in_call;
    snapshot->foreign_code = (uint16_t)user->cs == CODE_SEGMENT_32;
}

bool registers_confirm_call(const struct task_files *thread UNUSED, struct registers *registers)
{
    return registers->in_call;
}

void registers_restart_call(const struct task_files *thread, const struct registers *registers,
                            bool handler_is_due UNUSED)
{
    /* The kernel has yet to look at the result, and this one asks it for just what we want. */
    struct user_regs_struct user = registers->user;
    user.rax = (uint64_t)-RESTART_UNLESS_HANDLED;
    ptrace(PTRACE_SETREGS, thread->tid, NULL, &user);
}

bool registers_begin_call(uint32_t tid, const struct registers *registers, uint64_t end,
                          const struct system_call *call)
{
    struct user_regs_struct user = registers->user;
    user.rip = end - registers_call_instruction.length;
    user.orig_rax = UINT64_MAX;
    user.rax = (uint64_t)call->number;
    user.rdi = call->arguments[0];
    user.rsi = call->arguments[1];
    user.rdx = call->arguments[2];
    user.r10 = call->arguments[3];
    user.r8 = call->arguments[4];
    user.r9 = call->arguments[5];
    return ptrace(PTRACE_SETREGS, tid, NULL, &user) == 0;
}

bool registers_read_result(uint32_t tid, int64_t *result)
{
    struct user_regs_struct user = {0};
    bool read = ptrace(PTRACE_GETREGS, tid, NULL, &user) == 0;
    *result = (int64_t)user.rax;
    return read;
}

void registers_end_call(uint32_t tid, const struct registers *registers, int64_t result)
{
    struct user_regs_struct user = registers->user;
    user.rax = (uint64_t)result;
    ptrace(PTRACE_SETREGS, tid, NULL, &user);
}

void registers_describe_blocked(const struct task_call *call, struct snapshot *snapshot)
{
    static const uint8_t argument_registers[] = {5, 4, 1, 10, 8, 9};
    uint64_t known = UINT64_C(1) << ARCH_SP;
    snapshot->registers[ARCH_SP] = call->sp;
    for (size_t i = 0; call->number >= 0 && i < ARRAY_SIZE(argument_registers); i++) {
        snapshot->registers[argument_registers[i]] = call->arguments[i];
        known |= UINT64_C(1) << argument_registers[i];
    }
    snapshot->unknown_registers = ~known;
}

uint64_t registers_find_thread_pointer(uint32_t tid, uint64_t robust_list)
{
    /* The record begins with its own address, and has it again two words on. */
    uint64_t words[LARGEST_THREAD_RECORD / sizeof(uint64_t)];
    uint64_t start = robust_list - sizeof(words);
    if (!target_read(tid, start, words, sizeof(words)))
        return 0;
    for (size_t i = ARRAY_SIZE(words) - 2; i--;) {
        uint64_t address = start + i * sizeof(uint64_t);
        if (words[i] == address && words[i + 2] == address)
            return address;
    }
    return 0;
}

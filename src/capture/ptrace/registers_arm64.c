/*
 * Here the kernel has dealt with a call's result, and forgotten the call, before it stops a thread.
 * The result has also taken the place of the first argument. So we find both by other means.
 */
#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "capture/ptrace/registers.h"
#include "capture/stack_request.h"
#include "capture/target_memory.h"

enum {
    NUMBER_REGISTER = 8,
    /* How far beneath the stack pointer a signal's frame may have kept the registers. */
    SIGNAL_FRAME_REACH = 12 << 10,
};

const struct span registers_call_instruction = {"\x01\x00\x00\xd4", 4};

static bool transfer(enum __ptrace_request request, uint32_t tid, uintptr_t set, void *data,
                     size_t size)
{
    struct iovec whole = {data, size};
    return ptrace(request, tid, set, &whole) == 0 && whole.iov_len == size;
}

static bool write_user(uint32_t tid, struct user_regs_struct *user)
{
    return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, user, sizeof(*user));
}

bool registers_read(const struct task_files *thread, struct registers *registers)
{
    struct user_regs_struct *user = &registers->user;
    if (!transfer(PTRACE_GETREGSET, thread->tid, NT_PRSTATUS, user, sizeof(*user)) ||
        !transfer(PTRACE_GETREGSET, thread->tid, NT_ARM_TLS, &registers->thread_pointer,
                  sizeof(registers->thread_pointer)))
        return false;
    char before[4];
    registers->in_call = target_read(thread->tid, user->pc - 4, before, sizeof(before)) &&
                         memcmp(before, registers_call_instruction.data, sizeof(before)) == 0;
    registers->call.number = (int32_t)user->regs[NUMBER_REGISTER];
    memcpy(registers->call.arguments, user->regs, sizeof(registers->call.arguments));
    registers->result = (int64_t)user->regs[0];
    return true;
}

void registers_describe(const struct registers *registers, struct snapshot *snapshot)
{
    memcpy(snapshot->registers, registers->user.regs, sizeof(registers->user.regs));
    snapshot->registers[ARCH_SP] = registers->user.sp;
    snapshot->pc = registers->user.pc;
    snapshot->in_syscall = registers->in_call;
}

/*
 * A thread that is back from a signal's handler looks just like one that is back from the call that
 * the signal cut short, but the kernel no longer has that call's first argument. It leaves a frame
 * that holds the very same registers.
 */
static bool is_back_from_handler(uint32_t tid, const struct user_regs_struct *user)
{
    char beneath[SIGNAL_FRAME_REACH];
    size_t size = sizeof(beneath);
    while (size && !target_read(tid, user->sp - size, beneath, size))
        size -= 1024;
    return memmem(beneath, size, user, offsetof(struct user_regs_struct, pstate));
}

/* A handler on an alternate stack leaves no such frame here, but it leaves this in x0. */
static bool is_plausible(const struct task_files *thread, const struct system_call *call)
{
    switch (call->number) {
    case SYS_getrandom:
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
        return call->arguments[0] > UINT16_MAX;
    case SYS_semop:
    case SYS_semtimedop:
        return call->arguments[0] <= INT32_MAX;
    default:
        break;
    }
    char path[80];
    char target[32] = {0};
    snprintf(path, sizeof(path), "%u/fd/%llu", thread->tid, (unsigned long long)call->arguments[0]);
    if (readlinkat(thread->proc, path, target, sizeof(target) - 1) < 0)
        return false;
    bool is_poll = call->number == SYS_epoll_pwait || call->number == SYS_epoll_pwait2;
    return !is_poll || strstr(target, "[eventpoll]");
}

/*
 * The kernel has kept the first argument, but tells it only at a stop on the way into a call. It
 * knows the kind of a stop by its siginfo, so for a moment this one passes for seccomp's. Setting
 * the call's number would have /proc tell it too, but recent kernels then overwrite the argument.
 */
static bool read_first_argument(uint32_t tid, uint64_t *argument)
{
    siginfo_t real;
    if (ptrace(PTRACE_GETSIGINFO, tid, NULL, &real) != 0)
        return false;
    siginfo_t pretended = real;
    pretended.si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8;
    struct __ptrace_syscall_info call = {0};
    if (ptrace(PTRACE_SETSIGINFO, tid, NULL, &pretended) != 0)
        return false;
    ptrace(PTRACE_GET_SYSCALL_INFO, tid, sizeof(call), &call);
    ptrace(PTRACE_SETSIGINFO, tid, NULL, &real);
    *argument = call.seccomp.args[0];
    return call.op == PTRACE_SYSCALL_INFO_SECCOMP;
}

bool registers_confirm_call(const struct task_files *thread, struct registers *registers)
{
    return registers->in_call && !is_back_from_handler(thread->tid, &registers->user) &&
           read_first_argument(thread->tid, &registers->call.arguments[0]) &&
           is_plausible(thread, &registers->call);
}

void registers_restart_call(const struct task_files *thread, const struct registers *registers,
                            bool handler_is_due)
{
    if (!handler_is_due)
        registers_begin_call(thread->tid, registers, registers->user.pc, &registers->call);
}

bool registers_begin_call(uint32_t tid, const struct registers *registers, uint64_t end,
                          const struct system_call *call)
{
    struct user_regs_struct user = registers->user;
    user.pc = end - registers_call_instruction.length;
    user.regs[NUMBER_REGISTER] = (uint64_t)call->number;
    memcpy(user.regs, call->arguments, sizeof(call->arguments));
    return write_user(tid, &user);
}

bool registers_read_result(uint32_t tid, int64_t *result)
{
    struct user_regs_struct user = {0};
    bool read = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &user, sizeof(user));
    *result = (int64_t)user.regs[0];
    return read;
}

void registers_end_call(uint32_t tid, const struct registers *registers, int64_t result)
{
    struct user_regs_struct user = registers->user;
    user.regs[0] = (uint64_t)result;
    write_user(tid, &user);
}

void registers_describe_blocked(const struct task_call *call, struct snapshot *snapshot)
{
    snapshot->registers[ARCH_SP] = call->sp;
    snapshot->unknown_registers = ~(UINT64_C(1) << ARCH_SP);
}

uint64_t registers_find_thread_pointer(uint32_t tid UNUSED, uint64_t robust_list)
{
    /* The record ends at the thread pointer. Nothing marks that, so we go by our own library's. */
    uintptr_t ours = 0;
    size_t size;
    if (syscall(SYS_get_robust_list, 0, &ours, &size) != 0 || !ours)
        return 0;
    return robust_list + ((uintptr_t)__builtin_thread_pointer() - ours);
}

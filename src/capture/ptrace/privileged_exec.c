#include "capture/ptrace/privileged_exec.h"

#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/procfs.h"
#include "capture/ptrace/registers.h"
#include "capture/stack_request.h"
#include "capture/target_memory.h"

static int open_program(const struct task_files *thread)
{
    char path[32];
    snprintf(path, sizeof(path), "%u/exe", thread->tid);
    return openat(thread->proc, path, O_RDONLY | O_CLOEXEC);
}

static uint64_t read_auxiliary(const struct task_files *thread, uint64_t type)
{
    Elf64_auxv_t entries[64] = {0};
    task_read_file(thread, "auxv", (char *)entries, sizeof(entries));
    for (size_t i = 0; i < ARRAY_SIZE(entries) && entries[i].a_type; i++) {
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    }
    return 0;
}

bool privileged_exec_was_denied(struct task_files *thread)
{
    struct task_status status;
    if (!task_read_status(thread, &status) || status.gains_no_privileges)
        return false;
    CLEANUP(closep) int program = open_program(thread);
    struct stat file;
    struct statvfs mount;
    /* A program that we may not even read could be one. */
    if (program < 0 || fstat(program, &file) != 0 || fstatvfs(program, &mount) != 0)
        return status.has_memory;
    if (mount.f_flag & ST_NOSUID)
        return false;
    return (file.st_mode & S_ISUID && file.st_uid != status.effective_user) ||
           (file.st_mode & S_ISGID && file.st_mode & S_IXGRP &&
            file.st_gid != status.effective_group) ||
           (!status.capabilities && fgetxattr(program, "security.capability", NULL, 0) > 0);
}

/* Where an instruction that makes a system call ends. The vDSO has some. */
static uint64_t find_call_instruction(const struct task_files *thread)
{
    uint64_t vdso = read_auxiliary(thread, AT_SYSINFO_EHDR);
    char code[ARCH_PAGE_SIZE];
    struct span wanted = registers_call_instruction;
    size_t alignment = wanted.length == 4 ? 4 : 1;
    for (uint64_t page = vdso; vdso && page < vdso + 2 * sizeof(code); page += sizeof(code)) {
        if (!target_read(thread->tid, page, code, sizeof(code)))
            break;
        for (size_t at = 0; at + wanted.length <= sizeof(code); at += alignment) {
            if (memcmp(code + at, wanted.data, wanted.length) == 0)
                return page + at + wanted.length;
        }
    }
    return 0;
}

/* Whether the path that it gave leads to the program itself, and not to a script or nowhere. */
static bool leads_to_program(const struct task_files *thread, uint64_t address)
{
    CLEANUP(target_cache_deinit) struct target_cache cache = {0};
    struct target_view view = {&cache, thread->tid};
    CLEANUP(strbuf_deinit) struct strbuf given = {0};
    if (!view_add_string(&view, address, PATH_MAX, &given))
        return false;
    CLEANUP(freep)
    char *path = xasprintf("%u/%s/%s", thread->tid, *strbuf_text(&given) == '/' ? "root" : "cwd",
                           strbuf_text(&given));
    CLEANUP(closep) int program = open_program(thread);
    struct stat named;
    struct stat running;
    return fstatat(thread->proc, path, &named, 0) == 0 && fstat(program, &running) == 0 &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

bool privileged_exec_repeat(const struct task_files *thread)
{
    struct registers registers;
    if (!registers_read(thread, &registers))
        return false;
    /* A new stack has the number of arguments, then they, a null, and the environment. */
    struct snapshot start = {0};
    registers_describe(&registers, &start);
    uint64_t sp = start.registers[ARCH_SP];
    uint64_t count;
    uint64_t path = read_auxiliary(thread, AT_EXECFN);
    uint64_t end = find_call_instruction(thread);
    if (!end || !target_read(thread->tid, sp, &count, sizeof(count)) ||
        !leads_to_program(thread, path))
        return false;
    struct system_call call = {SYS_execve, {path, sp + 8, sp + 8 * (count + 2)}};
    return registers_begin_call(thread->tid, &registers, end, &call);
}

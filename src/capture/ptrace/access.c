#include "capture/ptrace/access.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/capabilities.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/procfs.h"
#include "capture/ptrace/task_files.h"
#include "capture/target_memory.h"

enum {
    MAX_COMMAND_LINE = 2048,
    DEBUGGER_LOOKS = 5,
};

int access_yama_scope(int proc)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    error_destroy(file_read_at(proc, "sys/kernel/yama/ptrace_scope", KiB(4), &text));
    return (int)strtol(strbuf_text(&text), NULL, 10);
}

static bool may_trace_anyone(void)
{
    return capabilities_effective() & CAPABILITY(CAP_SYS_PTRACE);
}

bool access_is_for_descendants(int proc)
{
    return access_yama_scope(proc) == 1 && !may_trace_anyone();
}

struct error *access_check_machine(int proc)
{
    int scope = access_yama_scope(proc);
    if (scope >= 3)
        return error_create(ERROR_PERMISSION, "kernel.yama.ptrace_scope is 3, which forbids ptrace "
                                              "to everyone until the next boot");
    if (scope == 2 && !may_trace_anyone())
        return error_create(ERROR_PERMISSION,
                            "kernel.yama.ptrace_scope is 2, which keeps ptrace for CAP_SYS_PTRACE; "
                            "\"sudo sysctl kernel.yama.ptrace_scope=1\" allows it on your own "
                            "commands");
    /* Neither of these can fail so, unless a filter steps in. */
    char byte = 0;
    const char *refused = NULL;
    if (ptrace(PTRACE_SEIZE, 0, NULL, NULL) != 0 && errno != ESRCH)
        refused = "ptrace";
    else if (!target_read((uint32_t)getpid(), (uintptr_t)&scope, &byte, 1))
        refused = "process_vm_readv";
    if (refused)
        return error_create(ERROR_PERMISSION,
                            "a seccomp filter forbids %s (%s); run the container with --cap-add "
                            "SYS_PTRACE, or allow ptrace and process_vm_readv in its profile",
                            refused, strerror(errno));
    CLEANUP(task_files_close)
    struct task_files self = task_files_init(proc, (uint32_t)getpid(), (uint32_t)gettid());
    struct task_times times;
    if (!task_read_times(&self, &times) || !times.arrivals)
        return error_create(ERROR_UNSUPPORTED,
                            "there is no /proc/PID/schedstat to say how long each thread has run; "
                            "it takes a kernel built with CONFIG_SCHED_INFO");
    return NULL;
}

/* One that still has the process's memory, as the first has not once it has ended. */
static bool find_living_thread(int proc, uint32_t pid, uint32_t *tid, struct task_status *status)
{
    CLEANUP(vector_deinit) u32_vector threads = {0};
    procfs_list_threads(proc, pid, &threads);
    vector_for_each(thread, &threads) {
        CLEANUP(task_files_close) struct task_files files = task_files_init(proc, pid, *thread);
        *tid = *thread;
        if (task_read_status(&files, status) && status->has_memory)
            return true;
    }
    return false;
}

static struct error *explain(int proc, uint32_t tid, const struct task_status *status)
{
    char path[32];
    snprintf(path, sizeof(path), "%u/mem", tid);
    struct stat memory;
    if (fstatat(proc, path, &memory, 0) != 0)
        return error_create(ERROR_NOT_FOUND, "it has ended");
    if (status->effective_user != geteuid() || status->effective_group != getegid())
        return error_create(ERROR_PERMISSION, "it runs as another %s",
                            status->effective_user != geteuid() ? "user" : "group");
    if (status->capabilities & ~capabilities_effective())
        return error_create(ERROR_PERMISSION, "it has capabilities that we lack");
    /* The kernel gives such a process's files to root. */
    if (memory.st_uid != status->effective_user)
        return error_create(ERROR_PERMISSION,
                            "it is not dumpable: it has changed its user, has an unreadable "
                            "program, or has called prctl(PR_SET_DUMPABLE, 0)");
    if (access_is_for_descendants(proc))
        return error_create(ERROR_PERMISSION, "kernel.yama.ptrace_scope is 1, so only the commands "
                                              "that Smolder starts can be traced");
    return error_create(ERROR_PERMISSION, "a security module, such as AppArmor or SELinux, forbids "
                                          "it, or it is not dumpable");
}

struct error *access_check_process(int proc, uint32_t pid)
{
    uint32_t tid;
    struct task_status status;
    if (!find_living_thread(proc, pid, &tid, &status))
        return error_create(ERROR_NOT_FOUND, "it has ended");
    /* This takes the same leave as attaching does, and disturbs nothing. */
    char byte;
    if (!target_read(tid, 0, &byte, 1) && errno == EPERM)
        return explain(proc, tid, &status);
    CLEANUP(task_files_close) struct task_files files = task_files_init(proc, pid, tid);
    struct task_stat stat;
    /* Their system calls have other numbers, so we could not mend what a stop does to them. */
    if (task_read_stat(&files, &stat) && stat.stack_start && stat.stack_start <= UINT32_MAX)
        return error_create(ERROR_UNSUPPORTED, "it is a 32-bit program");
    return NULL;
}

struct error *access_describe_debugger(int proc, uint32_t tracer)
{
    struct process_status debugger = {"?"};
    error_destroy(procfs_status(proc, tracer, &debugger));
    return error_create(ERROR_PERMISSION, "it is already being traced, by %s (process %u)",
                        debugger.name, tracer);
}

struct error *access_check_undebugged(int proc, uint32_t pid)
{
    uint32_t tid;
    struct task_status status;
    /* Another profiler has it for a moment only. */
    for (int look = 0; look < DEBUGGER_LOOKS; look++) {
        if (look)
            nanosleep(&(struct timespec){0, 2 * MILLISECOND}, NULL);
        if (!find_living_thread(proc, pid, &tid, &status) || !status.tracer)
            return NULL;
    }
    return access_describe_debugger(proc, status.tracer);
}

/* A command that was cut would not work, so one that is too long is left to the reader. */
void access_add_command(int proc, uint32_t pid, struct strbuf *out)
{
    CLEANUP(strbuf_deinit) struct strbuf words = {0};
    error_destroy(procfs_read(proc, pid, "cmdline", &words));
    size_t start = out->length;
    for (size_t at = 0; at < words.length; at += strlen(words.data + at) + 1) {
        strbuf_add_char(out, ' ');
        text_add_shell_word(out, span_of(words.data + at));
    }
    if (out->length == start || out->length - start > MAX_COMMAND_LINE) {
        strbuf_set_length(out, start);
        strbuf_add_text(out, " COMMAND");
    }
}

struct error *access_refuse(struct error *error, int proc, uint32_t pid)
{
    if (error && error->kind == ERROR_NOT_FOUND) {
        error_destroy(error);
        return error_create(ERROR_NOT_FOUND, "process %u has ended", pid);
    }
    if (!error || error->kind != ERROR_PERMISSION)
        return error_wrap(error, "cannot attach to process %u", pid);
    CLEANUP(error_destroyp) struct error *cause = error;
    CLEANUP(strbuf_deinit) struct strbuf command = {0};
    access_add_command(proc, pid, &command);
    /* It would only make itself so again. */
    bool needs_root = strstr(cause->message, "not dumpable") || strstr(cause->message, "capabilit");
    return error_create(ERROR_PERMISSION,
                        "cannot attach to process %u: %s. Run as root (sudo), or start it under "
                        "Smolder: %ssmolder record --%s",
                        pid, cause->message, needs_root ? "sudo " : "", strbuf_text(&command));
}

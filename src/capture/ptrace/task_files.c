#include "capture/ptrace/task_files.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    /* Places in proc(5). */
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS = 10,
    STAT_MAJOR_FAULTS = 12,
    STAT_CHILDREN_USER = 16,
    STAT_CHILDREN_SYSTEM = 17,
    STAT_CODE_START = 26,
    STAT_CODE_END = 27,
    STAT_STACK_START = 28,
    STAT_EXIT_SIGNAL = 38,
    STAT_CPU = 39,
};

struct task_files task_files_init(int proc, uint32_t pid, uint32_t tid)
{
    return (struct task_files){proc, pid, tid, -1, -1, -1, -1};
}

void task_files_trim(struct task_files *files)
{
    closep(&files->status);
    closep(&files->stat);
    closep(&files->call);
}

void task_files_close(struct task_files *files)
{
    closep(&files->schedstat);
    task_files_trim(files);
}

static bool read_kept(const struct task_files *files, const char *name, int *fd, char *text,
                      size_t size)
{
    if (*fd < 0) {
        char path[80];
        snprintf(path, sizeof(path), "%u/task/%u/%s", files->pid, files->tid, name);
        *fd = openat(files->proc, path, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = *fd < 0 ? -1 : pread(*fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
    return length > 0;
}

bool task_read_file(const struct task_files *files, const char *name, char *text, size_t size)
{
    int fd = -1;
    bool read = read_kept(files, name, &fd, text, size);
    int failure = errno;
    closep(&fd);
    errno = failure;
    return read;
}

bool task_read_times(struct task_files *files, struct task_times *times)
{
    char text[80];
    if (!read_kept(files, "schedstat", &files->schedstat, text, sizeof(text)))
        return false;
    char *at;
    times->run = strtoll(text, &at, 10);
    times->waited = strtoll(at, &at, 10);
    times->arrivals = strtoull(at, NULL, 10);
    return true;
}

/* Fields are asked for in the file's order, so the search goes on from the last that was found. */
static const char *find_field(const char **rest, const char *key)
{
    const char *found = strstr(*rest, key);
    if (!found)
        return "";
    *rest = found + strlen(key);
    return *rest;
}

static uint64_t read_field(const char **rest, const char *key, int base)
{
    return strtoull(find_field(rest, key), NULL, base);
}

/* Of the real, effective, saved and file-system ids. */
static uint32_t read_effective_id(const char **rest, const char *key)
{
    const char *second = strchr(find_field(rest, key), '\t');
    return second ? (uint32_t)strtoul(second, NULL, 10) : 0;
}

bool task_read_status(struct task_files *files, struct task_status *status)
{
    /* The list of groups comes in the middle, and may be long. */
    char text[64 << 10];
    if (!read_kept(files, "status", &files->status, text, sizeof(text)))
        return false;
    const char *rest = text;
    status->state = *find_field(&rest, "\nState:\t");
    status->process = (uint32_t)read_field(&rest, "\nTgid:", 10);
    status->parent = (uint32_t)read_field(&rest, "\nPPid:", 10);
    status->tracer = (uint32_t)read_field(&rest, "\nTracerPid:", 10);
    status->effective_user = read_effective_id(&rest, "\nUid:\t");
    status->effective_group = read_effective_id(&rest, "\nGid:\t");
    status->has_memory = *find_field(&rest, "\nVmSize:");
    status->data_size = KiB(read_field(&rest, "\nVmData:", 10));
    status->stack_size = KiB(read_field(&rest, "\nVmStk:", 10));
    status->code_size = KiB(read_field(&rest, "\nVmExe:", 10));
    status->code_size += KiB(read_field(&rest, "\nVmLib:", 10));
    status->pending = read_field(&rest, "\nSigPnd:", 16);
    status->pending |= read_field(&rest, "\nShdPnd:", 16);
    status->blocked = read_field(&rest, "\nSigBlk:", 16);
    status->ignored = read_field(&rest, "\nSigIgn:", 16);
    status->caught = read_field(&rest, "\nSigCgt:", 16);
    status->capabilities = read_field(&rest, "\nCapPrm:", 16);
    status->gains_no_privileges = read_field(&rest, "\nNoNewPrivs:", 10);
    bool is_filtered = read_field(&rest, "\nSeccomp:", 10);
    status->filters = (uint32_t)read_field(&rest, "\nSeccomp_filters:", 10);
    status->filters = MAX(status->filters, (uint32_t)is_filtered);
    status->sleeps = read_field(&rest, "\nvoluntary_ctxt_switches:", 10);
    status->preemptions = read_field(&rest, "\nnonvoluntary_ctxt_switches:", 10);
    return true;
}

bool task_read_stat(struct task_files *files, struct task_stat *stat)
{
    char text[1280];
    if (!read_kept(files, "stat", &files->stat, text, sizeof(text)))
        return false;
    /* The name may hold anything, so count from its end. */
    const char *name = strchr(text, '(');
    const char *at = strrchr(text, ')');
    if (!name || !at)
        return false;
    *stat = (struct task_stat){0};
    memcpy(stat->name, name + 1, MIN((size_t)(at - name - 1), sizeof(stat->name) - 1));
    uint64_t fields[STAT_CPU + 1] = {0};
    for (size_t i = 3; i < ARRAY_SIZE(fields) && (at = strchr(at + 1, ' ')); i++)
        fields[i] = strtoull(at, NULL, 10);
    stat->parent = (uint32_t)fields[STAT_PARENT];
    stat->flags = (uint32_t)fields[STAT_FLAGS];
    stat->faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS];
    stat->children_time = (int64_t)(fields[STAT_CHILDREN_USER] + fields[STAT_CHILDREN_SYSTEM]) *
                          (SECOND / sysconf(_SC_CLK_TCK));
    stat->exit_signal = (int)fields[STAT_EXIT_SIGNAL];
    stat->cpu = (int)fields[STAT_CPU];
    stat->code_start = fields[STAT_CODE_START];
    stat->code_length = fields[STAT_CODE_END] - stat->code_start;
    stat->stack_start = fields[STAT_STACK_START];
    return true;
}

bool task_read_call(struct task_files *files, struct task_call *call)
{
    char text[256];
    if (!read_kept(files, "syscall", &files->call, text, sizeof(text)))
        return false;
    *call = (struct task_call){.is_running = *text == 'r'};
    char *at;
    call->number = strtoll(text, &at, 10);
    for (size_t i = 0; call->number >= 0 && i < ARRAY_SIZE(call->arguments); i++)
        call->arguments[i] = strtoull(at, &at, 16);
    call->sp = strtoull(at, &at, 16);
    call->pc = strtoull(at, &at, 16);
    return true;
}

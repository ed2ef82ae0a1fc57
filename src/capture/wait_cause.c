#include "capture/wait_cause.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/target_memory.h"

#define WAIT_INLINE static
#define WAIT_FUNCTION static
#define WAIT_LOOP

typedef const struct waiting_thread {
    int proc;
    uint32_t tid;
} * wait_host;

static bool wait_read(wait_host host, void *to, size_t size, uint64_t address)
{
    return target_read(host->tid, address, to, size);
}

static int wait_on_file(wait_host host, int fd)
{
    char path[48];
    snprintf(path, sizeof(path), "%u/fd/%d", host->tid, fd);
    /* Only what is cached: the thread may well be waiting for this file's server. */
    struct statx file;
    if (statx(host->proc, path, AT_STATX_DONT_SYNC, STATX_TYPE, &file) != 0)
        return WAIT_OTHER;
    return wait_on_inode(file.stx_mode, file.stx_rdev_major);
}

static int wait_on_epoll(wait_host host, int fd)
{
    static const char key[] = "\ntfd:";
    char path[48];
    snprintf(path, sizeof(path), "%u/fdinfo/%d", host->tid, fd);
    CLEANUP(closep) int info = openat(host->proc, path, O_RDONLY | O_CLOEXEC);
    char text[2048] = {0};
    if (read(info, text, sizeof(text) - 1) <= 0)
        return WAIT_OTHER;
    int reason = WAIT_SLEEP;
    char *at = text;
    for (int i = 0; i < WAIT_MAX_FILES && reason != WAIT_NETWORK && (at = strstr(at, key)); i++)
        reason = wait_on_either(reason, wait_on_file(host, (int)strtol(at + strlen(key), &at, 10)));
    return reason;
}

#include "capture/wait_choice.h"

struct wait wait_explain(int proc, uint32_t tid, const struct wait_call *call,
                         enum thread_state state)
{
    if (state == THREAD_RUNNING || state == THREAD_RUNNABLE)
        return (struct wait){WAIT_RUN_QUEUE};
    if (state == THREAD_STOPPED || state == THREAD_TRACED)
        return (struct wait){WAIT_STOPPED};
    bool is_uninterruptible = state == THREAD_UNINTERRUPTIBLE;
    /* Outside a system call it is in a page fault. */
    if (call->number < 0)
        return (struct wait){is_uninterruptible ? WAIT_DISK : WAIT_OTHER};
    int reason = wait_choose(&(struct waiting_thread){proc, tid}, call, is_uninterruptible);
    return (struct wait){(enum wait_reason)reason, .futex = wait_futex_of(call)};
}

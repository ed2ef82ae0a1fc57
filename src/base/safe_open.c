#include "base/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/span.h"

/* A rename anywhere on the machine can make the kernel give up on a confined lookup. */
#define LOOKUP_ATTEMPTS 8

/* An O_PATH descriptor pins the file without opening it. */
static int pin_confined(int folder, const char *path, uint64_t confinement)
{
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = confinement | RESOLVE_NO_MAGICLINKS,
    };
    for (int attempt = 1;; attempt++) {
        int pinned = (int)syscall(SYS_openat2, folder, path, &how, sizeof(how));
        if (pinned >= 0 || errno != EAGAIN || attempt == LOOKUP_ATTEMPTS)
            return pinned;
    }
}

static void close_keeping_errno(int fd)
{
    int number = errno;
    close(fd);
    errno = number;
}

/* For kernels and sandboxes without openat2. A link is pinned as itself, and so leads nowhere. */
static int pin_by_steps(int folder, const char *path)
{
    int pinned = openat(folder, ".", O_PATH | O_CLOEXEC);
    for (struct span rest = span_of(path), part; pinned >= 0 && span_split(&rest, '/', &part);) {
        CLEANUP(freep) char *name = xmemdup(part.data, part.length);
        int next = openat(pinned, name, O_PATH | O_CLOEXEC | O_NOFOLLOW);
        close_keeping_errno(pinned);
        pinned = next;
    }
    return pinned;
}

static int open_pinned(int pinned)
{
    struct stat status;
    if (fstat(pinned, &status) < 0)
        return -1;
    if (!S_ISREG(status.st_mode)) {
        errno = S_ISDIR(status.st_mode) ? EISDIR : ENODEV;
        return -1;
    }
    char link[32];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", pinned);
    /* Without O_NONBLOCK, someone's lease on the file would make us wait. */
    return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Takes `pinned`, which may be -1. */
static int open_and_unpin(int pinned)
{
    if (pinned < 0)
        return -1;
    int fd = open_pinned(pinned);
    close_keeping_errno(pinned);
    return fd;
}

int open_regular_file(int root, const char *path)
{
    return open_and_unpin(root < 0 ? open(path, O_PATH | O_CLOEXEC)
                                   : pin_confined(root, path, RESOLVE_IN_ROOT));
}

static bool goes_straight_down(const char *path)
{
    for (struct span rest = span_of(path), part; span_split(&rest, '/', &part);) {
        if (!part.length || span_is(part, ".."))
            return false;
    }
    return true;
}

int open_regular_file_beneath(int folder, const char *path)
{
    if (!goes_straight_down(path)) {
        errno = EXDEV;
        return -1;
    }
    int pinned = pin_confined(folder, path, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
    if (pinned < 0 && (errno == ENOSYS || errno == EPERM))
        pinned = pin_by_steps(folder, path);
    return open_and_unpin(pinned);
}

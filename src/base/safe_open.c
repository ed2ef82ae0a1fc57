#include "base/safe_open.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"

/* A rename anywhere on the machine can make the kernel give up on a confined lookup. */
#define LOOKUP_ATTEMPTS 8

/* An O_PATH descriptor pins the file without opening it. */
static int pin_path(int root, const char *path)
{
    if (root < 0)
        return open(path, O_PATH | O_CLOEXEC);
    struct open_how how = {
        .flags = O_PATH | O_CLOEXEC,
        .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
    };
    for (int attempt = 1;; attempt++) {
        int pinned = (int)syscall(SYS_openat2, root, path, &how, sizeof(how));
        if (pinned >= 0 || errno != EAGAIN || attempt == LOOKUP_ATTEMPTS)
            return pinned;
    }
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

int open_regular_file(int root, const char *path)
{
    int pinned = pin_path(root, path);
    if (pinned < 0)
        return -1;
    int fd = open_pinned(pinned);
    int number = errno;
    close(pinned);
    errno = number;
    return fd;
}

#include "store/sqlite/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

struct error *folder_sync(const char *folder)
{
    /* Some folders may be written but not read, and some file systems cannot sync one. */
    CLEANUP(closep) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd >= 0 && fsync(fd) != 0 && errno != EINVAL)
        return error_from_errno(errno, "cannot sync %s", folder);
    return NULL;
}

struct error *folder_create(const char *folder)
{
    size_t length = strlen(folder);
    for (size_t end = 1; end <= length; end++) {
        if (folder[end] && folder[end] != '/')
            continue;
        CLEANUP(freep) char *part = xmemdup(folder, end);
        CLEANUP(freep) char *parent = xasprintf("%s/..", part);
        if (mkdir(part, 0700) == 0)
            TRY(folder_sync(parent));
        else if (errno != EEXIST)
            return error_from_errno(errno, "cannot create %s", part);
    }
    return NULL;
}

struct error *folder_lock(const char *folder, int *lock)
{
    CLEANUP(freep) char *path = xasprintf("%s/lock", folder);
    *lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (*lock < 0)
        return error_from_errno(errno, "cannot open %s", path);
    if (flock(*lock, LOCK_EX | LOCK_NB) == 0)
        return NULL;
    if (errno == EWOULDBLOCK)
        return error_create(ERROR_SYSTEM,
                            "another server is using it; stop that one, or give another --data");
    return error_from_errno(errno, "cannot lock %s", path);
}

/* An absolute path cannot be mistaken for a URI, and survives a change of directory. */
struct error *folder_find_database(const char *folder, char **path)
{
    CLEANUP(freep) char *absolute = realpath(folder, NULL);
    if (!absolute)
        return error_from_errno(errno, "cannot resolve the path");
    *path = xasprintf("%s/smolder.db", absolute);
    return NULL;
}

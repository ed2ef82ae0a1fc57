#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/hash.h"

void closep(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

struct error *fd_read_all(int fd, size_t limit, struct strbuf *contents)
{
    size_t start = contents->length;
    for (;;) {
        char *room = strbuf_reserve(contents, KiB(16));
        ssize_t got = read(fd, room, contents->capacity - contents->length - 1);
        if (got == 0)
            return NULL;
        if (got < 0 && errno == EINTR)
            continue;
        if (got < 0)
            return error_from_errno(errno, "cannot read");
        strbuf_set_length(contents, contents->length + (size_t)got);
        if (contents->length - start > limit)
            return error_create(ERROR_TOO_LARGE, "larger than the limit of %zu bytes", limit);
    }
}

struct error *file_read_at(int directory, const char *path, size_t limit, struct strbuf *contents)
{
    CLEANUP(closep) int fd = openat(directory, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot open %s", path);
    return error_wrap(fd_read_all(fd, limit, contents), "%s", path);
}

/* Returns 0 or an errno. */
static int write_fully(int fd, struct span bytes)
{
    while (bytes.length) {
        ssize_t written = write(fd, bytes.data, bytes.length);
        if (written < 0 && errno != EINTR)
            return errno;
        if (written > 0)
            bytes = (struct span){bytes.data + written, bytes.length - (size_t)written};
    }
    return 0;
}

struct error *fd_write_all(int fd, struct span bytes)
{
    int failure = write_fully(fd, bytes);
    return failure ? error_from_errno(failure, "cannot write") : NULL;
}

const char *path_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Creates a hidden file in the folder of `path`. The caller frees `name` in any case. */
static int create_beside(const char *path, char **name)
{
    *name = xasprintf("%.*s.smolder-%016llx", (int)(path_basename(path) - path), path,
                      (unsigned long long)hash_u64((uint64_t)clock_monotonic()));
    return open(*name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
}

/* Returns 0 or an errno. */
static int probe_writable(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return EISDIR;
        return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0 ? 0 : errno;
    }
    if (errno != ENOENT || !*path_basename(path))
        return errno;
    /* A link to nowhere is written through, so it is its target's folder that counts. */
    bool dangling = lstat(path, &status) == 0;
    CLEANUP(freep) char *name = NULL;
    CLEANUP(closep)
    int fd =
        dangling ? open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666) : create_beside(path, &name);
    if (fd < 0)
        return errno;
    if (dangling)
        name = realpath(path, NULL);
    if (name)
        unlink(name);
    return 0;
}

struct error *file_check_writable(const char *path)
{
    int failure = strcmp(path, "-") == 0 ? 0 : probe_writable(path);
    return failure ? error_from_errno(failure, "cannot write %s", path) : NULL;
}

static int write_and_close(int fd, struct span bytes)
{
    if (fd < 0)
        return errno;
    int failure = write_fully(fd, bytes);
    return close(fd) != 0 && !failure ? errno : failure;
}

static int write_in_place(const char *path, struct span bytes)
{
    return write_and_close(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), bytes);
}

static int write_path(const char *path, struct span bytes)
{
    struct stat status;
    bool exists = lstat(path, &status) == 0;
    if (exists && !S_ISREG(status.st_mode))
        return write_in_place(path, bytes);
    CLEANUP(freep) char *name = NULL;
    int fd = create_beside(path, &name);
    if (fd < 0)
        return exists && errno != ENOSPC ? write_in_place(path, bytes) : errno;
    if (exists)
        fchmod(fd, status.st_mode & 0777);
    int failure = write_and_close(fd, bytes);
    if (!failure && rename(name, path) == 0)
        return 0;
    unlink(name);
    /* A bind-mounted file, or another's in a sticky folder, can be written but not replaced. */
    return failure ? failure : write_in_place(path, bytes);
}

struct error *file_write(const char *path, struct span bytes)
{
    bool to_output = strcmp(path, "-") == 0;
    int failure = to_output ? write_fully(STDOUT_FILENO, bytes) : write_path(path, bytes);
    if (failure)
        return error_from_errno(failure, "cannot write %s", to_output ? "standard output" : path);
    return NULL;
}

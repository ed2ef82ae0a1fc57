/* Files for this folder's tests, which live in memory. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../unit.h"
#include "base/file.h"

static inline int file_holding(struct span bytes)
{
    int fd = memfd_create("test", MFD_CLOEXEC);
    assert_true(fd >= 0);
    assert_ok(fd_write_all(fd, bytes));
    return fd;
}

static inline struct strbuf contents_of(const char *path)
{
    struct strbuf contents = {0};
    assert_ok(file_read_at(AT_FDCWD, path, MiB(256), &contents));
    return contents;
}

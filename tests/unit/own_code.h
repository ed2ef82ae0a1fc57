/* The test's own program and libraries, as real binaries that are always at hand. */
#pragma once

#include <fcntl.h>
#include <link.h>

#include "binary/binary.h"
#include "unit.h"

struct own_file {
    const char *wanted;
    const char *path;
};

static inline int match_own_file(struct dl_phdr_info *info, size_t size UNUSED, void *context)
{
    struct own_file *file = context;
    file->path = info->dlpi_name;
    return strstr(info->dlpi_name, file->wanted) != NULL;
}

/* The loaded library whose path contains `name`. */
static inline const char *own_library_path(const char *name)
{
    struct own_file file = {name, ""};
    assert_true(dl_iterate_phdr(match_own_file, &file));
    return file.path;
}

static inline struct binary *open_binary(const char *path)
{
    struct binary *binary = NULL;
    assert_ok(binary_create(open(path, O_RDONLY | O_CLOEXEC), path, -1, &binary));
    return binary;
}

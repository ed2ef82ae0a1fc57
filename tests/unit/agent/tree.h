/* A scratch folder, which each test fills with files. */
#pragma once

#include <ftw.h>
#include <sys/stat.h>

#include "../unit.h"
#include "base/alloc.h"
#include "base/file.h"

static char tree[32];

static inline int make_tree(void **state UNUSED)
{
    snprintf(tree, sizeof(tree), "/tmp/smolder-XXXXXX");
    return !mkdtemp(tree);
}

static inline int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                               struct FTW *walk UNUSED)
{
    return remove(path);
}

static inline int remove_tree(void **state UNUSED)
{
    return nftw(tree, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

static inline void put(const char *name, struct span text)
{
    CLEANUP(freep) char *path = xasprintf("%s/%s", tree, name);
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    remove(path);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    assert_int_equal(fwrite(text.data, 1, text.length, file), text.length);
    assert_int_equal(fclose(file), 0);
}

#define IN_TREE(test) cmocka_unit_test_setup_teardown(test, make_tree, remove_tree)

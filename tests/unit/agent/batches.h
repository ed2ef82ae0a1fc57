/* Batches and folders for the tests of the spool and the outbox. */
#pragma once

#include <ftw.h>
#include <glob.h>
#include <unistd.h>

#include "agent/spool.h"
#include "unit.h"

/* Each test's own, made by `make_scratch`. */
static char scratch[64];

static inline int make_scratch(void **state UNUSED)
{
    snprintf(scratch, sizeof(scratch), "/tmp/smolder-spool-test-XXXXXX");
    return mkdtemp(scratch) ? 0 : -1;
}

static inline int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                               struct FTW *place UNUSED)
{
    return remove(path);
}

static inline int remove_scratch(void **state UNUSED)
{
    return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define IN_SCRATCH(test) cmocka_unit_test_setup_teardown(test, make_scratch, remove_scratch)

struct path {
    char text[256];
};

static inline struct path in_scratch(const char *name)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "%s/%s", scratch, name);
    return path;
}

static inline size_t count_files(const char *pattern)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(in_scratch(pattern).text, 0, NULL, &found);
    return found.gl_pathc;
}

/* In the order of their names. */
static inline struct path nth_file(const char *pattern, size_t index)
{
    CLEANUP(globfree) glob_t found = {0};
    glob(in_scratch(pattern).text, 0, NULL, &found);
    assert_true(index < found.gl_pathc);
    return in_scratch(found.gl_pathv[index] + strlen(scratch) + 1);
}

/* Adds a batch with a profile of 10 samples and `size` bytes for each letter, which is its key. */
static inline void add_sized(struct spool *spool, const char *keys, size_t size)
{
    CLEANUP(freep) char *profile = xcalloc(1, size);
    CLEANUP(strbuf_deinit) struct strbuf batch = {0};
    for (; *keys; keys++)
        spool_batch_add(&batch, &(struct parcel){(char[]){*keys, '\0'}, .samples = 10,
                                                 .profile = {profile, size}});
    spool_batch_seal(&batch);
    spool_add(spool, &batch);
}

static inline void add(struct spool *spool, const char *keys)
{
    add_sized(spool, keys, 100);
}

/* The key of the next profile, which meets that fate; or 0. */
static inline char take(struct spool *spool, enum parcel_fate fate)
{
    const struct parcel *parcel = spool_take(spool, SPOOL_ANY);
    if (!parcel)
        return 0;
    char key = *parcel->key;
    spool_settle(spool, fate);
    return key;
}

/* Delivers all that waits, and returns the keys. */
static inline struct path drain(struct spool *spool)
{
    struct path keys = {0};
    for (size_t i = 0; i + 1 < sizeof(keys.text) && (keys.text[i] = take(spool, PARCEL_DELIVERED));)
        i++;
    return keys;
}

#define assert_drains(spool, keys) assert_string_equal(drain(spool).text, keys)

/* Fails the Nth file operation of a spool, for every N. These functions stand in for libc's. */
#undef _FORTIFY_SOURCE

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "batches.h"

static struct {
    bool is_armed;
    int done;
    int first; /* to fail */
    int last;
    int number;
} faults;

static bool fails(void)
{
    if (!faults.is_armed || ++faults.done < faults.first || faults.done > faults.last)
        return false;
    errno = faults.number;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
#define FAILING(type, name, parameters, ...)              \
    type name parameters                                  \
    {                                                     \
        return fails() ? -1 : (type)syscall(__VA_ARGS__); \
    }

/* clang-format off */
FAILING(int, open, (const char *path, int flags, ...), SYS_openat, AT_FDCWD, path, flags, 0600)
FAILING(int, openat, (int at, const char *path, int flags, ...), SYS_openat, at, path, flags, 0600)
FAILING(ssize_t, read, (int fd, void *bytes, size_t size), SYS_read, fd, bytes, size)
/* In pieces, so that a file can be left half written. */
FAILING(ssize_t, write, (int fd, const void *bytes, size_t size), SYS_write, fd, bytes, MIN(size, 128))
FAILING(int, fstat, (int fd, struct stat *status), SYS_fstat, fd, status)
FAILING(int, mkdir, (const char *path, mode_t mode), SYS_mkdirat, AT_FDCWD, path, mode)
FAILING(int, mkdirat, (int at, const char *path, mode_t mode), SYS_mkdirat, at, path, mode)
FAILING(int, renameat, (int at, const char *from, int to_at, const char *to), SYS_renameat2, at, from, to_at, to, 0)
FAILING(int, unlinkat, (int at, const char *path, int flags), SYS_unlinkat, at, path, flags)
FAILING(int, flock, (int fd, int operation), SYS_flock, fd, operation)
/* clang-format on */

/* No test can tell whether these reached the disk, so they spare it. */
int fsync(int fd UNUSED)
{
    return fails() ? -1 : 0;
}

int fdatasync(int fd UNUSED)
{
    return fails() ? -1 : 0;
}

int close(int fd)
{
    int result = (int)syscall(SYS_close, fd);
    return fails() ? -1 : result;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

static struct spool *open_spool(void)
{
    return spool_create(&(struct spool_options){{scratch, "http://server.test"}, MiB(1)});
}

/* Leaves "ab" in the folder, "c" in a second agent's, and a damaged file. */
static void prepare(void)
{
    remove_scratch(NULL);
    assert_int_equal(mkdir(scratch, 0700), 0);
    CLEANUP(spool_destroyp) struct spool *first = open_spool();
    CLEANUP(spool_destroyp) struct spool *second = open_spool();
    add(first, "z");
    assert_int_equal(truncate(nth_file("*/*.spool", 0).text, 5), 0);
    add(first, "ab");
    add(second, "c");
}

struct outcome {
    struct strbuf delivered;
    struct strbuf safe; /* added before the first fault */
    uint64_t dropped;
};

static void outcome_deinit(struct outcome *outcome)
{
    strbuf_deinit(&outcome->delivered);
    strbuf_deinit(&outcome->safe);
}

static void run_with_faults(struct outcome *outcome)
{
    strbuf_add_text(&outcome->safe, "abc");
    faults.done = 0;
    faults.is_armed = true;
    struct spool *spool = open_spool();
    static const char *const batches[] = {"de", "f", "gh"};
    for (size_t i = 0; i < ARRAY_SIZE(batches); i++) {
        add(spool, batches[i]);
        if (faults.done < faults.first)
            strbuf_add_text(&outcome->safe, batches[i]);
        take(spool, PARCEL_FAILED);
        spool_sync(spool, INT64_MAX);
        for (char key, turns = 2; turns-- && (key = take(spool, PARCEL_DELIVERED));)
            strbuf_add_char(&outcome->delivered, key);
    }
    spool_finish(spool);
    outcome->dropped = spool_counts(spool).dropped_profiles;
    spool_destroy(spool);
    faults.is_armed = false;
}

static void fail_each(int number, bool lasts)
{
    faults.number = number;
    for (faults.first = 1;; faults.first++) {
        faults.last = lasts ? INT32_MAX : faults.first;
        prepare();
        CLEANUP(outcome_deinit) struct outcome outcome = {0};
        run_with_faults(&outcome);
        const char *first_run = strbuf_text(&outcome.delivered);
        for (const char *key = first_run; *key; key++)
            assert_null(strchr(key + 1, *key));

        CLEANUP(spool_destroyp) struct spool *next = open_spool();
        strbuf_add_text(&outcome.delivered, drain(next).text);
        uint64_t missing = 0;
        for (const char *key = "abcdefgh"; *key; key++) {
            if (strchr(outcome.delivered.data, *key))
                continue;
            missing++;
            if (!lasts || strchr(outcome.safe.data, *key))
                fail_msg("operation %d lost '%c'", faults.first, *key);
        }
        assert_int_equal(missing, outcome.dropped);
        assert_int_equal(count_files("*/*.damaged"), 1);
        assert_int_equal(count_files("*/*.spool") + count_files("*/*.partial"), 0);
        assert_int_equal(count_files("*/*/*"), 0);
        if (faults.done < faults.first)
            break;
    }
    assert_true(faults.first > 80);
}

TEST(one_fault_loses_nothing)
{
    fail_each(EIO, false);
    fail_each(EMFILE, false);
}

/* Nothing reaches the disk from then on, so what is left there is what `kill -9` would leave. */
TEST(a_lasting_fault_or_a_kill_loses_only_what_came_after_it_and_that_is_counted)
{
    fail_each(ENOSPC, true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_SCRATCH(one_fault_loses_nothing),
        IN_SCRATCH(a_lasting_fault_or_a_kill_loses_only_what_came_after_it_and_that_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

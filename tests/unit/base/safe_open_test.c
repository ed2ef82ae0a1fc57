#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../unit.h"
#include "base/alloc.h"
#include "base/file.h"
#include "base/safe_open.h"

/* 0 if it opens, else errno. */
static int try_open(int root, const char *path)
{
    CLEANUP(closep) int fd = open_regular_file(root, path);
    return fd < 0 ? errno : 0;
}

TEST(only_regular_files_inside_the_root_open)
{
    char folder[] = "/tmp/smolder-safe-open-XXXXXX";
    assert_non_null(mkdtemp(folder));
    CLEANUP(closep) int root = open(folder, O_PATH);
    CLEANUP(closep) int file = openat(root, "file", O_CREAT | O_WRONLY, 0600);
    CLEANUP(freep) char *outer_path = xasprintf("%s/file", folder);
    assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
    assert_int_equal(symlinkat("/file", root, "inward"), 0);
    assert_int_equal(symlinkat(outer_path, root, "outward"), 0);

    assert_int_equal(try_open(root, "/inward"), 0);
    assert_int_equal(try_open(root, "../../file"), 0);
    assert_int_equal(try_open(root, "/outward"), ENOENT);
    assert_int_equal(try_open(root, "/fifo"), ENODEV);
    assert_int_equal(try_open(root, "/"), EISDIR);
    assert_int_equal(try_open(-1, "/dev/null"), ENODEV);

    const char *names[] = {"file", "fifo", "inward", "outward"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_int_equal(unlinkat(root, names[i], 0), 0);
    assert_int_equal(rmdir(folder), 0);
    CLEANUP(freep) char *magic_link = xasprintf("/proc/self/fd/%d", file);
    assert_int_equal(try_open(-1, magic_link), 0);
}

static bool opens_beneath(int folder, const char *path)
{
    CLEANUP(closep) int fd = open_regular_file_beneath(folder, path);
    return fd >= 0;
}

/* From now on, this process has a kernel without it. */
static void lose_openat2(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat2, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {ARRAY_SIZE(steps), steps};
    assert_int_equal(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    assert_int_equal(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

TEST(only_paths_that_go_straight_down_open_with_openat2_or_without)
{
    char folder[] = "/tmp/smolder-safe-open-XXXXXX";
    assert_non_null(mkdtemp(folder));
    CLEANUP(closep) int root = open(folder, O_PATH);
    assert_int_equal(mkdirat(root, "sub", 0700), 0);
    CLEANUP(closep) int file = openat(root, "sub/file", O_CREAT | O_WRONLY, 0600);
    CLEANUP(freep) char *absolute = xasprintf("%s/sub/file", folder);
    assert_int_equal(mkfifoat(root, "fifo", 0600), 0);
    assert_int_equal(symlinkat("sub/file", root, "link"), 0);
    assert_int_equal(symlinkat("sub", root, "way"), 0);

    const char *refused[] = {absolute, "/sub/file", "sub/../sub/file", "link", "way/file", "fifo",
                             "sub",    ""};
    for (int round = 0; round < 2; round++) {
        if (round) {
            lose_openat2();
            assert_int_equal(try_open(root, "sub/file"), ENOSYS);
        }
        assert_true(opens_beneath(root, "sub/file"));
        for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
            assert_false(opens_beneath(root, refused[i]));
    }

    const char *names[] = {"sub/file", "fifo", "link", "way"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_int_equal(unlinkat(root, names[i], 0), 0);
    assert_int_equal(unlinkat(root, "sub", AT_REMOVEDIR), 0);
    assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_regular_files_inside_the_root_open),
        /* It must be the last. */
        cmocka_unit_test(only_paths_that_go_straight_down_open_with_openat2_or_without),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

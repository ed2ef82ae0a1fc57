#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_regular_files_inside_the_root_open),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "base/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../unit.h"
#include "base/alloc.h"

static void assert_holds(const char *path, const char *expected)
{
    CLEANUP(strbuf_deinit) struct strbuf contents = {0};
    assert_ok(file_read_at(AT_FDCWD, path, strlen(expected), &contents));
    assert_string_equal(strbuf_text(&contents), expected);
}

TEST(writing_keeps_modes_and_links_and_leaves_nothing_behind)
{
    char folder[] = "/tmp/smolder-test-XXXXXX";
    assert_non_null(mkdtemp(folder));
    CLEANUP(freep) char *path = xasprintf("%s/file", folder);
    CLEANUP(freep) char *link = xasprintf("%s/link", folder);
    assert_int_equal(symlink("file", link), 0);
    assert_ok(file_check_writable(path));
    assert_ok(file_check_writable(link));
    assert_int_equal(access(path, F_OK), -1);

    assert_ok(file_write(link, span_of("a longer one")));
    assert_int_equal(chmod(path, 0640), 0);
    assert_ok(file_write(path, span_of("new")));
    assert_holds(link, "new");
    struct stat status;
    assert_int_equal(stat(path, &status), 0);
    assert_int_equal(status.st_mode & 0777, 0640);

    CLEANUP(strbuf_deinit) struct strbuf contents = {0};
    assert_fails(file_read_at(AT_FDCWD, path, 2, &contents), ERROR_TOO_LARGE, "limit of 2 bytes");
    assert_fails(file_check_writable(folder), ERROR_SYSTEM, "Is a directory");
    assert_int_equal(unlink(link) | unlink(path) | rmdir(folder), 0);
    assert_fails(file_check_writable(path), ERROR_NOT_FOUND, path);
}

TEST(a_full_disk_is_an_error)
{
    assert_fails(file_write("/dev/full", span_of("x")), ERROR_SYSTEM, "No space left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_keeps_modes_and_links_and_leaves_nothing_behind),
        cmocka_unit_test(a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

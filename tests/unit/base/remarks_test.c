#include "base/remarks.h"

#include <unistd.h>

#include "../unit.h"

/* Two kinds, of which the first has `programs` texts, three times over. */
static int count_lines(int programs)
{
    FILE *log = tmpfile();
    int saved = dup(STDERR_FILENO);
    dup2(fileno(log), STDERR_FILENO);
    for (int i = 0; i < 3 * programs; i++)
        remark("program %d cannot be read", i % programs);
    remark("one of %d is too large", programs);
    dup2(saved, STDERR_FILENO);
    close(saved);
    int lines = 0;
    rewind(log);
    for (int byte; (byte = getc(log)) != EOF;)
        lines += byte == '\n';
    fclose(log);
    return lines;
}

TEST(once_rationed_none_is_repeated_and_no_kind_drowns_another)
{
    assert_int_equal(count_lines(2), 6 + 1);
    remarks_ration();
    assert_int_equal(count_lines(2), 2 + 1);
    assert_int_equal(count_lines(2), 0);
    assert_int_equal(count_lines(100), REMARKS_AN_HOUR - 2 + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(once_rationed_none_is_repeated_and_no_kind_drowns_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* CPython's names and tables of lines, from bytes such as its walker copies. */
#include "../unit.h"
#include "runtimes/python/python.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})
#define NARROW(text) BYTES("\1\0\0\0\0\0\0\0" text)

static struct function *describe(unsigned minor, struct description description)
{
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    python_describe(minor, &description, &draft);
    return function_create(FRAME_PYTHON, &draft);
}

static struct function *with_lines(unsigned minor, struct span table)
{
    return describe(minor, (struct description){{[PYTHON_NAME] = NARROW("f"),
                                                 [PYTHON_FIRST_LINE] = BYTES("\x64\0\0\0\0\0\0\0"),
                                                 [PYTHON_LINES] = table}});
}

static void assert_lines(struct function *function, const struct line_entry *wanted, size_t count)
{
    for (size_t i = 0; i < count; i++)
        assert_int_equal(function_find_line(function, wanted[i].position), wanted[i].line);
    function_release(function);
}

#define ASSERT_LINES(function, ...)                            \
    assert_lines(function, (struct line_entry[]){__VA_ARGS__}, \
                 ARRAY_SIZE(((struct line_entry[]){__VA_ARGS__})))

TEST(lines_of_3_9_may_go_back_and_leap)
{
    ASSERT_LINES(with_lines(9, BYTES("\0\1\6\x7f\0\x7f\4\xfe")), {0, 101}, {4, 101}, {6, 355},
                 {10, 353}, {900, 353});
}

TEST(lines_of_3_10_may_have_gaps)
{
    ASSERT_LINES(with_lines(10, BYTES("\6\1\2\x80\0\x7f\4\1")), {0, 101}, {6, 0}, {8, 229},
                 {12, 0});
}

TEST(lines_from_3_11_come_in_every_form)
{
    /* Short; one line on; none; back 70 without columns; long, 2 on. */
    struct span table = BYTES("\x80\0\xd9\4\x09\xf8\xe8\x4d\2\xf0\4\0\1\1");
    ASSERT_LINES(with_lines(11, table), {0, 100}, {2, 101}, {4, 101}, {6, 0}, {8, 31}, {10, 33},
                 {12, 0});
}

TEST(a_table_that_could_not_be_read_gives_no_line)
{
    for (unsigned minor = 9; minor <= 11; minor++) {
        struct description description = {
            {[PYTHON_NAME] = NARROW("f"), [PYTHON_FIRST_LINE] = BYTES("\7\0\0\0")},
            .is_partial = true};
        ASSERT_LINES(describe(minor, description), {0, 0}, {40, 0});
    }
}

TEST(strings_of_each_width_become_utf8)
{
    struct function *function = describe(
        10, (struct description){{[PYTHON_NAME] = NARROW("gr\xf6\0x"),
                                  [PYTHON_CLASS] = BYTES("\4\0\0\0\0\0\0\0\x25\xf5\1\0\0\0\x11\0"),
                                  [PYTHON_FILE] = BYTES("\2\0\0\0\0\0\0\0\xa1\x4f\xff\xdc")}});
    assert_string_equal(function->name, "🔥\xef\xbf\xbd.grö?x");
    assert_string_equal(function->file, "価\xff");
    function_release(function);
}

TEST(a_class_alone_is_no_name)
{
    assert_null(describe(9, (struct description){{[PYTHON_CLASS] = NARROW("Cart")}}));
}

TEST(random_tables_stay_sorted)
{
    uint64_t seed = 5;
    for (int round = 0; round < 3000; round++) {
        char table[200];
        for (size_t i = 0; i < sizeof(table); i++)
            table[i] = (char)random_next(&seed);
        struct function *function =
            with_lines(9 + round % 3, (struct span){table, random_below(&seed, sizeof(table))});
        for (uint32_t i = 1; i < function->line_count; i++)
            assert_true(function->lines[i - 1].position < function->lines[i].position);
        function_release(function);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lines_of_3_9_may_go_back_and_leap),
        cmocka_unit_test(lines_of_3_10_may_have_gaps),
        cmocka_unit_test(lines_from_3_11_come_in_every_form),
        cmocka_unit_test(a_table_that_could_not_be_read_gives_no_line),
        cmocka_unit_test(strings_of_each_width_become_utf8),
        cmocka_unit_test(a_class_alone_is_no_name),
        cmocka_unit_test(random_tables_stay_sorted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

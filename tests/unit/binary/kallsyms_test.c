#include "base/alloc.h"
#include "binary/kallsyms.h"
#include "files.h"

static struct error *parse(const char *text, struct kallsyms **symbols)
{
    CLEANUP(closep) int fd = file_holding(span_of(text));
    CLEANUP(freep) char *path = xasprintf("/proc/self/fd/%d", fd);
    return kallsyms_create(path, symbols);
}

TEST(an_address_gets_its_own_function_or_none)
{
    struct kallsyms *symbols;
    assert_ok(parse("0000000000000000 A fixed_percpu_data\n"
                    "ffffffff81000000 T _stext\n"
                    "ffffffff81000000 T __sched_text_start\n"
                    "ffffffff81000000 t __schedule\n"
                    "ffffffff810020f0 T __pfx_memcpy\n"
                    "ffffffff81002100 T __memcpy\n"
                    "ffffffff81002100 T memcpy\n"
                    "not a symbol\n"
                    "ffffffff81002200 t copy_range.isra.0\n"
                    "ffffffff81002300 T _etext\n"
                    "ffffffff81002400 D jiffies\n"
                    "ffffffffc0009000 t other_init\t[other]\n"
                    "ffffffffc0002100 t disk_last\t[disk]\n"
                    "ffffffffc0001000 t disk_first\t[disk]\n",
                    &symbols));
    static const struct {
        uint64_t address;
        const char *name;
    } cases[] = {
        {0x1000, "none"},
        {0xffffffff80ffffff, "none"},
        {0xffffffff81000000, "__schedule"},
        {0xffffffff81002000, "__schedule"},
        {0xffffffff810021ff, "memcpy"},
        {0xffffffff810022ff, "copy_range"},
        {0xffffffff81002300, "none"},
        {0xffffffff81002400, "none"},
        {0xffffffffc00020ff, "disk_first"},
        {0xffffffffc0002fff, "disk_last"},
        {0xffffffffc0003000, "none"},
        {0xffffffffc0009010, "other_init"},
        {0xffffffffc000a000, "none"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const char *name = kallsyms_find(symbols, cases[i].address);
        assert_string_equal(name ? name : "none", cases[i].name);
    }
    kallsyms_destroy(symbols);
}

TEST(useless_files_say_why)
{
    struct kallsyms *symbols = NULL;
    assert_fails(parse("0000000000000000 T schedule\n", &symbols), ERROR_PERMISSION,
                 "kptr_restrict");
    assert_fails(parse("", &symbols), ERROR_INPUT, "lists no symbols");
    assert_fails(kallsyms_create("/no/such/file", &symbols), ERROR_NOT_FOUND, "/no/such/file");
    assert_null(symbols);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_address_gets_its_own_function_or_none),
        cmocka_unit_test(useless_files_say_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

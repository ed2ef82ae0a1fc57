/* .NET's versions, contract descriptors and unwind information, without a process. */
#include "runtimes/dotnet/frame_rules.h"
#include "runtimes/dotnet/layout.h"
#include "unit.h"
#include "unwind/arch/x86_64.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})

enum {
    SAVED_RBX,
    SAVED_RBP,
    START = 0x1000,
    END = 0x1100,
};

TEST(the_version_is_found_by_its_mark)
{
    struct dotnet_version version;
    assert_true(dotnet_find_version(BYTES("\0@(#)Version 8.0.1525.16413 @Commit"), &version));
    assert_int_equal(version.major * 10000 + version.minor * 100 + version.patch, 80015);
    assert_false(dotnet_find_version(BYTES("@(#)Version 8.0.15"), &version));
    assert_false(dotnet_find_version(BYTES("@(#)Version N/A @Commit: 1.2.3."), &version));
    assert_false(dotnet_find_version(BYTES("@(#)Version 99999999999.0.0."), &version));
    assert_false(dotnet_find_version((struct span){0}, &version));
}

TEST(the_descriptor_overrides_the_table)
{
    struct span descriptor = dotnet_find_descriptor(
        BYTES("other\0{\"version\":0,\"baseline\":\"empty\",\"types\":{\"Thread\":{\"Base\":1},"
              "\"Module\":{\"Base\":[400,\"pointer\"]},\"MethodDescChunk\":{\"!\":32}},"
              "\"globals\":{},\"contracts\":{\"ExecutionManager\":2,\"Thread\":9}}\0more"));
    struct dotnet_layout layout;
    assert_ok(dotnet_layout_read((struct dotnet_version){10}, descriptor, &layout));
    assert_int_equal(layout.module_base, 400);
    assert_int_equal(layout.chunk_size, 32);
    assert_int_equal(layout.module_path, 200);
    assert_int_equal(dotnet_find_descriptor(BYTES("{\"version\":0,\"baseline\":")).length, 0);
}

TEST(what_we_do_not_know_is_refused)
{
    struct dotnet_layout layout;
    struct dotnet_version ten = {10, 0, 3};
    assert_fails(dotnet_layout_read((struct dotnet_version){11}, BYTES(""), &layout),
                 ERROR_UNSUPPORTED, ".NET 11.0.0 is not supported (8 to 10 are)");
    assert_fails(
        dotnet_layout_read(ten, BYTES("{\"contracts\":{\"ExecutionManager\":3}}"), &layout),
        ERROR_INPUT, "its ExecutionManager is later than we know");
    assert_fails(dotnet_layout_read(ten, BYTES("{\"types\":{\"Module\":{\"Base\":-8}}}"), &layout),
                 ERROR_INPUT, "-8 is no offset");
    assert_fails(dotnet_layout_read(ten, BYTES("{\"types\":{"), &layout), ERROR_INPUT,
                 "cannot use the contract descriptor of .NET 10.0.3");
}

static void check_rules(struct frame_rules rules, int base, int size, int rbp, int rbx)
{
    assert_int_equal(rules.base, base);
    assert_int_equal(rules.size, size);
    assert_int_equal(rules.saved[SAVED_RBP], rbp);
    assert_int_equal(rules.saved[SAVED_RBX], rbx);
}

static struct frame_rules rules_at(struct span info, uint32_t offset)
{
    struct frame_rules rules;
    assert_int_equal(unwind_info_size(info), info.length);
    assert_true(frame_rules_read(info, offset, &rules));
    return rules;
}

/* push rbp; push rbx; sub rsp, 24 */
static const char plain[] = "\1\6\3\0\6\x22\2\x30\1\x50";

TEST(a_prologue_counts_as_far_as_it_has_run)
{
    check_rules(rules_at(BYTES(plain), 0), RSP, 8, 0, 0);
    check_rules(rules_at(BYTES(plain), 1), RSP, 16, 16, 0);
    check_rules(rules_at(BYTES(plain), 5), RSP, 24, 16, 24);
    check_rules(rules_at(BYTES(plain), 6), RSP, 48, 16, 24);
}

TEST(a_frame_that_grows_is_found_by_its_frame_pointer)
{
    /* push rbp; sub rsp, 0x200; lea rbp, [rsp + 0x200] */
    struct span info = BYTES("\1\x10\6\xf5\x10\x0b\x20\0\0\0\x08\x01\x40\0\1\x50");
    check_rules(rules_at(info, 8), RSP, 0x210, 16, 0);
    check_rules(rules_at(info, 0x40), RBP, 16, 16, 0);
}

TEST(osr_code_takes_over_the_frame_of_the_first_tier)
{
    /* That had pushed rbp and taken 32 bytes. sub rsp, 16; mov [rsp + 40], rbx */
    struct span info = BYTES("\1\x09\5\0\x09\x34\5\0\4\x12\0\x32\0\x50");
    check_rules(rules_at(info, 0), RSP, 48, 16, 0);
    check_rules(rules_at(info, 9), RSP, 64, 16, 24);
}

static struct frame_rules rules_before(struct span code)
{
    struct frame_rules rules = rules_at(BYTES(plain), 0x20);
    frame_rules_in_epilogue((struct region){code, START + 0x20}, START, END, &rules);
    return rules;
}

TEST(an_epilogue_counts_as_far_as_it_has_yet_to_run)
{
    check_rules(rules_before(BYTES("\x48\x83\xc4\x18\x5b\x5d\xc3")), RSP, 48, 16, 24);
    check_rules(rules_before(BYTES("\x5b\x5d\xc3")), RSP, 24, 16, 24);
    check_rules(rules_before(BYTES("\x5d\xff\x25\0\0\0\0")), RSP, 16, 16, 0);
    check_rules(rules_before(BYTES("\xc3")), RSP, 8, 0, 0);
}

TEST(a_tail_call_is_told_from_a_loop_and_a_switch)
{
    check_rules(rules_before(BYTES("\xe9\0\x10\0\0")), RSP, 8, 0, 0);
    check_rules(rules_before(BYTES("\x48\xff\xe0")), RSP, 8, 0, 0);
    check_rules(rules_before(BYTES("\xeb\xf0")), RSP, 48, 16, 24);
    check_rules(rules_before(BYTES("\xff\xe0")), RSP, 48, 16, 24);
}

TEST(code_that_touches_the_stack_is_not_frameless)
{
    assert_true(code_is_frameless((struct region){BYTES("\x48\x89\x37\x72\x01\xc3"), START}));
    assert_false(code_is_frameless((struct region){BYTES("\x48\x89\x37\x5d\xc3"), START}));
    assert_false(code_is_frameless((struct region){BYTES("\xff\xd0\xc3"), START}));
    assert_false(code_is_frameless((struct region){BYTES("\0\0\0\0"), START}));
}

TEST(damaged_unwind_information_never_leads_down_the_stack)
{
    struct frame_rules rules;
    for (size_t length = 0; length < sizeof(plain) - 1; length++)
        assert_false(frame_rules_read((struct span){plain, length}, 6, &rules));
    uint64_t seed = 1;
    for (int round = 0; round < 100000; round++) {
        uint64_t info[] = {random_next(&seed) << 24 | random_below(&seed, 7) << 16 | 1,
                           random_next(&seed)};
        if (frame_rules_read((struct span){(const char *)info, sizeof(info)}, 200, &rules))
            assert_true(rules.size >= 8);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_version_is_found_by_its_mark),
        cmocka_unit_test(the_descriptor_overrides_the_table),
        cmocka_unit_test(what_we_do_not_know_is_refused),
        cmocka_unit_test(a_prologue_counts_as_far_as_it_has_run),
        cmocka_unit_test(a_frame_that_grows_is_found_by_its_frame_pointer),
        cmocka_unit_test(osr_code_takes_over_the_frame_of_the_first_tier),
        cmocka_unit_test(an_epilogue_counts_as_far_as_it_has_yet_to_run),
        cmocka_unit_test(a_tail_call_is_told_from_a_loop_and_a_switch),
        cmocka_unit_test(code_that_touches_the_stack_is_not_frameless),
        cmocka_unit_test(damaged_unwind_information_never_leads_down_the_stack),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

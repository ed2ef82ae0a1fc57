#include "binary/dwarf_expression.h"

#include <dwarf.h>

#include "../unit.h"

/* Register N holds 0x100 * N + 11, and the word at an address below 0x10000 is twice that. */
static bool read_register(void *state UNUSED, uint64_t number, uint64_t *value)
{
    *value = 0x100 * number + 11;
    return number <= 16;
}

static bool read_memory(void *state UNUSED, uint64_t address, size_t size UNUSED, uint64_t *value)
{
    *value = 2 * address;
    return address < 0x10000;
}

static const struct expression_context context = {NULL, read_register, read_memory};
static uint64_t result;

#define RUN(...)                                                                                 \
    dwarf_expression_run(                                                                        \
        (struct span){(const char *)(uint8_t[]){__VA_ARGS__}, sizeof((uint8_t[]){__VA_ARGS__})}, \
        &context, NULL, &result)

#define assert_gives(expected, ...)         \
    do {                                    \
        assert_true(RUN(__VA_ARGS__));      \
        assert_int_equal(result, expected); \
    } while (0)

TEST(the_cfa_of_a_plt_stub_depends_on_how_far_it_has_run)
{
    assert_gives(0x70b + 8 + 8, DW_OP_breg7, 8, DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and,
                 DW_OP_lit11, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
    assert_gives(0x70b + 8, DW_OP_breg7, 8, DW_OP_breg16, 0x7f, DW_OP_lit15, DW_OP_and, DW_OP_lit11,
                 DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
}

TEST(arithmetic_memory_and_the_stack)
{
    assert_gives(2 * (0x60b - 8) + 5, DW_OP_breg6, 0x78, DW_OP_deref, DW_OP_plus_uconst, 5);
    assert_gives(-2, DW_OP_const1s, 0xf9, DW_OP_lit3, DW_OP_div);
    assert_gives(0xfff9, DW_OP_const2u, 0xf9, 0xff);
    assert_gives(-4, DW_OP_const2s, 0xf8, 0xff, DW_OP_lit1, DW_OP_shra);
    assert_gives(1, DW_OP_lit1, DW_OP_lit2, DW_OP_swap, DW_OP_minus);
    assert_gives(3, DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2);
    assert_gives(7, DW_OP_lit7, DW_OP_lit1, DW_OP_bra, 1, 0, DW_OP_neg);
    assert_gives(-7, DW_OP_lit7, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_neg);
}

TEST(faults_and_endless_loops_give_no_value)
{
    assert_false(RUN(DW_OP_plus));
    assert_false(RUN(DW_OP_breg17, 0));
    assert_false(RUN(DW_OP_const1s, 0xff, DW_OP_deref));
    assert_false(RUN(DW_OP_lit1, DW_OP_lit0, DW_OP_div));
    assert_false(RUN(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff));
    assert_false(RUN(DW_OP_lit1, DW_OP_skip, 0xfc, 0xff));
    assert_false(RUN(DW_OP_lit1, DW_OP_skip, 9, 0));
    assert_false(RUN(DW_OP_const4u, 1));
}

TEST(random_code_always_ends)
{
    uint64_t seed = 2;
    size_t succeeded = 0;
    for (int round = 0; round < 200000; round++) {
        char code[10];
        for (size_t i = 0; i < sizeof(code); i++)
            code[i] = (char)random_below(&seed, 0x58);
        succeeded +=
            dwarf_expression_run((struct span){code, sizeof(code)}, &context, &seed, &result);
    }
    assert_in_range(succeeded, 100, 199000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_cfa_of_a_plt_stub_depends_on_how_far_it_has_run),
        cmocka_unit_test(arithmetic_memory_and_the_stack),
        cmocka_unit_test(faults_and_endless_loops_give_no_value),
        cmocka_unit_test(random_code_always_ends),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

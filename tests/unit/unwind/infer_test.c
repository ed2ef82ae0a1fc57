#include <Zydis/Zydis.h>

#include "../own_code.h"
#include "binary/cfi.h"
#include "unwind/arch/x86_64.h"

#define BASE 0x1000
#define CODE(text) ((struct region){{text, sizeof(text) - 1}, BASE})

static struct cfi_row row;

static bool infer(struct region code, uint64_t offset, bool in_call)
{
    return arch_x86_64.infer_rules(code, (struct bare_frame){BASE + offset, in_call}, &row);
}

#define assert_cfa(base, distance)                  \
    do {                                            \
        assert_int_equal(row.cfa.source, base);     \
        assert_int_equal(row.cfa.offset, distance); \
    } while (0)

TEST(a_frame_pointer_counts_only_while_it_is_set)
{
    /* push %rbp; mov %rsp,%rbp; sub $0x20,%rsp; nop; leave; ret */
    struct region code = CODE("\x55\x48\x89\xe5\x48\x83\xec\x20\x90\xc9\xc3");
    assert_true(infer(code, 0, false));
    assert_cfa(RSP, 8);
    assert_int_equal(row.count, 0);
    assert_true(infer(code, 1, false));
    assert_cfa(RSP, 16);
    assert_true(infer(code, 8, false));
    assert_cfa(RBP, 16);
    assert_int_equal(row.rules[0].target, RBP);
    assert_int_equal(row.rules[0].offset, -16);
    assert_true(infer(code, 10, false));
    assert_cfa(RSP, 8);
}

TEST(the_function_after_a_call_that_never_returns_is_not_run)
{
    /* push %rax; call abort; then another function: push %rbx; pop %rbx; ret */
    assert_false(infer(CODE("\x50\xe8\0\0\0\0\x53\x5b\xc3"), 6, true));
    /* The same, with padding before a function that has no frame. */
    assert_false(infer(CODE("\x50\xe8\0\0\0\0\x66\x90\xc3"), 6, true));
}

TEST(a_return_address_that_is_moved_is_not_looked_for_in_its_new_place)
{
    /* pop %rcx; add $16,%rsp; push %rcx; ret */
    assert_false(infer(CODE("\x59\x48\x83\xc4\x10\x51\xc3"), 0, false));
}

TEST(an_endless_function_needs_its_own_frame_pointer)
{
    /* push %rbp; mov %rsp,%rbp; 1: jmp 1b; then another function: push %rbx; 2: jmp 2b */
    struct region code = CODE("\x55\x48\x89\xe5\xeb\xfe\x53\xeb\xfe");
    assert_true(infer(code, 4, false));
    assert_cfa(RBP, 16);
    assert_false(infer(code, 7, false));
}

struct score {
    size_t tried, right, wrong;
};

static int32_t saved_at(const struct cfi_row *rules, int number)
{
    for (uint32_t i = 0; i < rules->count; i++) {
        if (rules->rules[i].target == number && rules->rules[i].kind == CFI_AT_OFFSET)
            return rules->rules[i].offset;
    }
    return 0;
}

static void score_at(struct cfi *cfi, struct region text, struct bare_frame frame,
                     struct score *score)
{
    struct cfi_range range;
    struct cfi_row truth;
    if (!cfi_find(cfi, frame.pc - frame.in_call, &range, &truth) ||
        truth.cfa.kind != CFI_IS_REGISTER || truth.return_address.kind != CFI_AT_OFFSET)
        return;
    score->tried++;
    /* Where they go by different registers, both can be right, and we cannot tell. */
    if (!arch_x86_64.infer_rules(text, frame, &row) || row.cfa.source != truth.cfa.source)
        return;
    bool same =
        row.cfa.offset == truth.cfa.offset && (!saved_at(&row, RBP) || !saved_at(&truth, RBP) ||
                                               saved_at(&row, RBP) == saved_at(&truth, RBP));
    score->right += same;
    score->wrong += !same;
}

/* A wrong rule must also land just after a call before it yields a frame. */
TEST(rules_inferred_for_libc_are_those_that_its_compiler_wrote)
{
    CLEANUP(binary_destroyp) struct binary *binary = open_binary(own_library_path("/libc.so"));
    struct cfi *cfi = cfi_create(binary);
    struct region text = binary_section(binary, ".text");
    ZydisDecoder decoder;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    struct score score = {0};
    uint64_t seed = 3;
    ZydisDecodedInstruction instruction = {0};
    for (size_t at = 0; at < text.bytes.length; at += MAX(instruction.length, 1)) {
        bool in_call = instruction.mnemonic == ZYDIS_MNEMONIC_CALL;
        ZydisDecoderDecodeInstruction(&decoder, NULL, text.bytes.data + at, text.bytes.length - at,
                                      &instruction);
        /* Padding is never run. */
        if ((in_call || instruction.mnemonic != ZYDIS_MNEMONIC_NOP) && !random_below(&seed, 25))
            score_at(cfi, text, (struct bare_frame){text.address + at, in_call}, &score);
    }
    print_message("%zu tried, %zu right, %zu wrong\n", score.tried, score.right, score.wrong);
    assert_true(score.right > score.tried * 9 / 10);
    assert_true(score.wrong < score.tried / 500);
    cfi_destroy(cfi);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_pointer_counts_only_while_it_is_set),
        cmocka_unit_test(the_function_after_a_call_that_never_returns_is_not_run),
        cmocka_unit_test(a_return_address_that_is_moved_is_not_looked_for_in_its_new_place),
        cmocka_unit_test(an_endless_function_needs_its_own_frame_pointer),
        cmocka_unit_test(rules_inferred_for_libc_are_those_that_its_compiler_wrote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

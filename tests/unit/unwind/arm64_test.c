/*
 * Replays arm64 snapshots, on any CPU, over the code of arm64_sample.S. Given ELF files, it instead
 * compares what is inferred from their code with their compiler's rules.
 */
#include "../own_code.h"
#include "binary/plt.h"
#include "binary/symbol_lookup.h"
#include "runtimes/ruby/accessors.h"
#include "runtimes/runtime.h"
#include "runtimes/v8/arm64.h"
#include "unwind/arch/arm64_decode.h"
#include "unwind/unwind.h"

#define BIAS UINT64_C(0xaaaa00000000)
#define GENERATED UINT64_C(0xffff80000000)
#define STACK UINT64_C(0xffffe0000000)
#define SIGNATURE UINT64_C(0x005a000000000000)

enum {
    OUTER = 8192, /* where outer's frame is, from STACK */
};

static struct module *module;
static struct address_space space;
static struct snapshot snapshot;
static uint64_t stack[(OUTER + 64) / 8];

static uint64_t place(const char *name)
{
    Elf64_Sym symbol;
    assert_true(binary_find_export(module->binary, name, &symbol));
    return BIAS + symbol.st_value;
}

static int open_sample(void **state UNUSED)
{
    module = module_create(&arch_arm64, "sample", open_binary(ARM64_SAMPLE));
    address_space_map(&space, (struct mapping){BIAS, BIAS + MiB(1), BIAS, module});
    address_space_map(&space, (struct mapping){GENERATED, GENERATED + MiB(1)});
    return 0;
}

static int close_sample(void **state UNUSED)
{
    address_space_deinit(&space);
    module_destroy(module);
    return 0;
}

static void put(uint64_t offset, uint64_t word)
{
    stack[offset / 8] = word;
}

/* Stops at `pc`, in something that outer has called, and that has taken `depth` bytes of stack. */
static void stop_at(uint64_t pc, uint64_t depth)
{
    static const struct memory_copy copy = {STACK, {(const char *)stack, sizeof(stack)}};
    memset(stack, 0, sizeof(stack));
    put(OUTER + 8, place("in_root") | SIGNATURE);
    snapshot = (struct snapshot){
        .has_user = true, .pc = pc, .image = STACK + MiB(1), .copies = &copy, .copy_count = 1};
    snapshot.registers[ARM64_SP] = STACK + OUTER - depth;
    snapshot.registers[X29] = STACK + OUTER;
    snapshot.registers[X30] = place("in_outer");
}

/* Saves the frame pointer and the link register so far below outer's frame, and points there. */
static void make_record(uint64_t depth)
{
    put(OUTER - depth, STACK + OUTER);
    put(OUTER - depth + 8, place("in_outer") | SIGNATURE);
    snapshot.registers[X29] = STACK + OUTER - depth;
}

static void assert_stands_on_outer(size_t above)
{
    CLEANUP(vector_deinit) native_frame_vector frames = {0};
    assert_true(unwind(&arch_arm64, &space, &snapshot, NULL, &frames));
    assert_int_equal(frames.count, above + 2);
    assert_int_equal(BIAS + frames.items[above].site->address, place("in_outer") - 1);
    assert_int_equal(frames.items[above].sp, STACK + OUTER);
    assert_int_equal(BIAS + frames.items[above + 1].site->function_start, place("root"));
}

static void assert_ends(bool is_whole, size_t count)
{
    CLEANUP(vector_deinit) native_frame_vector frames = {0};
    assert_int_equal(unwind(&arch_arm64, &space, &snapshot, NULL, &frames), is_whole);
    assert_int_equal(frames.count, count);
}

TEST(a_leaf_returns_by_the_link_register)
{
    stop_at(place("in_leaf"), 0);
    assert_stands_on_outer(1);
}

TEST(no_caller_does)
{
    stop_at(place("in_leaf"), 16);
    snapshot.registers[X30] = place("in_careless");
    assert_ends(false, 2);
}

TEST(a_signature_is_as_wide_as_the_kernel_allows)
{
    /* With 39-bit addresses, all of the sample's would be taken for signatures. */
    stop_at(place("in_leaf"), 0);
    snapshot.image = UINT64_C(0x7ffffff000);
    assert_ends(false, 1);
}

TEST(rules_that_hold_only_at_calls_are_mended)
{
    stop_at(place("in_prologue"), 48);
    make_record(16);
    assert_stands_on_outer(1);
    stop_at(place("in_epilogue"), 48);
    assert_stands_on_outer(1);
    stop_at(place("at_tail_call"), 0);
    assert_stands_on_outer(1);
}

TEST(code_without_rules_is_run_to_its_return)
{
    stop_at(place("in_leaf"), 0x110);
    make_record(16);
    snapshot.registers[X30] = place("in_large");
    assert_stands_on_outer(2);
}

TEST(or_from_its_prologue_if_it_never_returns)
{
    stop_at(place("in_leaf"), 32);
    put(OUTER - 24, place("in_outer"));
    snapshot.registers[X30] = place("in_endless");
    assert_stands_on_outer(2);
}

TEST(the_plt_is_unwound_and_named)
{
    enum {
        FIRST_STUB_SIZE = 32,
    };
    struct region stubs = binary_section(module->binary, ".plt");
    struct plt *plt = plt_create(module->binary);
    assert_int_equal(stubs.bytes.length, FIRST_STUB_SIZE + 16);
    for (uint64_t at = FIRST_STUB_SIZE; at < stubs.bytes.length; at += 4) {
        stop_at(BIAS + stubs.address + at, 0);
        assert_stands_on_outer(1);
        assert_true(span_is(plt_target(plt, NULL, stubs.address + at), "imported"));
    }
    for (uint64_t at = 0; at <= 16; at += 4) {
        stop_at(BIAS + stubs.address + at, at ? 16 : 0);
        assert_stands_on_outer(1);
    }
    plt_destroy(plt);
}

TEST(a_handler_stands_on_the_leaf_that_it_interrupted)
{
    enum {
        SIGNAL_FRAME = 4704,
        SAVED = OUTER - SIGNAL_FRAME + 312,
    };
    stop_at(place("in_leaf"), SIGNAL_FRAME);
    snapshot.registers[X30] = place("signal_return");
    put(SAVED + X30 * 8, place("in_outer"));
    put(SAVED + ARM64_SP * 8, STACK + OUTER);
    put(SAVED + ARM64_PC * 8, place("in_leaf"));
    assert_stands_on_outer(3);
}

TEST(a_new_thread_has_no_caller_though_its_link_register_names_one)
{
    stop_at(place("after_clone"), 0);
    snapshot.in_syscall = true;
    assert_ends(true, 1);
    snapshot.registers[X0] = 1234;
    assert_stands_on_outer(1);
}

TEST(generated_code_is_left_with_a_frame_or_without)
{
    stop_at(GENERATED, 0);
    assert_stands_on_outer(1);
    /* Nothing says where this frame ends. Outer's frame pointer does. */
    stop_at(GENERATED, 96);
    make_record(96);
    assert_stands_on_outer(1);
    snapshot.registers[X30] = GENERATED + 64;
    assert_stands_on_outer(1);
}

TEST(any_code_is_safe_to_infer_from)
{
    uint64_t seed = 5;
    uint32_t words[64];
    struct region code = {{(const char *)words, sizeof(words)}, 0x1000};
    size_t inferred = 0;
    for (int round = 0; round < 3000; round++) {
        for (size_t i = 0; i < ARRAY_SIZE(words); i++)
            words[i] =
                random_below(&seed, 16) ? (uint32_t)random_below(&seed, UINT32_MAX) : 0xd65f03c0;
        v8_find_arm64_shape(code, code.address + 64, round % 2);
        struct cfi_row row;
        if (!arch_arm64.infer_rules(code, (struct bare_frame){code.address + 64, round % 2}, &row))
            continue;
        inferred++;
        assert_true(row.cfa.offset >= 0 && row.count <= X29 - X19 + 1);
    }
    assert_true(inferred > 0);
}

static struct region code_from(const char *name, const char *end)
{
    uint64_t start = place(name) - BIAS;
    return (struct region){
        {binary_bytes_from(module->binary, start).data, place(end) - place(name)}, start};
}

static void assert_shape(const char *name, enum v8_shape_kind kind, uint8_t where)
{
    struct v8_shape shape =
        v8_find_arm64_shape(code_from("root", "the_end"), place(name) - BIAS, false);
    assert_int_equal(shape.kind, kind);
    assert_int_equal(shape.where, where);
}

TEST(v8_knows_whether_a_frame_is_built)
{
    assert_shape("late", V8_IN_REGISTER, X30);
    assert_shape("in_prologue", V8_FRAMED, 0);
    assert_shape("in_epilogue", V8_IN_REGISTER, X30);
    assert_shape("in_frameless_call", V8_ON_STACK, 1);
}

TEST(v8s_count_of_collections_is_found)
{
    assert_int_equal(v8_find_arm64_addend(code_from("to_heap", "count_up")), 0xd2c0);
    assert_int_equal(v8_find_arm64_counter(code_from("count_up", "receiver")), 576);
    assert_int_equal(v8_find_arm64_counter(code_from("root", "to_heap")), 0);
}

TEST(rubys_thread_local_context_is_found)
{
    struct region code = code_from("receiver", "the_end");
    struct ruby_tls context = {0};
    assert_true(ruby_find_context((struct accessor){code, code.address, code.bytes.length, true},
                                  &context));
    assert_int_equal(context.kind, RUBY_TLS_STATIC);
    assert_int_equal(context.slot, (code.address & ~UINT64_C(4095)) + 0x3e8 + 8);
}

static bool is_read(const char *version)
{
    struct error *error = runtime_check_cpu(module, version);
    bool is_refused = error;
    error_destroy(error);
    return !is_refused;
}

TEST(only_the_runtimes_that_were_run_are_read)
{
    assert_true(is_read("CPython 3.13") && is_read("CRuby 3.1.2") && is_read("V8 11.3"));
    assert_false(is_read("CPython 3.13t") || is_read("CRuby 3.10.0") || is_read("V8 12.4") ||
                 is_read("HotSpot") || is_read(".NET"));
}

struct score {
    size_t tried, inferred, wrong, mended_wrongly;
};

/* Where they go by different registers, both can be right, and we cannot tell. */
static bool differ(const struct cfi_row *row, const struct cfi_row *truth)
{
    return row->cfa.source == truth->cfa.source &&
           (row->cfa.offset != truth->cfa.offset ||
            (row->return_address.kind == truth->return_address.kind &&
             row->return_address.offset != truth->return_address.offset));
}

static void score_at(struct cfi *cfi, struct region text, uint64_t pc, struct score *score)
{
    bool in_call = arm64_decode(text, pc - 4).operation == ARM64_CALL;
    struct cfi_range range;
    struct cfi_row truth;
    struct cfi_row row;
    /* Padding is never run. */
    if ((!in_call && arm64_word_at(text, pc) == 0xd503201f) ||
        !cfi_find(cfi, pc - in_call, &range, &truth) || truth.cfa.kind != CFI_IS_REGISTER ||
        truth.return_address.kind == CFI_UNDEFINED)
        return;
    score->tried++;
    if (arch_arm64.infer_rules(text, (struct bare_frame){pc, in_call}, &row)) {
        score->inferred++;
        score->wrong += differ(&row, &truth);
    }
    row = truth;
    struct region function = {
        {text.bytes.data + (range.start - text.address), range.end - range.start}, range.start};
    if (!in_call && arch_arm64.mend_rules(function, pc, &row))
        score->mended_wrongly += differ(&row, &truth);
}

static void print_score(const char *path)
{
    CLEANUP(binary_destroyp) struct binary *binary = open_binary(path);
    struct cfi *cfi = cfi_create(binary);
    struct region text = binary_section(binary, ".text");
    struct score score = {0};
    for (uint64_t at = 0; at < text.bytes.length; at += 7UL * ARM64_INSTRUCTION_SIZE)
        score_at(cfi, text, text.address + at, &score);
    printf("%zu %zu %zu %zu\n", score.tried, score.inferred, score.wrong, score.mended_wrongly);
    cfi_destroy(cfi);
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        print_score(argv[i]);
    if (argc > 1)
        return 0;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_leaf_returns_by_the_link_register),
        cmocka_unit_test(no_caller_does),
        cmocka_unit_test(a_signature_is_as_wide_as_the_kernel_allows),
        cmocka_unit_test(rules_that_hold_only_at_calls_are_mended),
        cmocka_unit_test(code_without_rules_is_run_to_its_return),
        cmocka_unit_test(or_from_its_prologue_if_it_never_returns),
        cmocka_unit_test(the_plt_is_unwound_and_named),
        cmocka_unit_test(a_handler_stands_on_the_leaf_that_it_interrupted),
        cmocka_unit_test(a_new_thread_has_no_caller_though_its_link_register_names_one),
        cmocka_unit_test(generated_code_is_left_with_a_frame_or_without),
        cmocka_unit_test(v8_knows_whether_a_frame_is_built),
        cmocka_unit_test(v8s_count_of_collections_is_found),
        cmocka_unit_test(rubys_thread_local_context_is_found),
        cmocka_unit_test(only_the_runtimes_that_were_run_are_read),
        cmocka_unit_test(any_code_is_safe_to_infer_from),
    };
    return cmocka_run_group_tests(tests, open_sample, close_sample);
}

#include "runtimes/php/php.h"

#include <unistd.h>

#include "base/cursor.h"
#include "unit.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})

static void assert_named(struct span name, struct span class, const char *file, const char *wanted)
{
    struct description description = {{[PHP_PART_NAME] = name,
                                       [PHP_PART_CLASS] = class,
                                       [PHP_PART_FILE] = span_of(file),
                                       [PHP_PART_LINE] = BYTES("\x0c\0\0\0\0\0\0\0")}};
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    php_describe(NULL, &description, &draft);
    assert_string_equal(strbuf_text(&draft.name), wanted);
}

TEST(names_are_as_php_prints_them)
{
    assert_named(BYTES("usort"), BYTES(""), "", "usort");
    assert_named(BYTES("add"), BYTES("Shop\\Cart"), "/a/b.php", "Shop\\Cart::add");
    assert_named(BYTES("run"), BYTES("class@anonymous\0/a/b.php:3$0"), "/a/b.php",
                 "class@anonymous::run");
    assert_named(BYTES(""), BYTES(""), "/a/b.php", "{main:b.php}");
    assert_named(BYTES("Shop\\{closure}"), BYTES(""), "/a/b.php", "{closure:b.php:12}");
    assert_named(BYTES("{closure:A::f():12}"), BYTES("A"), "b.php", "A::{closure:b.php:12}");
    assert_named(BYTES(""), BYTES("A"), "", "");
}

TEST(half_a_description_gives_no_name)
{
    struct description description = {{[PHP_PART_FILE] = BYTES("b.php")}, .is_partial = true};
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    php_describe(NULL, &description, &draft);
    assert_int_equal(draft.name.length, 0);
}

/* On the heap and of the exact size, for the sanitizer's sake. */
static struct span exact_copy(struct span bytes)
{
    return (struct span){memcpy(malloc(bytes.length + !bytes.length), bytes.data, bytes.length),
                         bytes.length};
}

TEST(the_version_is_found_among_fragments)
{
    struct span text =
        BYTES("X-Powered-By: PHP/\0X-Powered-By: PHP/8.\0X-Powered-By: PHP/8.1234.5\0"
              "X-Powered-By: PHP/8.4.27-");
    for (size_t length = 0; length <= text.length; length++) {
        struct span cut = exact_copy((struct span){text.data, length});
        struct php_version version;
        assert_int_equal(php_find_version(cut, &version), length == text.length);
        if (length == text.length)
            assert_memory_equal(&version, &((struct php_version){8, 4, 27}), sizeof(version));
        free((void *)cut.data);
    }
    assert_null(php_find_offsets((struct php_version){8, 0, 30}));
    assert_null(php_find_offsets((struct php_version){9, 1, 0}));
}

TEST(a_threads_block_is_found_in_programs_and_libraries)
{
    struct php_layout layout = {0};
    struct span program = BYTES("\xf3\x0f\x1e\xfa\x48\xc7\xc0\xf0\xff\xff\xff");
    assert_true(php_find_thread_block((struct region){program, 0x1000}, &layout));
    assert_int_equal(layout.block_offset, -16);
    assert_true(php_find_thread_block(
        (struct region){BYTES("\x48\x8b\x05\x00\x01\0\0\xc3"), 0x1000}, &layout));
    assert_int_equal(layout.block_offset_slot, 0x1107);
    /* With musl it returns 0. */
    assert_false(php_find_thread_block((struct region){BYTES("\x31\xc0\xc3"), 0x1000}, &layout));
    for (size_t length = 0; length < program.length; length++) {
        struct span cut = exact_copy((struct span){program.data, length});
        assert_false(php_find_thread_block((struct region){cut, 0x1000}, &layout));
        free((void *)cut.data);
    }
}

/* An engine in our own memory, in which `inner` was called by `outer`. */
struct engine {
    uint64_t globals[256];
    uint64_t frames[2][16], functions[2][32], ops[2][4];
    uint64_t strings[3][32];
    struct php_layout layout;
};

static void put(void *object, size_t offset, uint64_t value, size_t size)
{
    memcpy((char *)object + offset, &value, size);
}

static void put_pointer(void *object, size_t offset, const void *pointer)
{
    put(object, offset, (uintptr_t)pointer, sizeof(pointer));
}

static void engine_init(struct engine *engine, unsigned minor)
{
    const struct php_offsets *at = php_find_offsets((struct php_version){8, minor, 0});
    assert_non_null(at);
    *engine = (struct engine){.layout = {*at, .globals = {(uintptr_t)engine->globals}}};
    static const char *const texts[] = {"inner", "outer", "/a.php"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        put(engine->strings[i], at->string_type, 6, 4);
        put(engine->strings[i], at->string_length, strlen(texts[i]), 8);
        memcpy((char *)engine->strings[i] + at->string_text, texts[i], strlen(texts[i]));
    }
    for (size_t i = 0; i < 2; i++) {
        put(engine->functions[i], 0, 2, 1);
        put_pointer(engine->functions[i], at->function_name, engine->strings[i]);
        put_pointer(engine->functions[i], at->code_file, engine->strings[2]);
        put_pointer(engine->functions[i], at->code_ops, engine->ops[i]);
        put(engine->functions[i], at->code_op_count, 1, 4);
        put(engine->functions[i], at->code_last_line, 99, 4);
        put(engine->ops[i], at->op_line, 10 + i, 4);
        put_pointer(engine->frames[i], at->frame_function, engine->functions[i]);
        put_pointer(engine->frames[i], at->frame_op, engine->ops[i]);
    }
    put_pointer(engine->frames[0], at->frame_caller, engine->frames[1]);
    put_pointer(engine->globals, at->globals_frame, engine->frames[0]);
}

struct outcome {
    enum walker_status status;
    size_t count;
    struct report_item frames[2];
};

static struct outcome walk(const struct engine *engine)
{
    struct walker_setup setup = {&php_walker,
                                 {(const char *)&engine->layout, sizeof(engine->layout)}};
    CLEANUP(strbuf_deinit) struct strbuf report = {0};
    walker_run(&setup, &(struct snapshot){.tid = (uint32_t)gettid()}, 0, &report);
    struct outcome outcome = {0};
    for (struct cursor items = cursor_of(strbuf_span(&report)); cursor_left(&items);) {
        struct report_item item;
        cursor_read(&items, &item, sizeof(item));
        if (item.kind == REPORT_PART)
            cursor_skip(&items, (item.number + 7) & ~7U);
        else if (item.kind == REPORT_END)
            outcome.status = item.detail;
        else if (item.kind == REPORT_FRAME && outcome.count++ < ARRAY_SIZE(outcome.frames))
            outcome.frames[outcome.count - 1] = item;
    }
    return outcome;
}

TEST(every_release_is_walked)
{
    for (unsigned minor = 1; minor <= 5; minor++) {
        struct engine engine;
        engine_init(&engine, minor);
        struct outcome outcome = walk(&engine);
        assert_int_equal(outcome.status, WALKER_DONE);
        assert_int_equal(outcome.count, 2);
        assert_int_equal(outcome.frames[0].number, 10);
        assert_int_equal(outcome.frames[1].number, 11);
    }
}

TEST(an_identity_follows_the_name_and_not_the_address)
{
    struct engine engine;
    struct engine elsewhere;
    engine_init(&engine, 2);
    engine_init(&elsewhere, 2);
    uint64_t before = walk(&engine).frames[0].value;
    assert_int_equal(walk(&elsewhere).frames[0].value, before);
    put(engine.strings[0], engine.layout.offsets.string_text + 4, 'x', 1);
    assert_int_not_equal(walk(&engine).frames[0].value, before);
}

TEST(an_instruction_of_other_code_gives_no_line)
{
    struct engine engine;
    engine_init(&engine, 2);
    put_pointer(engine.frames[0], engine.layout.offsets.frame_op, engine.ops[1]);
    assert_int_equal(walk(&engine).frames[0].number, 0);
}

TEST(a_circle_of_frames_is_torn)
{
    struct engine engine;
    engine_init(&engine, 2);
    put_pointer(engine.frames[1], engine.layout.offsets.frame_caller, engine.frames[0]);
    struct outcome outcome = walk(&engine);
    assert_int_equal(outcome.status, WALKER_TORN);
    assert_in_range(outcome.count, 2, 4);
}

TEST(only_the_leaf_may_have_been_freed)
{
    for (size_t freed = 0; freed < 2; freed++) {
        struct engine engine;
        engine_init(&engine, 2);
        put(engine.functions[freed], 0, 0x7f0000001230, 8);
        struct outcome outcome = walk(&engine);
        assert_int_equal(outcome.status, freed ? WALKER_TORN : WALKER_DONE);
        assert_int_equal(outcome.count, 1);
        assert_int_equal(outcome.frames[0].number, freed ? 10 : 11);
    }
}

TEST(a_damaged_engine_ends_its_walk_soon)
{
    uint64_t seed = 1;
    static uint64_t memory[sizeof(struct engine) / 8];
    struct engine *engine = (struct engine *)memory;
    size_t first = offsetof(struct engine, frames) / 8;
    size_t words = offsetof(struct engine, layout) / 8 - first;
    for (int round = 0; round < 3000; round++) {
        engine_init(engine, 1 + (unsigned)round % 5);
        for (int i = 0; i < 12; i++) {
            uint64_t nearby = (uintptr_t)&memory[first + random_below(&seed, words)];
            memory[first + random_below(&seed, words)] = i % 3 ? nearby : random_next(&seed);
        }
        assert_in_range(walk(engine).count, 0, 16);
    }
}

TEST(a_register_left_by_the_caller_misplaces_nothing)
{
    struct module module = {0};
    struct php_build build = {
        .vm = PHP_VM_HYBRID, .execute_ex = 1, .call_function = 2, .collect_cycles = 3};
    struct runtime_process process = {&build.base, &module};
    struct site vm = {&module, 1, 1};
    struct site call = {&module, 2, 2};
    CLEANUP(trace_deinit) struct trace trace = {.whole = true};
    vector_push(&trace.native, (struct native_frame){&vm});
    vector_push(&trace.native, (struct native_frame){&call});
    vector_push(&trace.native, (struct native_frame){&vm});
    trace_add(&trace,
              (struct managed_frame){.line = 7, .anchor = 0x200, .flags = PHP_CALLED_FROM_C});
    trace_add(&trace,
              (struct managed_frame){.line = 9, .anchor = 0x100, .flags = PHP_CALLED_FROM_C});
    php_place(&process, &(struct snapshot){.registers[PHP_FRAME_REGISTER] = 0x100}, &trace);
    assert_int_equal(trace.managed.count, 2);
    assert_int_equal(trace.managed.items[0].host, 0);
    assert_int_equal(trace.managed.items[0].line, 0);
    assert_int_equal(trace.managed.items[1].host, 2);
    assert_int_equal(trace.managed.items[1].line, 9);
}

/* Whatever the two stacks hold, hosts are in order and in range. */
TEST(any_frames_are_placed_in_order)
{
    struct module module = {0};
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    strbuf_add_text(&draft.name, MARKER_GC);
    struct php_build build = {.vm = PHP_VM_HYBRID,
                              .execute_ex = 1,
                              .call_function = 2,
                              .collect_cycles = 3,
                              .make_fcontext = {4, 5},
                              .collector = function_create(FRAME_PHP, &draft)};
    struct runtime_process process = {&build.base, &module};
    struct site sites[5];
    for (size_t i = 0; i < ARRAY_SIZE(sites); i++)
        sites[i] = (struct site){&module, i, i};
    uint64_t seed = 2;
    CLEANUP(trace_deinit) struct trace trace = {0};
    for (int round = 0; round < 20000; round++) {
        trace_clear(&trace);
        trace.whole = round % 3;
        for (uint64_t left = 1 + random_below(&seed, 8); left--;)
            vector_push(&trace.native, (struct native_frame){&sites[random_below(&seed, 5)]});
        for (uint64_t left = random_below(&seed, 8); left--;) {
            uint16_t flags = (uint16_t)random_below(&seed, round % 2 ? 64 : 4);
            trace_add(&trace,
                      (struct managed_frame){.anchor = random_below(&seed, 4), .flags = flags});
        }
        struct snapshot snapshot = {.registers[PHP_FRAME_REGISTER] = random_below(&seed, 4)};
        php_place(&process, &snapshot, &trace);
        uint32_t host = 0;
        vector_for_each(frame, &trace.managed) {
            assert_in_range(frame->host, host, trace.native.count);
            host = frame->host;
        }
    }
    trace_clear(&trace);
    assert_int_equal(build.collector->users, 1);
    function_release(build.collector);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_as_php_prints_them),
        cmocka_unit_test(half_a_description_gives_no_name),
        cmocka_unit_test(the_version_is_found_among_fragments),
        cmocka_unit_test(a_threads_block_is_found_in_programs_and_libraries),
        cmocka_unit_test(every_release_is_walked),
        cmocka_unit_test(an_identity_follows_the_name_and_not_the_address),
        cmocka_unit_test(an_instruction_of_other_code_gives_no_line),
        cmocka_unit_test(a_circle_of_frames_is_torn),
        cmocka_unit_test(only_the_leaf_may_have_been_freed),
        cmocka_unit_test(a_damaged_engine_ends_its_walk_soon),
        cmocka_unit_test(a_register_left_by_the_caller_misplaces_nothing),
        cmocka_unit_test(any_frames_are_placed_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

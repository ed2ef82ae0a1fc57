/* A made-up interpreter in this process, from its walker to the joined trace, with no kernel. */
#include <unistd.h>

#include "../unit.h"
#include "capture/walker.h"
#include "runtimes/tracer.h"

struct toy_frame {
    const struct toy_frame *caller;
    const char *name;
    uint64_t length, line;
};

static int begin(struct walker *walker)
{
    walker->hint = walker->bias;
    return WALKER_ON;
}

static int step(struct walker *walker)
{
    if (!walker_load(walker, 0, walker->hint, sizeof(struct toy_frame)))
        return WALKER_TORN;
    uint64_t name = walker_u64(walker, 0, offsetof(struct toy_frame, name));
    uint64_t length = walker_u64(walker, 0, offsetof(struct toy_frame, length));
    uint64_t code = walker_hash(walker, 0, name, length);
    if (walker_begin_description(walker, code)) {
        walker_copy(walker, 0, name, length);
        walker_end_description(walker, code);
    }
    walker_add_frame(walker, code, walker_u32(walker, 0, offsetof(struct toy_frame, line)), 0);
    walker->hint = walker_u64(walker, 0, offsetof(struct toy_frame, caller));
    return walker->hint ? WALKER_ON : WALKER_DONE;
}

static void describe(struct runtime_process *process UNUSED, const struct description *description,
                     struct function_draft *draft)
{
    strbuf_add_span(&draft->name, description->parts[0]);
}

static const struct walker_type toy_walker = {NULL, begin, step};
static const struct runtime_type toy_runtime = {FRAME_PYTHON, .walker = &toy_walker,
                                                .describe = describe};
static struct tracer tracer;

/* The native stack is one frame in no mapping, so every managed frame lies beyond it. */
static const struct trace *trace_report(struct span report)
{
    struct runtime_build build = {&toy_runtime};
    struct runtime_process process = {&build, .pid = (uint32_t)getpid(), .token = 1};
    struct snapshot snapshot = {.has_user = true, .pc = 4096, .report = report, .token = 1};
    assert_true(tracer_run(&tracer, &process, &(struct address_space){0}, &snapshot));
    return &tracer.trace;
}

static struct strbuf walk(const struct toy_frame *leaf)
{
    struct strbuf report = {0};
    walker_run(&(struct walker_setup){&toy_walker, span_of(""), (uintptr_t)leaf, 1},
               &(struct snapshot){.tid = (uint32_t)gettid()}, 0, &report);
    return report;
}

static const struct trace *trace_of(const struct toy_frame *leaf)
{
    CLEANUP(strbuf_deinit) struct strbuf report = walk(leaf);
    return trace_report(strbuf_span(&report));
}

TEST(a_name_that_changes_in_place_is_another_function)
{
    char name[] = "first";
    struct toy_frame frame = {NULL, name, 5, 7};
    CLEANUP(strbuf_deinit) struct strbuf before = walk(&frame);
    name[4] = 'm';
    assert_string_equal(trace_of(&frame)->managed.items[0].function->name, "firsm");
    const struct managed_frame *old = trace_report(strbuf_span(&before))->managed.items;
    assert_string_equal(old->function->name, "first");
    assert_int_equal(old->line, 7);
}

TEST(a_long_name_is_cut_between_characters_and_marked)
{
    static char name[3 * 30000];
    for (size_t i = 0; i < sizeof(name); i++)
        name[i] = "価"[i % 3];
    struct span kept = span_of(
        trace_of(&(struct toy_frame){NULL, name, sizeof(name)})->managed.items->function->name);
    assert_true(kept.length <= FUNCTION_MAX_TEXT && span_ends_with(kept, "価..."));
}

TEST(a_loop_of_frames_is_cut)
{
    struct toy_frame frame = {&frame, "again", 5};
    const struct trace *trace = trace_of(&frame);
    assert_int_equal(trace->managed.count, WALKER_MAX_FRAMES);
    assert_false(trace->whole);
}

TEST(what_cannot_be_read_has_no_name)
{
    struct toy_frame frame = {(const void *)8, (const char *)8, 5};
    const struct trace *trace = trace_of(&frame);
    assert_int_equal(trace->managed.count, 1);
    assert_null(trace->managed.items[0].function);
}

TEST(a_damaged_report_does_no_harm)
{
    struct toy_frame outer = {NULL, "outer", 5};
    struct toy_frame inner = {&outer, "inner function", 14};
    uint64_t seed = 9;
    for (int round = 0; round < 2000; round++) {
        CLEANUP(strbuf_deinit) struct strbuf report = walk(&inner);
        report.data[random_below(&seed, report.length)] = (char)random_below(&seed, 8);
        size_t length = report.length - random_below(&seed, 40);
        assert_true(trace_report((struct span){report.data, length})->managed.count <=
                    length / sizeof(struct report_item));
    }
}

TEST(frames_outside_the_last_host_are_dropped_with_the_missing_ones)
{
    CLEANUP(trace_deinit) struct trace trace = {.whole = true};
    for (uint64_t sp = 100; sp <= 500; sp += 100)
        vector_push(&trace.native, (struct native_frame){.sp = sp});
    assert_int_equal(trace_find_host(&trace, 0, 299), 1);
    assert_int_equal(trace_find_host(&trace, 2, 299), 5);
    trace_add(&trace, (struct managed_frame){.host = trace_find_host(&trace, 0, 300)});
    trace_cut(&trace);
    assert_int_equal(trace.native.count, 2);
    assert_false(trace.whole);
}

TEST(the_cache_keeps_two_generations)
{
    CLEANUP(function_cache_deinit) struct function_cache cache = {0};
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    strbuf_printf(&draft.name, "%4000s", "f");
    for (uint64_t key = 1, generations = 0; generations < 2; key++) {
        function_cache_add(&cache, key, function_create(FRAME_RUBY, &draft));
        assert_non_null(function_cache_find(&cache, 1));
        generations += function_cache_age(&cache);
        assert_true(key < 10000);
    }
    assert_null(function_cache_find(&cache, 1));
}

static int tear_down(void **state UNUSED)
{
    tracer_deinit(&tracer);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_name_that_changes_in_place_is_another_function),
        cmocka_unit_test(a_long_name_is_cut_between_characters_and_marked),
        cmocka_unit_test(a_loop_of_frames_is_cut),
        cmocka_unit_test(what_cannot_be_read_has_no_name),
        cmocka_unit_test(a_damaged_report_does_no_harm),
        cmocka_unit_test(frames_outside_the_last_host_are_dropped_with_the_missing_ones),
        cmocka_unit_test(the_cache_keeps_two_generations),
    };
    return cmocka_run_group_tests(tests, NULL, tear_down);
}

/* Where samples are placed, and that nothing is lost by cutting or by writing them. */
#include "profile/timeline.h"

#include "../unit.h"
#include "base/clock.h"
#include "formats/format.h"
#include "profile/time_range.h"
#include "profile/timeline_marks.h"
#include "profiles.h"

enum column {
    CPU,
    OFFCPU,
    REGIONS,
    MARKERS,
};

#define PERIOD 100

static void begin(struct profile *profile)
{
    profile_add_type(profile, span_of("cpu"), span_of("nanoseconds"));
    profile_add_type(profile, span_of("offcpu"), span_of("nanoseconds"));
    profile_add_type(profile, span_of("regions"), span_of("nanoseconds"));
    profile_add_type(profile, span_of("markers"), span_of("count"));
    profile->period_type = profile->types.items[CPU];
    profile->period = PERIOD;
    profile->start = SECOND;
}

static void add(struct profile *profile, int64_t end, const char *names, enum frame_kind kind,
                enum column column, int64_t value)
{
    struct sample sample = {.time = SECOND + end};
    struct span rest = span_of(names);
    for (struct span name; span_split(&rest, ';', &name);) {
        struct frame frame = {profile_add_string(profile, name), .kind = kind};
        sample.stack = profile_add_stack(profile, sample.stack, profile_add_frame(profile, frame));
    }
    value_add(&profile_add_sample(profile, sample)[column], value);
}

static void assert_stretch(const struct stretch *stretch, int64_t from, int64_t to, int activity)
{
    assert_int_equal(stretch->begin, from);
    assert_int_equal(stretch->end, to);
    assert_int_equal(stretch->activity, activity);
}

TEST(a_measured_wait_keeps_its_place_among_ticks)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    begin(&profile);
    add(&profile, 1030, "f", FRAME_RUBY, CPU, PERIOD);
    add(&profile, 1000, "f;[wait: GVL]", FRAME_RUBY, OFFCPU, 850);
    add(&profile, 100, "f", FRAME_RUBY, CPU, PERIOD);
    add(&profile, 1500, "f;" MARKER_GC ";mark", FRAME_NATIVE, CPU, PERIOD);
    add(&profile, 1605, "f;" MARKER_GC, FRAME_NATIVE, CPU, PERIOD);
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    timeline_build(&profile, &timeline);
    const struct stretch *code = timeline.lanes.items[0].tracks[TRACK_CODE].items;
    assert_stretch(&code[0], 0, 100, FRAME_RUBY);
    assert_stretch(&code[1], 150, 1000, ACTIVITY_WAIT + WAIT_GVL);
    assert_stretch(&code[2], 1000, 1100, FRAME_RUBY);  /* it gives way, and makes that up */
    assert_stretch(&code[3], 1400, 1505, ACTIVITY_GC); /* the next tick was late */
    CLEANUP(vector_deinit) mark_vector marks = {0};
    assert_true(timeline_marks(&timeline, &timeline.lanes.items[0], &marks));
    assert_int_equal(marks.count, 2);
    assert_true(marks.items[0].kind == MARK_LOCK && span_is(marks.items[0].name, "GVL"));
    assert_true(marks.items[1].kind == MARK_GC && marks.items[1].end == 1605);
}

TEST(a_short_gap_ends_a_wait_but_not_its_callers)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    begin(&profile);
    add(&profile, 200, "f;g;[wait: disk]", FRAME_RUBY, OFFCPU, 200);
    add(&profile, 500, "f;g;[wait: disk]", FRAME_PYTHON, OFFCPU, 200);
    add(&profile, 900, "f;h", FRAME_RUBY, CPU, PERIOD);
    add(&profile, 5000, "f", FRAME_RUBY, CPU, PERIOD);
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    timeline_build(&profile, &timeline);
    CLEANUP(vector_deinit) timed_call_vector calls = {0};
    assert_true(timeline_nest(&timeline, timeline.lanes.items[0].tracks[TRACK_CODE], 9, 9, &calls));
    static const int64_t expected[][3] = {{0, 900, 0},   {0, 500, 1},   {0, 200, 2},
                                          {300, 500, 2}, {800, 900, 1}, {4900, 5000, 0}};
    assert_int_equal(calls.count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < calls.count; i++) {
        int64_t found[] = {calls.items[i].begin, calls.items[i].end, calls.items[i].depth};
        assert_memory_equal(found, expected[i], sizeof(found));
    }
}

TEST(the_pieces_of_a_wait_or_a_collection_are_one_mark)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    begin(&profile);
    add(&profile, 500, "f;[wait: disk]", FRAME_RUBY, OFFCPU, 500);
    add(&profile, 900, "f;read;[wait: disk]", FRAME_RUBY, OFFCPU, 400);
    add(&profile, 1200, "f;read;[wait: disk]", FRAME_RUBY, OFFCPU, 299);
    add(&profile, 1300, "f;" MARKER_GC, FRAME_RUBY, CPU, PERIOD);
    add(&profile, 1600, "f;" MARKER_GC, FRAME_RUBY, CPU, PERIOD);
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    timeline_build(&profile, &timeline);
    CLEANUP(vector_deinit) mark_vector marks = {0};
    assert_true(timeline_marks(&timeline, &timeline.lanes.items[0], &marks));
    static const int64_t expected[][3] = {
        {0, 900, MARK_WAIT}, {901, 1200, MARK_WAIT}, {1200, 1600, MARK_GC}};
    assert_int_equal(marks.count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < marks.count; i++) {
        int64_t found[] = {marks.items[i].begin, marks.items[i].end, marks.items[i].kind};
        assert_memory_equal(found, expected[i], sizeof(found));
    }
}

TEST(regions_of_one_name_are_apart_if_any_time_lies_between)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    begin(&profile);
    add(&profile, 10, "a;b", FRAME_MARKER, REGIONS, 10);
    add(&profile, 11, "a", FRAME_MARKER, REGIONS, 1);
    add(&profile, 20, "a;b", FRAME_MARKER, REGIONS, 9);
    add(&profile, 30, "a", FRAME_MARKER, REGIONS, 9);
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    timeline_build(&profile, &timeline);
    CLEANUP(vector_deinit) mark_vector marks = {0};
    assert_true(timeline_marks(&timeline, &timeline.lanes.items[0], &marks));
    static const int64_t expected[][3] = {{0, 20, 0}, {0, 10, 1}, {11, 20, 1}, {21, 30, 0}};
    assert_int_equal(marks.count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < marks.count; i++) {
        int64_t found[] = {marks.items[i].begin, marks.items[i].end, marks.items[i].depth};
        assert_memory_equal(found, expected[i], sizeof(found));
    }
}

/* Were all its frames walked for each sample, this would take 10^10 steps. */
TEST(a_vast_stack_costs_a_sample_only_its_outer_frames)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    begin(&profile);
    uint32_t stack = 0;
    for (size_t i = 0; i < 1000000; i++)
        stack = profile_add_stack(&profile, stack, profile_add_marker(&profile, MARKER_GC));
    for (int64_t i = 1; i <= 3000; i++) {
        profile_add_sample(&profile, (struct sample){stack, .time = SECOND + i * 200})[CPU] = 100;
        profile_add_sample(&profile, (struct sample){stack, .time = 2 * SECOND + i})[REGIONS] = 1;
    }
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    timeline_build(&profile, &timeline);
    const struct stretch *code = timeline.lanes.items[0].tracks[TRACK_CODE].items;
    assert_int_equal(timeline_bridge(&timeline, code, code + 1), TIMELINE_OUTER_FRAMES);
    CLEANUP(vector_deinit) mark_vector marks = {0};
    assert_true(timeline_marks(&timeline, &timeline.lanes.items[0], &marks));
    assert_int_equal(marks.count, 1 + MOST_REGION_DEPTH);
    assert_int_equal(marks.items[0].count, 3000);
}

/* Overlapping, before the start, negative, and at the ends of the range of numbers. */
static void fill_wildly(struct profile *profile, uint64_t *seed, int64_t scale)
{
    static const char *const stacks[] = {"", "a", "a;b", "a;[wait: disk]", MARKER_GC};
    begin(profile);
    for (uint64_t left = random_below(seed, 60); left--;) {
        add(profile, ((int64_t)random_below(seed, 1000) - 20) * scale,
            stacks[random_below(seed, ARRAY_SIZE(stacks))], random_below(seed, FRAME_KIND_COUNT),
            random_below(seed, 4), ((int64_t)random_below(seed, 100) - 5) * scale / 8);
    }
}

TEST(stretches_never_overlap_and_ranges_add_up)
{
    for (uint64_t round = 0, seed = 1; round < 300; round++) {
        int64_t scale = round % 3 ? 8 : INT64_MAX / 1001;
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_wildly(&profile, &seed, scale);
        CLEANUP(timeline_deinit) struct timeline timeline = {0};
        timeline_build(&profile, &timeline);
        assert_int_equal(timeline.stretches.count, profile.samples.count);
        vector_for_each(own, &timeline.stretches) {
            assert_true(0 <= own->begin && own->begin <= own->end && own->end <= timeline.duration);
            assert_true(own == timeline.stretches.items || own[-1].track != own->track ||
                        own[-1].end <= own->begin);
        }
        int64_t middle = 1 + (int64_t)random_below(&seed, 1000) * scale;
        CLEANUP(profile_deinit) struct profile first = {0};
        CLEANUP(profile_deinit) struct profile second = {0};
        assert_ok(time_range_cut((struct time_range){0, middle}, &profile, &first));
        assert_ok(time_range_cut((struct time_range){middle, INT64_MAX}, &profile, &second));
        for (size_t i = 0; i < profile.types.count; i++)
            assert_int_equal(profile_total(&first, i) + profile_total(&second, i),
                             profile_total(&profile, i));
    }
}

TEST(both_timed_formats_read_back_every_sample)
{
    for (uint64_t round = 0, seed = 2; round < 200; round++) {
        const struct format *format = round % 2 ? &firefox_format : &trace_event_format;
        CLEANUP(profile_deinit) struct profile profile = {0};
        if (round % 5)
            fill_wildly(&profile, &seed, round % 3 ? 8 : INT64_MAX / 1001);
        else
            fill_at_random(&profile, round);
        profile.types.items[0].grain = (int64_t)round;
        CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
        CLEANUP(profile_deinit) struct profile copy = {0};
        assert_ok(format_write(format, &profile, NULL, &bytes));
        assert_ok(format_read(strbuf_span(&bytes), &(struct read_limits){.keeps_times = true}, NULL,
                              &copy));
        assert_int_equal(copy.types.count, profile.types.count);
        assert_int_equal(copy.types.items[0].grain, round);
        assert_int_equal(profile_has_times(&copy), profile_has_times(&profile));
        for (size_t i = 0; i < profile.types.count; i++)
            assert_int_equal(profile_total(&copy, i), profile_total(&profile, i));
    }
}

TEST(a_range_reads_as_it_is_written)
{
    struct time_range range;
    assert_ok(time_range_parse("1m..3600.000000001", &range));
    assert_string_equal(time_range_format(range).text, "60s..3600.000000001s");
    assert_ok(time_range_parse("..", &range));
    assert_true(time_range_is_whole(range));
    assert_fails(time_range_parse("1s..1s", &range), ERROR_USAGE, "must end after it begins");
    assert_ok(time_range_parse(" 0 .. 300ms\r\n", &range));
    assert_string_equal(time_range_format(range).text, "0s..0.3s");
    assert_ok(time_range_parse("1..2s", &range));
    assert_string_equal(time_range_format(range).text, "1s..2s");
    assert_fails(time_range_parse("1..2m", &range), ERROR_USAGE, "both ends");
    assert_fails(time_range_parse("1..1500ms", &range), ERROR_USAGE, "both ends");
    assert_fails(time_range_parse("0...2s", &range), ERROR_USAGE, "is not a range");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_measured_wait_keeps_its_place_among_ticks),
        cmocka_unit_test(a_short_gap_ends_a_wait_but_not_its_callers),
        cmocka_unit_test(the_pieces_of_a_wait_or_a_collection_are_one_mark),
        cmocka_unit_test(regions_of_one_name_are_apart_if_any_time_lies_between),
        cmocka_unit_test(a_vast_stack_costs_a_sample_only_its_outer_frames),
        cmocka_unit_test(stretches_never_overlap_and_ranges_add_up),
        cmocka_unit_test(both_timed_formats_read_back_every_sample),
        cmocka_unit_test(a_range_reads_as_it_is_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

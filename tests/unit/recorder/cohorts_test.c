#include "recorder/cohorts.h"

#include <inttypes.h>

#include "../unit.h"
#include "recorder/labels.h"

#define LIST(text) ((struct span){text, sizeof(text)})
#define NONE span_of("")
#define PYTHON (LANGUAGE_RUNTIME + FRAME_PYTHON)

static struct cohort_table table;
static struct tally tally;
static int64_t origin, now;

static int set_up(void **state UNUSED)
{
    origin = now = clock_monotonic();
    return 0;
}

static int tear_down(void **state UNUSED)
{
    cohort_table_deinit(&table);
    return 0;
}

static struct cohort *join(struct span given, struct span found)
{
    struct cohort *cohort = cohort_table_find(&table, given, found);
    cohort->users++;
    cohort->created = now;
    return cohort;
}

/* Times are in milliseconds from the start of the test. */
static void note(struct cohort *cohort, int64_t from, int64_t to, uint32_t language, bool is_sure)
{
    cohort_note(cohort, (struct presence){origin + from * MILLISECOND, origin + to * MILLISECOND,
                                          language, is_sure});
}

static void sample_build(struct cohort *cohort, const char *program, const char *build,
                         bool is_proven)
{
    struct proven_build proven = {.program = (uint64_t)*program};
    snprintf(proven.id.hex, sizeof(proven.id.hex), "%s", build);
    if (is_proven)
        builds_prove(&cohort->builds, &proven);
    struct task task = {cohort->id, .build = interner_add(&tally.names, span_of(build)) + 1};
    tally_add_task(&tally, task, program, "thread");
}

/* What the judge says, while it may wait. */
static enum ruling ruling;

static enum ruling decide(struct judge *judge UNUSED, struct span facts UNUSED, bool may_wait,
                          struct strbuf *labels)
{
    labels_add(labels, "service", span_of(ruling == RULING_WAIT ? "unknown" : "cart"));
    return ruling == RULING_WAIT && !may_wait ? RULING_KEEP : ruling;
}

static void sample(const struct cohort *cohort, uint32_t language)
{
    tally_add_task(&tally, (struct task){cohort->id, language}, "process", "thread");
}

/* Ends a window of a second, and lists its profiles as "LABELS START+DURATION;". */
static const char *take(bool is_last)
{
    struct window window = {now, now + SECOND, -origin, 10 * MILLISECOND, is_last};
    now = window.to;
    struct division division = {0};
    CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
    cohort_table_judge(&table, &window, &(struct judge){.decide = decide}, NONE);
    cohort_table_divide(&table, &window, &tally, &division);
    cohort_table_collect(&table, &division, &profiles);
    tally_deinit(&tally);
    static struct strbuf text;
    strbuf_set_length(&text, 0);
    vector_for_each(entry, &profiles) {
        struct span rest = strbuf_span(&entry->labels);
        for (struct span key, value; labels_next(&rest, &key, &value);)
            strbuf_printf(&text, "%s ", value.data);
        strbuf_printf(&text, "%" PRId64 "+%" PRId64 ";", entry->profile.start / MILLISECOND,
                      entry->profile.duration / MILLISECOND);
    }
    return strbuf_text(&text);
}

TEST(labels_that_would_make_one_series_make_one_cohort)
{
    struct cohort *cart = join(NONE, LIST("service=cart\0version=1"));
    assert_ptr_equal(join(NONE, LIST("version=1\0service=cart\0service=sh")), cart);
    assert_ptr_equal(join(LIST("version=1"), LIST("service=cart\0version=2")), cart);
    assert_ptr_not_equal(join(NONE, LIST("service=cart\0version=2")), cart);
}

TEST(a_profile_lasts_while_there_is_a_process_even_an_idle_one)
{
    struct cohort *cart = join(NONE, LIST("service=cart"));
    sample(cart, PYTHON);
    note(cart, 700, 1000, PYTHON, true);
    assert_string_equal(take(false), "cart python 700+300;");
    note(cart, 700, 2000, PYTHON, true);
    assert_string_equal(take(false), "cart python 1000+1000;");
    note(cart, 700, 2250, PYTHON, true);
    cart->users--;
    assert_string_equal(take(false), "cart python 2000+250;");
    assert_int_equal(table.by_labels.count, 0);
}

TEST(samples_from_before_the_runtime_wait_for_its_language)
{
    struct cohort *cart = join(NONE, LIST("service=cart"));
    sample(cart, LANGUAGE_UNDECIDED);
    note(cart, 990, 1000, LANGUAGE_NATIVE, false);
    assert_string_equal(take(false), "");
    sample(cart, LANGUAGE_UNDECIDED);
    sample(cart, PYTHON);
    note(cart, 990, 2000, PYTHON, true);
    assert_string_equal(take(false), "cart python 990+10;cart python 1000+1000;");
    sample(cart, LANGUAGE_UNDECIDED);
    note(cart, 0, 3000, LANGUAGE_NATIVE, false);
    assert_string_equal(take(false), "cart python 2000+1000;");
}

TEST(profiles_that_waited_are_joined_though_only_one_has_markers)
{
    struct cohort *cart = join(NONE, LIST("service=cart"));
    sample_build(cart, "sh", "51", false);
    sample_build(cart, "cart", "c1", false);
    note(cart, 0, 1000, LANGUAGE_NATIVE, false);
    struct division division = {0};
    CLEANUP(service_profiles_deinit) service_profile_vector profiles = {0};
    cohort_table_divide(&table, &(struct window){now, now + SECOND, 0, 1}, &tally, &division);
    assert_int_equal(division.portions.count, 2);
    struct gauge_columns columns =
        gauges_add_types(&(struct gauges){0}, &division.portions.items[1].entry.profile);
    gauge_columns_add(&columns, (struct sample){0}, GAUGE_MARKER, 1, 7);
    cart->is_sure = true;
    cohort_table_collect(&table, &division, &profiles);
    tally_deinit(&tally);
    assert_int_equal(profiles.count, 1);
    assert_int_equal(profiles.items[0].profile.types.count, 3);
    assert_int_equal(profile_total(&profiles.items[0].profile, 2), 7);
}

TEST(they_wait_neither_for_long_nor_past_the_end)
{
    struct cohort *cart = join(NONE, LIST("service=cart"));
    note(cart, 0, 1000, LANGUAGE_GO, false);
    assert_string_equal(take(false), "");
    assert_string_equal(take(false), "cart go 0+1000;");
    note(join(NONE, LIST("service=mail")), 2000, 3000, LANGUAGE_NATIVE, false);
    assert_string_equal(take(true), "mail native 2000+1000;");
}

TEST(proven_languages_are_kept_apart_unless_one_is_given)
{
    struct span given[] = {NONE, LIST("language=c")};
    const char *expected[] = {"cart native 0+1000;cart python 0+1000;", "c cart 1000+1000;"};
    for (int i = 0; i < 2; i++) {
        struct cohort *cart = join(given[i], LIST("service=cart"));
        sample(cart, LANGUAGE_NATIVE);
        sample(cart, PYTHON);
        note(cart, 0, 5000, PYTHON, true);
        assert_string_equal(take(false), expected[i]);
    }
}

TEST(beyond_the_limit_there_is_one_more_until_room_is_made)
{
    for (int i = 0; i < MAX_COHORTS + 10; i++) {
        CLEANUP(freep) char *label = xasprintf("version=%d", i);
        struct cohort *cohort =
            cohort_table_find(&table, NONE, (struct span){label, strlen(label) + 1});
        assert_int_equal(cohort->id == table.overflow, i >= MAX_COHORTS);
        assert_string_equal(cohort->labels.data, i < MAX_COHORTS ? label : "service=[other]");
    }
    assert_int_equal(table.by_labels.count, MAX_COHORTS + 1);
    take(true);
    assert_string_equal(join(NONE, LIST("version=new"))->labels.data, "version=new");
}

TEST(only_a_proven_build_is_a_version_and_helpers_share_it)
{
    struct cohort *cart = join(NONE, LIST("service=cart"));
    sample_build(cart, "sed", "51", false);
    sample_build(cart, "cart", "c1", false);
    note(cart, 0, 1000, LANGUAGE_NATIVE, false);
    assert_string_equal(take(false), "");
    sample_build(cart, "cart", "c1", true);
    note(cart, 0, 2000, LANGUAGE_NATIVE, true);
    assert_string_equal(take(false), "cart c1 native 0+1000;cart c1 native 1000+1000;");
    sample_build(cart, "cart", "c1", true);
    sample_build(cart, "cart", "c2", true);
    note(cart, 0, 3000, LANGUAGE_NATIVE, true);
    assert_string_equal(take(false), "cart c1 native 2000+1000;cart c2 native 2000+1000;");
    note(cart, 0, 4000, LANGUAGE_NATIVE, true);
    assert_string_equal(take(false), "cart c2 native 3000+1000;");
}

TEST(a_collection_of_programs_has_no_version_but_many_builds_of_one_do)
{
    struct cohort *jobs = join(NONE, LIST("service=jobs"));
    for (char build[] = "a"; *build <= 'z'; build[0]++)
        sample_build(jobs, "cc", build, true);
    assert_string_equal(builds_choose(&jobs->builds, "y"), "y");
    sample_build(jobs, "ld", "1", true);
    sample_build(jobs, "xz", "2", true);
    note(jobs, 0, 1000, LANGUAGE_NATIVE, true);
    assert_string_equal(take(false), "jobs native 0+1000;");
}

static void sample_provisional(struct span facts, int64_t to)
{
    struct cohort *cohort = cohort_table_find_provisional(&table, NONE, facts);
    cohort->created = origin;
    sample(cohort, PYTHON);
    note(cohort, 0, to, PYTHON, true);
}

TEST(samples_that_waited_for_a_ruling_count_their_time_once)
{
    ruling = RULING_WAIT;
    sample_provisional(LIST("program=a"), 1000);
    sample_provisional(LIST("program=b"), 600);
    assert_string_equal(take(false), "");
    ruling = RULING_KEEP;
    sample_provisional(LIST("program=a"), 2000);
    sample_provisional(LIST("program=c"), 1500);
    assert_string_equal(take(false), "cart python 0+1000;cart python 1000+1000;");
    assert_int_equal(table.by_labels.count, 0);
}

TEST(they_are_dropped_if_excluded_and_wait_only_so_long)
{
    ruling = RULING_WAIT;
    sample_provisional(LIST("program=a"), 1000);
    assert_string_equal(take(false), "");
    ruling = RULING_EXCLUDE;
    sample_provisional(LIST("program=a"), 2000);
    assert_string_equal(take(false), "");
    assert_int_equal(table.by_labels.count, 0);
    ruling = RULING_WAIT;
    sample_provisional(LIST("program=a"), 3000);
    while (now + SECOND < origin + RULING_PATIENCE)
        assert_string_equal(take(false), "");
    assert_string_equal(take(false), "unknown python 2000+1000;");
}

#define FRESH(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        FRESH(labels_that_would_make_one_series_make_one_cohort),
        FRESH(a_profile_lasts_while_there_is_a_process_even_an_idle_one),
        FRESH(samples_from_before_the_runtime_wait_for_its_language),
        FRESH(profiles_that_waited_are_joined_though_only_one_has_markers),
        FRESH(they_wait_neither_for_long_nor_past_the_end),
        FRESH(proven_languages_are_kept_apart_unless_one_is_given),
        FRESH(beyond_the_limit_there_is_one_more_until_room_is_made),
        FRESH(only_a_proven_build_is_a_version_and_helpers_share_it),
        FRESH(a_collection_of_programs_has_no_version_but_many_builds_of_one_do),
        FRESH(samples_that_waited_for_a_ruling_count_their_time_once),
        FRESH(they_are_dropped_if_excluded_and_wait_only_so_long),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

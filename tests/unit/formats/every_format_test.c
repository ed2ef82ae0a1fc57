/* What must hold of every format, tried on tests/fixtures and on random profiles. */
#include <fcntl.h>
#include <glob.h>

#include "../profile/profiles.h"
#include "../unit.h"
#include "base/compress.h"
#include "base/file.h"
#include "formats/format.h"
#include "profile/merge.h"

static const struct format *const formats[] = {
#define FORMAT(name) &name##_format,
#include "formats/formats.def"
#undef FORMAT
};

static void read_back(const struct format *format, const struct profile *profile, const char *type,
                      struct profile *copy)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    struct read_report report;
    assert_ok(format_write(format, profile, &(struct write_options){type}, &bytes));
    assert_ok(format_read(strbuf_span(&bytes), NULL, &report, copy));
    assert_ptr_equal(report.format, format);
}

/* Every stack of names, with its value. */
static char *stacks_of(const struct profile *profile, const char *type)
{
    struct strbuf text = {0};
    assert_ok(format_write(&folded_format, profile, &(struct write_options){type}, &text));
    return strbuf_detach(&text);
}

TEST(writing_then_reading_keeps_every_stack_and_value)
{
    uint64_t seed = 6;
    for (int round = 0; round < 40; round++) {
        static const char *const names[] = {"main",  "a b", "std::map<int, int>::at",
                                            "\"q\\", "é🔥",  "7"};
        CLEANUP(profile_deinit) struct profile profile = {0};
        for (uint64_t left = 1 + random_below(&seed, 60); left--;) {
            CLEANUP(strbuf_deinit) struct strbuf stack = {0};
            for (uint64_t depth = 1 + random_below(&seed, 12); depth--;)
                strbuf_printf(&stack, "%s%s", names[random_below(&seed, ARRAY_SIZE(names))],
                              depth ? ";" : "");
            add_named_stack(&profile, stack.data,
                            1 + (int64_t)random_below(&seed, UINT64_C(1) << round));
        }
        CLEANUP(freep) char *expected = stacks_of(&profile, NULL);
        for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
            if (!formats[i]->read || !formats[i]->write)
                continue;
            CLEANUP(profile_deinit) struct profile copy = {0};
            read_back(formats[i], &profile, NULL, &copy);
            CLEANUP(freep) char *found = stacks_of(&copy, NULL);
            assert_string_equal(found, expected);
        }
    }
}

TEST(reading_files_into_a_sum_is_merging_them_in_any_order)
{
    for (uint64_t seed = 0; seed < 60; seed += 3) {
        CLEANUP(profile_deinit) struct profile merged = {0};
        CLEANUP(profile_deinit) struct profile sum = {0};
        for (uint64_t i = 0; i < 3; i++) {
            CLEANUP(profile_deinit) struct profile forwards = {0};
            CLEANUP(profile_deinit) struct profile backwards = {0};
            CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
            fill_at_random(&forwards, seed + i);
            fill_at_random(&backwards, seed + 2 - i);
            assert_ok(profile_merge(&merged, &forwards));
            assert_ok(format_write(&pprof_format, &backwards, NULL, &bytes));
            assert_ok(format_read_more(strbuf_span(&bytes), NULL, NULL, &sum));
        }
        assert_same_profile(&merged, &sum);
    }
}

TEST(every_writer_takes_a_very_deep_stack)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_deep_stack(&profile, 100000);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
        CLEANUP(profile_deinit) struct profile copy = {0};
        if (formats[i]->write && formats[i]->read) {
            read_back(formats[i], &profile, NULL, &copy);
            assert_int_equal(copy.stacks.count, 100000);
        } else if (formats[i]->write) {
            assert_ok(format_write(formats[i], &profile, NULL, &bytes));
        }
    }
}

static void try_mutations(struct span original, uint64_t *seed)
{
    for (int round = 0; round < 300; round++) {
        size_t length = round % 4 ? original.length : random_below(seed, original.length);
        CLEANUP(freep) char *bytes = xmalloc(length);
        memcpy(bytes, original.data, length);
        for (int changes = round % 4; changes--;)
            bytes[random_below(seed, length)] =
                (char)(round % 2 ? random_next(seed) : (uint64_t)bytes[random_below(seed, length)]);
        CLEANUP(profile_deinit) struct profile profile = {0};
        CLEANUP(error_destroyp)
        struct error *error = format_read((struct span){bytes, length}, NULL, NULL, &profile);
        if (error)
            assert_true(*error->message && error->kind != ERROR_SYSTEM);
        vector_for_each(sample, &profile.samples)
            assert_in_range(sample->stack, 0, profile.stacks.count);
    }
}

TEST(every_reader_has_a_fixture_and_survives_damage_to_it)
{
    glob_t found;
    assert_int_equal(glob("tests/fixtures/*/*", 0, NULL, &found), 0);
    CLEANUP(map_deinit) struct map covered = {0};
    uint64_t seed = 7;
    for (size_t i = 0; i < found.gl_pathc; i++) {
        CLEANUP(strbuf_deinit) struct strbuf stored = {0};
        CLEANUP(strbuf_deinit) struct strbuf inflated = {0};
        assert_ok(file_read_at(AT_FDCWD, found.gl_pathv[i], MiB(1), &stored));
        bool compressed = is_compressed(strbuf_span(&stored));
        if (compressed)
            assert_ok(decompress(strbuf_span(&stored), MiB(16), &inflated));
        struct span bytes = strbuf_span(compressed ? &inflated : &stored);
        CLEANUP(profile_deinit) struct profile profile = {0};
        struct read_report report = {0};
        error_destroy(format_read(bytes, NULL, &report, &profile));
        map_put(&covered, (uintptr_t)report.format);
        try_mutations(bytes, &seed);
    }
    globfree(&found);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (formats[i]->read && !map_find(&covered, (uintptr_t)formats[i]))
            fail_msg("no fixture is read as %s", formats[i]->name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_then_reading_keeps_every_stack_and_value),
        cmocka_unit_test(reading_files_into_a_sum_is_merging_them_in_any_order),
        cmocka_unit_test(every_writer_takes_a_very_deep_stack),
        cmocka_unit_test(every_reader_has_a_fixture_and_survives_damage_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

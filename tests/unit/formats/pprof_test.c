#include "formats/pprof.h"

#include "../profile/profiles.h"
#include "../unit.h"
#include "base/compress.h"
#include "base/protobuf.h"

static void write_plain(const struct profile *profile, struct strbuf *plain)
{
    CLEANUP(strbuf_deinit) struct strbuf packed = {0};
    assert_ok(format_write(&pprof_format, profile, NULL, &packed));
    assert_ok(decompress(strbuf_span(&packed), SIZE_MAX, plain));
}

static void assert_round_trip(const struct profile *profile)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    CLEANUP(profile_deinit) struct profile read = {0};
    assert_ok(format_write(&pprof_format, profile, NULL, &bytes));
    assert_ok(format_read(strbuf_span(&bytes), NULL, NULL, &read));
    assert_same_profile(profile, &read);
}

/* From a buffer of exactly that size, so that a sanitizer sees any read past the end. */
static struct error *try_reading(struct span bytes, const struct read_limits *limits)
{
    CLEANUP(freep) char *copy = xmalloc(bytes.length);
    memcpy(copy, bytes.data, bytes.length);
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(format_read((struct span){copy, bytes.length}, limits, NULL, &profile));
    assert_round_trip(&profile);
    return NULL;
}

TEST(writing_then_reading_keeps_the_whole_model)
{
    for (uint64_t seed = 0; seed < 300; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        assert_round_trip(&profile);
    }
}

TEST(every_truncation_is_an_error)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(strbuf_deinit) struct strbuf plain = {0};
    fill_at_random(&profile, 5);
    write_plain(&profile, &plain);
    for (size_t length = 0; length < plain.length; length++)
        assert_fails(try_reading((struct span){plain.data, length}, NULL), ERROR_INPUT, "");
    assert_fails(try_reading((struct span){plain.data, plain.length - 1}, NULL), ERROR_INPUT,
                 "cut short or damaged at byte");
}

TEST(a_mutated_file_is_refused_or_makes_a_sound_profile)
{
    size_t refused = 0;
    uint64_t seed = 1;
    for (uint64_t round = 0; round < 2000; round++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        CLEANUP(strbuf_deinit) struct strbuf plain = {0};
        fill_at_random(&profile, round % 20);
        write_plain(&profile, &plain);
        for (uint64_t changes = 1 + random_below(&seed, 3); changes--;)
            plain.data[random_below(&seed, plain.length)] = (char)random_next(&seed);
        CLEANUP(error_destroyp) struct error *error = try_reading(strbuf_span(&plain), NULL);
        refused += error != NULL;
    }
    assert_in_range(refused, 1000, 1990);
}

TEST(limits_are_exact_and_named)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    add_deep_stack(&profile, 100000);
    const struct format *formats[] = {&pprof_format, &folded_format};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        strbuf_set_length(&bytes, 0);
        assert_ok(format_write(formats[i], &profile, NULL, &bytes));
        struct span file = strbuf_span(&bytes);
        assert_ok(try_reading(file, &(struct read_limits){.depth = 100000, .stacks = 100000}));
        assert_fails(try_reading(file, &(struct read_limits){.depth = 99999}), ERROR_TOO_LARGE,
                     "99,999 frames");
        assert_fails(try_reading(file, &(struct read_limits){.stacks = 99999}), ERROR_TOO_LARGE,
                     "99,999 distinct");
    }
}

/* A message whose fields are the numbers given, counting from 1. */
#define add_message(out, number, ...)                         \
    do {                                                      \
        const uint64_t values_[] = {__VA_ARGS__};             \
        size_t start_ = pb_begin(out, number);                \
        for (uint32_t i_ = 0; i_ < ARRAY_SIZE(values_); i_++) \
            pb_add_number(out, i_ + 1, values_[i_]);          \
        pb_end(out, start_);                                  \
    } while (0)

static void begin_foreign_file(struct strbuf *out)
{
    static const char *const strings[] = {"", "cpu", "ns", "/usr/lib/libx.so"};
    strbuf_set_length(out, 0);
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
        pb_add_bytes(out, PROFILE_STRING, span_of(strings[i]));
    add_message(out, PROFILE_SAMPLE_TYPE, 1, 2);
}

TEST(frames_without_symbols_are_named_by_their_place)
{
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    begin_foreign_file(&file);
    add_message(&file, PROFILE_SAMPLE, UINT64_MAX, 5);
    add_message(&file, PROFILE_SAMPLE, 1, 6);
    add_message(&file, PROFILE_SAMPLE, 2, 7);
    add_message(&file, PROFILE_LOCATION, UINT64_MAX, 9, 0x7f0123);
    add_message(&file, PROFILE_LOCATION, 1, 0, 0xabc);
    add_message(&file, PROFILE_LOCATION, 2);
    add_message(&file, PROFILE_MAPPING, 9, 0x7f0000, 0x800000, 0x2000, 3);
    CLEANUP(profile_deinit) struct profile profile = {0};
    assert_ok(format_read(strbuf_span(&file), NULL, NULL, &profile));
    CLEANUP(strbuf_deinit) struct strbuf folded = {0};
    assert_ok(format_write(&folded_format, &profile, NULL, &folded));
    assert_string_equal(strbuf_text(&folded), "0xabc 6\n[unknown] 7\nlibx.so+0x2123 5\n");
}

TEST(a_type_that_is_listed_twice_keeps_both_columns)
{
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    begin_foreign_file(&file);
    add_message(&file, PROFILE_SAMPLE_TYPE, 1, 2);
    CLEANUP(profile_deinit) struct profile profile = {0};
    assert_ok(format_read(strbuf_span(&file), NULL, NULL, &profile));
    assert_string_equal(profile_text(&profile, vector_last(&profile.types).name), "cpu#2");
}

TEST(faults_name_the_place_and_the_cause)
{
    static const struct {
        uint32_t number;
        uint64_t first, second;
        const char *message;
    } cases[] = {
        {PROFILE_SAMPLE, 8, 1, "sample at byte 41: there is no location with the id 8"},
        {PROFILE_SAMPLE, 1, 0, "it has 0 values, but there are 1 sample types"},
        {PROFILE_LOCATION, 1, 0, "the id 1 is used twice"},
        {PROFILE_FUNCTION, 0, 1, "function at byte 41: it has no id"},
        {PROFILE_FUNCTION, 1, 4, "string 4 of only 4"},
    };
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        begin_foreign_file(&file);
        add_message(&file, PROFILE_LOCATION, 1);
        add_message(&file, cases[i].number, cases[i].first, cases[i].second);
        assert_fails(try_reading(strbuf_span(&file), NULL), ERROR_INPUT, cases[i].message);
    }
}

TEST(joined_files_are_refused_since_their_ids_would_mix)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    add_named_stack(&profile, "a", 1);
    for (profile.start = 0; profile.start < 2; profile.start++) {
        strbuf_set_length(&bytes, 0);
        write_plain(&profile, &bytes);
        write_plain(&profile, &bytes);
        assert_fails(try_reading(strbuf_span(&bytes), NULL), ERROR_INPUT,
                     profile.start ? "a second pprof profile" : "used twice");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(writing_then_reading_keeps_the_whole_model),
        cmocka_unit_test(every_truncation_is_an_error),
        cmocka_unit_test(a_mutated_file_is_refused_or_makes_a_sound_profile),
        cmocka_unit_test(limits_are_exact_and_named),
        cmocka_unit_test(frames_without_symbols_are_named_by_their_place),
        cmocka_unit_test(a_type_that_is_listed_twice_keeps_both_columns),
        cmocka_unit_test(faults_name_the_place_and_the_cause),
        cmocka_unit_test(joined_files_are_refused_since_their_ids_would_mix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

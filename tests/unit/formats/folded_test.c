#include "../profile/profiles.h"
#include "../unit.h"
#include "formats/format.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

static struct read_report assert_reads_as(struct span input, const char *expected)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    struct read_report report = {0};
    assert_ok(format_read(input, NULL, &report, &profile));
    assert_ptr_equal(report.format, &folded_format);
    assert_ok(format_write(&folded_format, &profile, NULL, &text));
    assert_string_equal(strbuf_text(&text), expected);
    return report;
}

TEST(files_as_people_have_them_read_like_clean_ones)
{
    const struct span inputs[] = {
        BYTES("a;😀 c 3"),
        BYTES("\n\na;😀 c 1\r\n\r\n  a;😀 c\t2.0  \r\n"),
        BYTES("\xef\xbb\xbf# made in 2020\n#v 2\n// 5\na;😀 c 3e0\n"),
        BYTES("\xff\xfe"
              "a\0;\0\x3d\xd8\x00\xde \0c\0 \0003\0"),
        BYTES("\xfe\xff\0a\0;\xd8\x3d\xde\x00\0 \0c\0 \0003"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
        assert_int_equal(assert_reads_as(inputs[i], "a;😀 c 3\n").skipped_lines, 0);
}

TEST(a_line_shares_only_whole_names_with_the_one_before)
{
    assert_reads_as(
        BYTES("a;b;c 1\na;bb;c 2\na;b 4\na;b;c;d 8\na;b; 16\na;;c 32\nab;c 64\ra 128\r"),
        "a 128\na;[unknown];c 32\na;b 20\na;b;c 1\na;b;c;d 8\na;bb;c 2\nab;c 64\n");
}

TEST(counts_may_be_fractional_negative_or_huge)
{
    assert_reads_as(BYTES("b 2\na 0.1\na 0.2\nc -1.5\nb 1"), "a 0.3\nb 3\nc -1.5\n");
    assert_reads_as(BYTES("a 9223372036854775807"), "a 9223372036854775807\n");
}

TEST(skipped_lines_are_counted)
{
    struct read_report report =
        assert_reads_as(BYTES("a 1\n\nb\nb 1e999\n#<Class:A>#x 1\nc;;d 1\n 4\ne 1"),
                        "#<Class:A>#x 1\n[no stack] 4\na 1\nc;[unknown];d 1\ne 1\n");
    assert_int_equal(report.skipped_lines, 2);
    assert_int_equal(report.first_skipped_line, 3);
}

TEST(other_text_is_not_taken_for_stacks)
{
    static const char *const inputs[] = {
        "Dear reader,\nthis is page 1\nof many.\n",
        "{\n\"a\": 1\n}",
        "1 2\n3 4\n",
        "# only a comment\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(inputs); i++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        assert_fails(format_read(span_of(inputs[i]), NULL, NULL, &profile), ERROR_INPUT,
                     "not a profile in a known format (");
    }
}

TEST(what_we_write_reads_back_the_same_whatever_the_names)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        CLEANUP(profile_deinit) struct profile profile = {0};
        fill_at_random(&profile, seed);
        add_named_stack(&profile, "# no comment;two\nlines", 1);
        CLEANUP(strbuf_deinit) struct strbuf text = {0};
        assert_ok(format_write(&folded_format, &profile, NULL, &text));
        assert_null(strchr(strbuf_text(&text), '\x1b'));
        assert_reads_as(strbuf_span(&text), strbuf_text(&text));
        CLEANUP(profile_deinit) struct profile read = {0};
        assert_ok(format_read(strbuf_span(&text), NULL, NULL, &read));
        assert_int_equal(profile_total(&read, 0), profile_total(&profile, 0));
    }
}

TEST(output_that_would_fill_the_memory_is_refused)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    add_deep_stack(&profile, 40000);
    for (uint32_t stack = 1; stack <= profile.stacks.count; stack++)
        *profile_add_sample(&profile, (struct sample){stack}) = 1;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    assert_fails(format_write(&folded_format, &profile, NULL, &text), ERROR_TOO_LARGE, "1.00 GiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(files_as_people_have_them_read_like_clean_ones),
        cmocka_unit_test(a_line_shares_only_whole_names_with_the_one_before),
        cmocka_unit_test(counts_may_be_fractional_negative_or_huge),
        cmocka_unit_test(skipped_lines_are_counted),
        cmocka_unit_test(other_text_is_not_taken_for_stacks),
        cmocka_unit_test(what_we_write_reads_back_the_same_whatever_the_names),
        cmocka_unit_test(output_that_would_fill_the_memory_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

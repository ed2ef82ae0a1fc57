#include "cli/options.h"

#include "../unit.h"
#include "base/clock.h"

struct settings {
    bool quiet;
    const char *output;
    text_vector labels;
    int64_t rate, max_age;
};

static const struct option_spec specs[] = {
    {"quiet", 'q', OPTION_SWITCH, offsetof(struct settings, quiet), .help = "Say less"},
    {"output", 'o', OPTION_TEXT, offsetof(struct settings, output), "FILE", "out", "Where"},
    {"label", 0, OPTION_LIST, offsetof(struct settings, labels), "K=V", NULL, "A label"},
    {"rate", 'F', OPTION_INTEGER, offsetof(struct settings, rate), "HZ", "99", "How often"},
    {"max-age", 0, OPTION_DURATION, offsetof(struct settings, max_age), "TIME", NULL, "How long"},
    {0},
};

static const struct option_group groups[] = {{specs}, {0}};

struct call {
    struct option_rules rules;
    struct settings settings;
    struct parsed_arguments parsed;
};

static void call_deinit(struct call *call)
{
    options_deinit(&call->rules, &call->settings);
    vector_deinit(&call->parsed.operands);
    *call = (struct call){call->rules};
}

static struct error *parse_words(struct call *call, char *const *words)
{
    call_deinit(call);
    return options_parse(&call->rules, words, &call->settings, &call->parsed);
}

#define parse(call, ...) parse_words(call, (char *[]){__VA_ARGS__, NULL})

TEST(flags_come_in_every_spelling_and_the_last_wins)
{
    CLEANUP(call_deinit) struct call call = {{groups}};
    assert_ok(parse(&call, "a", "-F1", "--rate=2", "-q", "--label", "x=1", "--label=y=2", "-",
                    "--rate", "3", "--", "-o"));
    assert_int_equal(call.settings.rate, 3);
    assert_true(call.settings.quiet);
    assert_string_equal(call.settings.output, "out");
    assert_int_equal(call.settings.labels.count, 2);
    assert_string_equal(call.settings.labels.items[1], "y=2");
    assert_int_equal(call.parsed.operands.count, 3);
    assert_string_equal(call.parsed.operands.items[2], "-o");
    assert_null(call.parsed.operands.items[3]);
}

TEST(a_command_keeps_its_own_flags)
{
    CLEANUP(call_deinit) struct call call = {{groups, .runs_command = true}};
    assert_ok(parse(&call, "-o", "-", "ls", "-q", "--help"));
    assert_string_equal(call.settings.output, "-");
    assert_false(call.settings.quiet || call.parsed.wants_help);
    assert_int_equal(call.parsed.operands.count, 3);
}

TEST(a_flag_beats_a_variable_which_beats_the_default)
{
    CLEANUP(call_deinit) struct call call = {{groups, .from_environment = true}};
    setenv("SMOLDER_MAX_AGE", "2s", true);
    setenv("SMOLDER_RATE", "fast", true);
    assert_ok(parse(&call, "-F", "5"));
    assert_int_equal(call.settings.max_age, 2 * SECOND);
    assert_int_equal(call.settings.rate, 5);
    assert_fails(parse(&call, "-q"), ERROR_USAGE, "SMOLDER_RATE: \"fast\"");
}

TEST(faults_name_the_flag)
{
    CLEANUP(call_deinit) struct call call = {{groups}};
    assert_fails(parse(&call, "--rat=1"), ERROR_USAGE, "unknown flag --rat");
    assert_fails(parse(&call, "-x"), ERROR_USAGE, "unknown flag -x");
    assert_fails(parse(&call, "-o"), ERROR_USAGE, "--output needs a value");
    assert_fails(parse(&call, "-F", "-1"), ERROR_USAGE, "--rate: \"-1\"");
    assert_fails(parse(&call, "--quiet=maybe"), ERROR_USAGE, "neither true nor false");
}

TEST(help_shows_arguments_and_defaults)
{
    CLEANUP(strbuf_deinit) struct strbuf help = {0};
    options_describe(&(struct option_rules){groups}, &help);
    assert_non_null(
        strstr(strbuf_text(&help), "  -F, --rate HZ               How often (default: 99)\n"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(flags_come_in_every_spelling_and_the_last_wins),
        cmocka_unit_test(a_command_keeps_its_own_flags),
        cmocka_unit_test(a_flag_beats_a_variable_which_beats_the_default),
        cmocka_unit_test(faults_name_the_flag),
        cmocka_unit_test(help_shows_arguments_and_defaults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "agent/environment.h"

#include "../unit.h"
#include "store/store.h"

/* Both lists have a line for each entry. Valid until the next call. */
static const char *labels_of(const char *variables)
{
    static struct strbuf labels;
    CLEANUP(strbuf_deinit) struct strbuf environment = {0};
    for (const char *at = variables; *at; at++)
        strbuf_add_char(&environment, (char)(*at == '\n' ? '\0' : *at));
    strbuf_set_length(&labels, 0);
    environment_add_labels(strbuf_span(&environment), &labels);
    for (size_t i = 0; i < labels.length; i++)
        labels.data[i] = (char)(labels.data[i] ? labels.data[i] : '\n');
    return strbuf_text(&labels);
}

#define SENTINEL "SENTINEL_SERVICE=s1\nSENTINEL_ENV=e1\n"
#define OTEL "OTEL_RESOURCE_ATTRIBUTES="
#define OLD OTEL "service.name=s2,service.version=v2,deployment.environment=e2"
#define NEW OLD ",deployment.environment.name=e3\nOTEL_SERVICE_NAME=s3\n"

TEST(each_source_overrides_the_one_before)
{
    assert_string_equal(labels_of(SENTINEL), "service=s1\nenv=e1\n");
    assert_string_equal(labels_of(SENTINEL OLD), "service=s2\nversion=v2\nenv=e2\n");
    assert_string_equal(labels_of(SENTINEL NEW), "service=s3\nversion=v2\nenv=e3\n");
    assert_string_equal(
        labels_of(SENTINEL NEW "SMOLDER_ENV=e4\nSMOLDER_VERSION=v=4\nSMOLDER_SERVICE=s4\n"),
        "service=s4\nversion=v=4\nenv=e4\n");
}

TEST(an_empty_value_is_none)
{
    assert_string_equal(labels_of("SMOLDER_SERVICE=\n" OTEL "service.name= ,service.version=%00\n"
                                  "SMOLDER_ENV\n\n" SENTINEL),
                        "service=s1\nenv=e1\n");
}

TEST(blanks_and_line_ends_make_no_other_service)
{
    assert_string_equal(labels_of("SMOLDER_SERVICE= my cart\r\nSMOLDER_ENV= \r\n" OTEL
                                  "service.version=2\r\n" SENTINEL),
                        "service=my cart\nversion=2\nenv=e1\n");
}

TEST(nothing_else_is_kept)
{
    assert_string_equal(labels_of(""), "");
    assert_string_equal(labels_of("TOKEN=secret\nSMOLDER_API_KEY=secret\nSMOLDER_ENVY=a\n"
                                  "X=SMOLDER_ENV=b\n" OTEL "host.name=c,my.service.name=d,,=,x"),
                        "");
}

TEST(attributes_are_trimmed_and_decoded)
{
    assert_string_equal(labels_of(OTEL " service.name = a%2Cb%20c ,service.version=0,"
                                       "service.version=1.2+b5+,deployment.environment=5%"),
                        "service=a,b c\nversion=1.2+b5+\nenv=5%\n");
    assert_string_equal(labels_of(OTEL "service.version=1%00env=forged"), "version=1\n");
}

TEST(a_long_value_is_cut_between_characters)
{
    CLEANUP(strbuf_deinit) struct strbuf variable = {0};
    strbuf_add_text(&variable, "SMOLDER_ENV=x");
    for (int i = 0; i < STORE_MAX_VALUE; i++)
        strbuf_add_text(&variable, "é");
    assert_int_equal(strlen(labels_of(variable.data)), strlen("env=\n") + STORE_MAX_VALUE - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_source_overrides_the_one_before),
        cmocka_unit_test(an_empty_value_is_none),
        cmocka_unit_test(blanks_and_line_ends_make_no_other_service),
        cmocka_unit_test(nothing_else_is_kept),
        cmocka_unit_test(attributes_are_trimmed_and_decoded),
        cmocka_unit_test(a_long_value_is_cut_between_characters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "analysis/selector.h"

#include "../unit.h"

static struct error *try_matching(const char *text, bool *matches)
{
    const struct label_pair labels[] = {
        {span_of("service"), span_of("checkout")},
        {span_of("version"), span_of("1.20")},
        {span_of("odd key"), span_of("\"é\xff\n")},
        {span_of("tag"), span_of("x")},
        {span_of("tag"), span_of("y")},
        {span_of("long"), span_of("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!")},
    };
    CLEANUP(selector_deinit) struct selector selector = {0};
    TRY(selector_parse(text, &selector));
    return selector_match(&selector, labels, ARRAY_SIZE(labels), matches);
}

TEST(matching)
{
    static const struct {
        const char *text;
        bool matches;
    } cases[] = {
        {"", true},
        {" { } ", true},
        {"{service=\"checkout\",version=~\"1\\\\..*\"}", true},
        {"{ service = 'checkout' , version =~ `1\\..*` , }", true},
        {"version=~\"1\\.2.\"", true},
        {"service=checkout,version=2", false},
        {"{service!=\"checkout\"}", false},
        {"{service=~\"check\"}", false},
        {"{service=~\"check|out\"}", false},
        {"{service=~\"check|checkout\"}", true},
        {"{service!~\"c.*\"}", false},
        {"{missing=\"\",missing!=\"x\",missing=~\".*\"}", true},
        {"{missing=~\".+\"}", false},
        {"{\"odd key\"=\"\\\"é\xff\\n\"}", true},
        {"{\"odd key\"=~\".*\"}", true},
        {"{\"odd key\"=~\".é.+\"}", true},
        {"{\"odd key\"=~\".é\"}", false},
        {"{tag=x,tag=y}", true},
        {"{tag!=y}", false},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        bool matches = false;
        assert_ok(try_matching(cases[i].text, &matches));
        if (matches != cases[i].matches)
            fail_msg("%s gave %d", cases[i].text, matches);
    }
}

TEST(faults_name_the_column)
{
    static const char *const cases[][2] = {
        {"{", "a comma or } at column 2"},
        {"{é}", "=, !=, =~ or !~ at column 3"},
        {"{a=}", "a quoted value at column 4"},
        {"{a=\"b\\", "a closing quote at column 7"},
        {"{a=b c=d}", "a comma or } at column 6"},
        {"{,}", "a label name at column 2"},
        {"{a=b}}", "nothing more at column 6"},
        {"{a=~\"(\"}", "column 5 of the selector: \"(\" is not a regular expression"},
        {"{long=~\"(a+)+\"}", "takes too much work"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_fails(try_matching(cases[i][0], &(bool){false}), ERROR_USAGE, cases[i][1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matching),
        cmocka_unit_test(faults_name_the_column),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

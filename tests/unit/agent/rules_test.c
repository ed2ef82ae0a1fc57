#include "agent/rules.h"

#include "facts.h"

static text_vector list(const char **texts)
{
    return (text_vector){texts, (texts[0] != NULL) + (texts[1] != NULL)};
}

#define RULES(...) list((const char *[2]){__VA_ARGS__})
#define NONE RULES(NULL)

static bool excludes(text_vector includes, text_vector others, const char *unknown)
{
    CLEANUP(rules_deinit) struct rules rules = {0};
    assert_ok(rules_parse(&includes, &others, &rules));
    static const char labels[] = "service=cart\0env=prod\0service=x\0pod.env=qa\0pod.a.io/b-c=d";
    return rules_exclude(&rules, (struct span){labels, sizeof(labels)},
                         (const char *[]){unknown, NULL});
}

TEST(one_include_must_match_and_no_exclude)
{
    assert_false(excludes(NONE, NONE, NULL));
    assert_false(excludes(RULES("service=db", "{service=~\"c.*\",env=prod}"), NONE, NULL));
    assert_true(excludes(RULES("service=db", "service=cart,env!=prod"), NONE, NULL));
    assert_true(excludes(RULES("service=cart"), RULES("env=qa", "env=prod"), NULL));
    assert_true(excludes(NONE, RULES("pod=\"\""), NULL));
    assert_false(excludes(NONE, RULES("service=x"), NULL));
}

TEST(a_pods_label_yields_to_ours_unless_it_is_asked_for)
{
    assert_true(excludes(NONE, RULES("a.io/b-c=d"), NULL));
    assert_false(excludes(NONE, RULES("env=qa"), NULL));
    assert_true(excludes(NONE, RULES("pod.env=qa"), NULL));
}

TEST(what_depends_on_an_unknown_label_is_not_excluded_yet)
{
    assert_false(excludes(NONE, RULES("service=cart,env=prod"), "service"));
    assert_false(excludes(RULES("service=db"), NONE, "service"));
    assert_true(excludes(RULES("service=db,env=qa"), NONE, "service"));
    assert_true(excludes(NONE, RULES("service=db", "env=prod"), "service"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_include_must_match_and_no_exclude),
        cmocka_unit_test(a_pods_label_yields_to_ours_unless_it_is_asked_for),
        cmocka_unit_test(what_depends_on_an_unknown_label_is_not_excluded_yet),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

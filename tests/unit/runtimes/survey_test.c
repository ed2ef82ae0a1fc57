/* Surveys this program's own functions. */
#include "runtimes/survey.h"

#include "../own_code.h"
#include "binary/symbol_lookup.h"

#define TEXT "only one function uses this text"

static const char *volatile sink;

int survey_test_user(int number);
int survey_test_caller(int number);

__attribute__((noinline, used)) int survey_test_user(int number)
{
    sink = TEXT;
    return number + 1;
}

__attribute__((noinline, used)) int survey_test_caller(int number)
{
    return 3 * survey_test_user(number);
}

static struct module *open_self(void)
{
    return module_create(ARCH_NATIVE, "self", open_binary("/proc/self/exe"));
}

static uint64_t address_of(struct module *module, const char *name)
{
    uint64_t address = binary_symbol_address(module->binary, name, STT_FUNC);
    assert_true(address);
    return address;
}

static size_t count_of(const u64_vector *numbers, uint64_t wanted)
{
    size_t count = 0;
    vector_for_each(number, numbers)
        count += *number == wanted;
    return count;
}

TEST(a_function_has_its_own_texts_and_callees)
{
    struct module *module = open_self();
    uint64_t user = address_of(module, "survey_test_user");
    CLEANUP(survey_deinit) struct survey survey = {0};
    survey_take(module, user + 4, &survey);
    assert_int_equal(survey.parts.items[0], user);
    assert_true(survey_mentions(module, &survey, "only one"));
    assert_false(survey_mentions(module, &survey, "only two"));

    survey_take(module, address_of(module, "survey_test_caller"), &survey);
    assert_int_equal(count_of(&survey.callees, user), 1);
    assert_false(survey_mentions(module, &survey, "only one"));

    survey_take(module, UINT64_MAX, &survey);
    assert_int_equal(survey.parts.count + survey.callees.count + survey.constants.count, 0);
    module_destroy(module);
}

TEST(users_and_callers_are_found)
{
    struct module *module = open_self();
    uint64_t user = address_of(module, "survey_test_user");
    uint64_t caller = address_of(module, "survey_test_caller");
    CLEANUP(vector_deinit) u64_vector found = {0};
    survey_find_users(module, TEXT, &found);
    assert_int_equal(count_of(&found, user), 1);
    assert_int_equal(count_of(&found, caller), 0);

    found.count = 0;
    survey_find_callers(module, user, &found);
    assert_int_equal(count_of(&found, caller), module->arch == &arch_x86_64);
    assert_int_equal(count_of(&found, user), 0);
    module_destroy(module);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_function_has_its_own_texts_and_callees),
        cmocka_unit_test(users_and_callers_are_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

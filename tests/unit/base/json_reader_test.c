#include "base/json_reader.h"

#include "../unit.h"
#include "base/alloc.h"

#define READER(name, source) CLEANUP(json_reader_deinit) struct json_reader name = {span_of(source)}

TEST(members_come_in_any_order_and_can_be_returned_to)
{
    READER(json, " {\"later\": [1, 2], \"skip\": {\"a\": [[], {}, \"]\", NaN]}, \"b\": true} ");
    size_t later = 0;
    bool b = false;
    struct span key;
    for (json_enter_object(&json); json_next_member(&json, &key);) {
        if (span_is(key, "later"))
            later = json_position(&json);
        if (span_is(key, "b"))
            b = json_read_bool(&json);
        else
            json_skip(&json);
    }
    assert_ok(json_finish(&json));
    int64_t sum = 0;
    json_seek(&json, later);
    for (json_enter_array(&json); json_next_item(&json);)
        sum += json_read_int(&json);
    assert_true(b);
    assert_int_equal(sum, 3);
}

TEST(escapes_become_utf8)
{
    READER(json, "\"a\\n\\u00e9\\ud83d\\udd25\\ud83d!\\/\xff\"");
    assert_true(span_is(json_read_string(&json), "a\n\xc3\xa9\xf0\x9f\x94\xa5\xef\xbf\xbd!/\xff"));
}

static int64_t scaled(const char *text, int decimals)
{
    READER(json, text);
    int64_t value = json_read_scaled(&json, decimals);
    assert_ok(json_finish(&json));
    return value;
}

TEST(numbers_are_exact)
{
    assert_int_equal(scaled("9223372036854775807", 0), INT64_MAX);
    assert_int_equal(scaled("-9223372036854775808", 0), INT64_MIN);
    assert_int_equal(scaled("1700000000123456.789", 3), 1700000000123456789);
    assert_int_equal(scaled("1.5E+3", 1), 15000);
    assert_int_equal(scaled("-25e-1", 0), -3);
    assert_int_equal(scaled("0.04999", 1), 0);
    assert_int_equal(scaled("5e-7", 6), 1);
    assert_int_equal(scaled("0e999999999", 0), 0);
    assert_int_equal(scaled("7e-999999999", 0), 0);
}

static struct error *read_ints(const char *text)
{
    READER(json, text);
    for (json_enter_array(&json); json_next_item(&json);)
        json_read_int(&json);
    return json_finish(&json);
}

TEST(faults_name_the_place_and_the_cause)
{
    assert_ok(read_ints("[2.0, 1e3]"));
    assert_fails(read_ints("[1,\n 2 3]"), ERROR_INPUT, "line 2, byte 7: expected a comma or ]");
    assert_fails(read_ints("[1,"), ERROR_INPUT, "cut short");
    assert_fails(read_ints("[1,]"), ERROR_INPUT, "expected a number");
    assert_fails(read_ints("[1.5]"), ERROR_INPUT, "whole number");
    assert_fails(read_ints("[9223372036854775808]"), ERROR_INPUT, "too large");
    assert_fails(read_ints("[1e99999]"), ERROR_INPUT, "too large");
    assert_fails(read_ints("[] []"), ERROR_INPUT, "more text");
}

static struct error *skip_all(struct span text)
{
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    json_skip(&json);
    return json_finish(&json);
}

TEST(skipping_finds_the_faults_among_plain_numbers)
{
    assert_ok(skip_all(span_of("[[1,22,3.5,4e1,-5,6 ,7],8,9]")));
    assert_fails(skip_all(span_of("[1,2,,3]")), ERROR_INPUT, "byte 5: expected a value");
    assert_fails(skip_all(span_of("[,1]")), ERROR_INPUT, "byte 1: expected a value");
    assert_fails(skip_all(span_of("[1,2,]")), ERROR_INPUT, "byte 5: expected a value");
    assert_fails(skip_all(span_of("[1,2,")), ERROR_INPUT, "cut short");
}

TEST(nesting_has_a_limit_and_needs_no_stack)
{
    size_t depth = JSON_MAX_DEPTH + 1;
    CLEANUP(freep) char *text = xmalloc(2 * depth);
    memset(text, '[', depth);
    memset(text + depth, ']', depth);
    assert_ok(skip_all((struct span){text + 1, 2 * depth - 2}));
    assert_fails(skip_all((struct span){text, 2 * depth}), ERROR_TOO_LARGE, "nested more than");
}

TEST(every_truncation_is_a_fault)
{
    static const char whole[] = "{\"a\\u0041\":[-1.5e+3,true,null,\"\\ud83d\\udd25\"],\"b\":{}}";
    assert_ok(skip_all(span_of(whole)));
    for (size_t length = 0; length < strlen(whole); length++) {
        /* With nothing after it, so that a sanitizer sees any read beyond. */
        CLEANUP(freep) char *part = xmalloc(length);
        memcpy(part, whole, length);
        assert_fails(skip_all((struct span){part, length}), ERROR_INPUT, "line 1, byte ");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_come_in_any_order_and_can_be_returned_to),
        cmocka_unit_test(escapes_become_utf8),
        cmocka_unit_test(numbers_are_exact),
        cmocka_unit_test(faults_name_the_place_and_the_cause),
        cmocka_unit_test(skipping_finds_the_faults_among_plain_numbers),
        cmocka_unit_test(nesting_has_a_limit_and_needs_no_stack),
        cmocka_unit_test(every_truncation_is_a_fault),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "profile/short_name.h"

#include "../unit.h"
#include "base/text.h"

#define PADDING "std::basic_string<char, std::char_traits<char>, std::allocator<char> > const&"

static void assert_short(const char *name, const char *expected)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    name_add_short(&text, span_of(name));
    assert_true(name_has_handle(span_of(name), strbuf_span(&text)));
    strbuf_set_length(&text, text.length - strlen(" [@12345678]"));
    assert_string_equal(text.data, expected);
}

TEST(long_names_lose_their_arguments_and_then_their_middle)
{
    assert_short("shop::Index<int, " PADDING ">::find(" PADDING ") const",
                 "shop::Index<…>::find(…) const");
    assert_short("<shop::Cart<" PADDING "> as shop::Price>::total()",
                 "<shop::Cart<…> as shop::Price>::total()");
    assert_short(
        "org.example.shop.checkout.pricing.promotions.internal.DefaultVoucherRuleEngine.evaluate",
        "org.example.shop.che…s.internal.DefaultVoucherRuleEngine.evaluate");
}

TEST(a_name_is_never_cut_within_a_character)
{
    for (int shift = 0; shift < 3; shift++) {
        CLEANUP(strbuf_deinit) struct strbuf name = {0};
        strbuf_printf(&name, "%.*s", shift, "ab");
        for (int i = 0; i < 40; i++)
            strbuf_add_text(&name, "語");
        strbuf_printf(&name, "%.*s", shift, "ab");
        CLEANUP(strbuf_deinit) struct strbuf text = {0};
        name_add_short(&text, strbuf_span(&name));
        assert_true(text.length < name.length);
        for (struct span rest = strbuf_span(&text); rest.length;)
            assert_int_not_equal(utf8_next(&rest), REPLACEMENT_CHARACTER);
    }
}

/* Handles are in links that people keep, so they must never change. */
TEST(a_handle_is_read_alone_or_at_the_end_of_a_short_form)
{
    assert_true(name_has_handle(span_of("a"), span_of("@e40c292c")));
    assert_true(name_has_handle(span_of("a"), span_of("anything [@e40c292c]")));
    static const char *const others[] = {"",          "]",          "@",
                                         "@e40c292",  "@e40c292cc", "x@e40c292c",
                                         "@e40c292g", "[e40c292c]", "@e40c292c]"};
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        assert_false(name_read_handle(span_of(others[i]), &(uint32_t){0}));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(long_names_lose_their_arguments_and_then_their_middle),
        cmocka_unit_test(a_name_is_never_cut_within_a_character),
        cmocka_unit_test(a_handle_is_read_alone_or_at_the_end_of_a_short_form),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include "../unit.h"
#include "binary/symbol_name.h"

static char *name_of(const char *symbol)
{
    struct strbuf name = {0};
    symbol_name_add(&name, span_of(symbol));
    return strbuf_detach(&name);
}

TEST(symbols_become_the_names_in_the_source)
{
    static const char *const cases[][2] = {
        {"memcpy@@GLIBC_2.14", "memcpy"},
        {"__GI___libc_read", "__libc_read"},
        {"parse.constprop.0.isra.0.cold", "parse"},
        {"parse.llvm.123456", "parse"},
        {"nested.1", "nested"},
        {"main._omp_fn.0", "main._omp_fn.0"},
        {"main._omp_fn.0.cold", "main._omp_fn.0"},
        {"_ZNK2ns5Class6methodEi.part.0", "ns::Class::method"},
        {"_Z3maxIiET_S0_S0_", "max<int>"},
        {"_ZZ4mainENKUliE_clEi", "main::{lambda(int)#1}::operator()"},
        {"_ZThn8_NK1A1fEPFviE", "non-virtual thunk to A::f"},
        {"_ZN4core3fmt5write17h0123456789abcdefE.llvm.99", "core::fmt::write"},
        {"_RNvNtCs1234_4shop4cart5total", "shop::cart::total"},
        {"_Znot_mangled_after_all", "_Znot_mangled_after_all"},
        {"_Z", "_Z"},
        {".cold", ".cold"},
        {"", ""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(freep) char *name = name_of(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
    }
}

static char *name_of_repeated(const char *before, const char *repeated, int times,
                              const char *after)
{
    CLEANUP(strbuf_deinit) struct strbuf symbol = {0};
    strbuf_add_text(&symbol, before);
    for (int i = 0; i < times; i++)
        strbuf_add_text(&symbol, repeated);
    strbuf_add_text(&symbol, after);
    return name_of(strbuf_text(&symbol));
}

TEST(long_symbols_are_demangled_up_to_the_limit)
{
    CLEANUP(freep) char *long_name = name_of_repeated("_ZN", "9namespace", 400, "1fEv");
    assert_true(span_ends_with(span_of(long_name), "namespace::namespace::f"));
    CLEANUP(freep) char *too_long = name_of_repeated("_ZN", "9namespace", 900, "1fEv");
    assert_true(span_starts_with(span_of(too_long), "_ZN9namespace"));
    CLEANUP(freep) char *deep = name_of_repeated("_Z1fI", "P", 8000, "iEvv");
    assert_true(span_starts_with(span_of(deep), "_Z1fIPPP"));
    CLEANUP(freep) char *wide = name_of_repeated("_Z1fI", "1aIRT_E", 1000, "Evv");
    assert_true(span_starts_with(span_of(wide), "_Z1fI1aI"));
}

TEST(a_name_that_doubles_at_each_step_is_cut)
{
    /* f<p<int, int>, p<that, that>, p<that, that>, ...> */
    CLEANUP(strbuf_deinit) struct strbuf symbol = {0};
    strbuf_add_text(&symbol, "_Z1fI1pIiiE");
    for (const char *digit = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *digit; digit++)
        strbuf_printf(&symbol, "S0_IS%c_S%c_E", *digit, *digit);
    strbuf_add_text(&symbol, "Evv");
    CLEANUP(freep) char *name = name_of(strbuf_text(&symbol));
    assert_int_equal(strlen(name), NAME_LENGTH_LIMIT);
    assert_true(span_starts_with(span_of(name), "f<p<int, int>, p<p<int, int>"));
    assert_true(span_ends_with(span_of(name), "..."));
}

TEST(the_public_alias_wins)
{
    const struct alias best_first[] = {
        {span_of("free@@GLIBC_2.2.5"), STB_GLOBAL},
        {span_of("cfree"), STB_GLOBAL},
        {span_of("rid"), STB_WEAK},
        {span_of("__libc_free"), STB_GLOBAL},
        {span_of("__free"), STB_LOCAL},
    };
    for (size_t i = 0; i < ARRAY_SIZE(best_first); i++) {
        for (size_t j = 0; j < ARRAY_SIZE(best_first); j++)
            assert_int_equal(alias_is_better(best_first[i], best_first[j]), i < j);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(symbols_become_the_names_in_the_source),
        cmocka_unit_test(long_symbols_are_demangled_up_to_the_limit),
        cmocka_unit_test(a_name_that_doubles_at_each_step_is_cut),
        cmocka_unit_test(the_public_alias_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

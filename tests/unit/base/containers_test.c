#include "../unit.h"
#include "base/interner.h"
#include "base/map.h"
#include "base/search.h"
#include "base/strbuf.h"

TEST(a_map_agrees_with_an_array)
{
    uint64_t expected[200] = {0};
    size_t count = 0;
    CLEANUP(map_deinit) struct map map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = random_below(&seed, ARRAY_SIZE(expected));
        const struct map_entry *entry = map_find(&map, key);
        assert_int_equal(entry ? entry->value : 0, expected[key]);
        count -= expected[key] != 0;
        expected[key] = random_below(&seed, 2) ? step : 0;
        count += expected[key] != 0;
        if (expected[key])
            map_put(&map, key)->value = step;
        else
            map_remove(&map, key);
        assert_int_equal(map.count, count);
    }
    map_for_each(entry, &map) {
        assert_int_equal(entry->value, expected[entry->key]);
        count--;
    }
    assert_int_equal(count, 0);
}

TEST(an_interner_gives_dense_ids_and_copies_that_stay)
{
    CLEANUP(interner_deinit) struct interner interner = {0};
    assert_int_equal(interner_add(&interner, span_of("")), 0);
    const char *first = interner_get(&interner, interner_add(&interner, span_of("x"))).data;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (int round = 0; round < 2; round++) {
        strbuf_set_length(&text, 0);
        for (uint32_t id = 1; id < 2000; id++) {
            strbuf_add_char(&text, id % 7 ? 'x' : '\0');
            assert_int_equal(interner_add(&interner, strbuf_span(&text)), id);
            assert_int_equal((uintptr_t)interner_get(&interner, id).data % 8, 0);
        }
    }
    assert_ptr_equal(interner_get(&interner, 1).data, first);
    assert_string_equal(first, "x");
    uint32_t id;
    assert_false(interner_find(&interner, span_of("y"), &id));
}

TEST(a_vector_zeroes_what_a_resize_adds)
{
    CLEANUP(vector_deinit) u32_vector numbers = {0};
    for (uint32_t i = 0; i < 100; i++)
        vector_push(&numbers, i);
    vector_push(&numbers, numbers.items[7]);
    assert_int_equal(vector_last(&numbers), 7);
    vector_resize(&numbers, 2);
    vector_resize(&numbers, 4);
    vector_append(&numbers, &(uint32_t){9}, 1);
    static const uint32_t expected[] = {0, 1, 0, 0, 9};
    assert_int_equal(numbers.count, 5);
    assert_memory_equal(numbers.items, expected, sizeof(expected));
}

TEST(a_strbuf_formats_text_of_any_length)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    assert_string_equal(strbuf_text(&text), "");
    size_t length = 0;
    for (int width = 1; width < 300; width++) {
        strbuf_printf(&text, "%*d", width, 7);
        length += (size_t)width;
        assert_int_equal(strlen(strbuf_text(&text)), length);
        assert_int_equal(text.data[text.length - 1], '7');
    }
}

TEST(a_search_counts_the_leading_items_that_meet_its_condition)
{
    static const int sorted[] = {1, 3, 3, 3, 5, 7, 7, 9};
    for (size_t count = 0; count <= ARRAY_SIZE(sorted); count++) {
        for (int wanted = 0; wanted <= 10; wanted++) {
            size_t below = 0, up_to = 0;
            for (size_t i = 0; i < count; i++) {
                below += sorted[i] < wanted;
                up_to += sorted[i] <= wanted;
            }
            assert_int_equal(COUNT_LEADING(i, count, sorted[i] < wanted), below);
            assert_int_equal(COUNT_LEADING(i, count, sorted[i] <= wanted), up_to);
        }
    }
    assert_int_equal(COUNT_LEADING(i, SIZE_MAX, i < SIZE_MAX - 1), SIZE_MAX - 1);
}

TEST(a_search_of_items_out_of_order_stays_among_them)
{
    enum {
        COUNT = 7
    };
    for (unsigned met = 0; met < 1 << COUNT; met++) {
        unsigned asked = 0;
        size_t after = COUNT_LEADING(i, COUNT, (asked |= 1U << i, met >> i & 1));
        assert_int_equal(asked >> COUNT, 0);
        assert_true(after <= COUNT);
        assert_true(!after || met >> (after - 1) & 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_map_agrees_with_an_array),
        cmocka_unit_test(an_interner_gives_dense_ids_and_copies_that_stay),
        cmocka_unit_test(a_vector_zeroes_what_a_resize_adds),
        cmocka_unit_test(a_strbuf_formats_text_of_any_length),
        cmocka_unit_test(a_search_counts_the_leading_items_that_meet_its_condition),
        cmocka_unit_test(a_search_of_items_out_of_order_stays_among_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

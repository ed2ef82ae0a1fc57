/* Vectors and dictionary blocks: their exact bytes, and what damage does to their readers. */
#include "../unit.h"

#include "store/sqlite/dictionary.h"
#include "store/sqlite/entries.h"

static const char vector_bytes[] = {
    3,          /* entries */
    0, 2, 1, 4, /* no labels: stacks 1 and 5 */
    2, 1, 5,    /* label set 2: stack 5 */
    2, 3, 6,    /* the values 1, -2 and 3 */
};

static const char block_bytes[] = {
    2, 1, 'f', 1, 'k',          /* strings */
    1, 2, 0,   0, 0,   7, 5, 3, /* a frame: f, line 7, from line 5, native, inlined */
    2, 1, 1,   1, 1,            /* nodes: f, and f called from f */
    1, 4,                       /* stack 1 is node 2 */
    1, 1, 2,   1, 0,   0,       /* a label set: k=f */
};

TEST(a_vector_has_the_documented_bytes)
{
    CLEANUP(vector_deinit) entry_vector entries = {0};
    vector_push(&entries, (struct entry){entry_key(0, 1), 1000});
    vector_push(&entries, (struct entry){entry_key(0, 5), -2000});
    vector_push(&entries, (struct entry){entry_key(2, 5), 3000});
    assert_int_equal(entries_reduce(&entries), 1000);
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    entries_encode(&entries, &bytes);
    assert_int_equal(bytes.length, sizeof(vector_bytes));
    assert_memory_equal(bytes.data, vector_bytes, sizeof(vector_bytes));
}

TEST(a_block_has_the_documented_bytes)
{
    CLEANUP(dictionary_deinit) struct dictionary dictionary = {0};
    assert_ok(dictionary_decode(&dictionary, (struct span){block_bytes, sizeof(block_bytes)}));
    struct frame expected = {1, .line = 7, .start_line = 5, .kind = FRAME_NATIVE, .inlined = 1};
    assert_memory_equal(profile_frame(&dictionary.tables, 1), &expected, sizeof(expected));
    assert_int_equal(dictionary_stack_node(&dictionary, 1), 2);
    assert_int_equal(profile_stack(&dictionary.tables, 2).parent, 1);
    assert_int_equal(profile_labels(&dictionary.tables, 1).items[0].key, 2);

    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    dictionary_encode(&dictionary, dictionary_extent(&dictionary), &bytes);
    assert_int_equal(bytes.length, 0);
    dictionary_encode(&dictionary, (struct dictionary_extent){0}, &bytes);
    assert_int_equal(bytes.length, sizeof(block_bytes));
    assert_memory_equal(bytes.data, block_bytes, sizeof(block_bytes));
    assert_fails(dictionary_decode(&dictionary, strbuf_span(&bytes)), ERROR_SYSTEM, "malformed");
}

TEST(every_cut_is_noticed)
{
    CLEANUP(vector_deinit) entry_vector entries = {0};
    for (size_t length = 0; length < sizeof(vector_bytes); length++)
        assert_fails(entries_decode((struct span){vector_bytes, length}, &entries), ERROR_SYSTEM,
                     "damaged");
    for (size_t length = 0; length < sizeof(block_bytes); length++) {
        CLEANUP(dictionary_deinit) struct dictionary dictionary = {0};
        assert_fails(dictionary_decode(&dictionary, (struct span){block_bytes, length}),
                     ERROR_SYSTEM, "damaged");
    }
}

TEST(no_changed_byte_yields_an_id_out_of_range)
{
    for (size_t change = 0; change < sizeof(block_bytes) * 256; change++) {
        CLEANUP(freep) char *bytes = xmemdup(block_bytes, sizeof(block_bytes));
        bytes[change / 256] = (char)change;
        CLEANUP(dictionary_deinit) struct dictionary dictionary = {0};
        CLEANUP(error_destroyp)
        struct error *error =
            dictionary_decode(&dictionary, (struct span){bytes, sizeof(block_bytes)});
        if (error)
            continue;
        struct dictionary_extent extent = dictionary_extent(&dictionary);
        vector_for_each(node, &dictionary.nodes)
            assert_in_range(*node, 1, extent.nodes);
        for (uint32_t id = 1; id <= extent.nodes; id++) {
            assert_true(profile_stack(&dictionary.tables, id).parent < id);
            assert_in_range(profile_stack(&dictionary.tables, id).frame, 1, extent.frames);
        }
        vector_for_each(frame, &dictionary.tables.frames) {
            assert_true(MAX(frame->name, frame->file) <= extent.strings);
            assert_true(MAX(frame->module, frame->build_id) <= extent.strings);
            assert_true(frame->kind < FRAME_KIND_COUNT);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_vector_has_the_documented_bytes),
        cmocka_unit_test(a_block_has_the_documented_bytes),
        cmocka_unit_test(every_cut_is_noticed),
        cmocka_unit_test(no_changed_byte_yields_an_id_out_of_range),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <zstd.h>

#include "../unit.h"
#include "base/compress.h"
#include "base/protobuf.h"

#define BYTES(literal) ((struct span){literal, sizeof(literal) - 1})

TEST(a_cursor_fails_for_good_and_says_where)
{
    struct cursor cursor = cursor_of(BYTES("\x01\x02\x7f"
                                           "hi\0\x80\x80"));
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    assert_int_equal(cursor_sleb(&cursor), -1);
    assert_true(span_is(cursor_string(&cursor), "hi"));
    assert_ok(cursor_check(&cursor, "it"));
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor_sub(&cursor, 0).failed);
    assert_fails(cursor_check(&cursor, "it"), ERROR_INPUT, "at byte 6");
}

TEST(protobuf_matches_the_examples_of_its_specification)
{
    CLEANUP(strbuf_deinit) struct strbuf out = {0};
    size_t start = pb_begin(&out, 3);
    pb_add_number(&out, 1, 150);
    pb_add_number(&out, 2, 0);
    pb_end(&out, start);
    assert_true(span_equal(strbuf_span(&out), BYTES("\x1a\x03\x08\x96\x01")));
}

TEST(packed_numbers_of_any_size_and_count_come_back)
{
    uint64_t seed = 3;
    for (size_t count = 0; count < 9000; count += 1 + count / 8) {
        CLEANUP(vector_deinit) u64_vector written = {0};
        CLEANUP(strbuf_deinit) struct strbuf out = {0};
        size_t start = pb_begin(&out, 1000);
        for (size_t i = 0; i < count; i++) {
            vector_push(&written, random_next(&seed) >> random_below(&seed, 64));
            pb_add_varint(&out, vector_last(&written));
        }
        pb_end(&out, start);
        vector_push(&written, 7);
        pb_add_number(&out, 1000, 7);

        CLEANUP(vector_deinit) u64_vector read = {0};
        struct cursor message = cursor_of(strbuf_span(&out));
        for (struct pb_field field; pb_next(&message, &field);)
            pb_take_varints(&message, &field, &read);
        assert_false(message.failed);
        assert_int_equal(read.count, written.count);
        assert_memory_equal(read.items, written.items, read.count * sizeof(uint64_t));
    }
}

TEST(damaged_protobuf_fails_its_cursor)
{
    const struct span cases[] = {BYTES("\x0a\x05x"), BYTES("\x0b"),     BYTES("\x00\x00"),
                                 BYTES("\x08\x80"),  BYTES("\x0d\x01"), BYTES("\x0a\x01\x80")};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(vector_deinit) u64_vector numbers = {0};
        struct cursor message = cursor_of(cases[i]);
        for (struct pb_field field; pb_next(&message, &field);)
            pb_take_varints(&message, &field, &numbers);
        assert_true(message.failed);
    }
}

static void zstd_compress(struct span bytes, struct strbuf *out)
{
    size_t bound = ZSTD_compressBound(bytes.length);
    size_t size = ZSTD_compress(strbuf_reserve(out, bound), bound, bytes.data, bytes.length, 1);
    strbuf_set_length(out, out->length + size);
}

static void check_compression(void (*compress)(struct span, struct strbuf *))
{
    CLEANUP(strbuf_deinit) struct strbuf plain = {0};
    CLEANUP(strbuf_deinit) struct strbuf packed = {0};
    strbuf_printf(&plain, "%1000000d", 1);
    compress(strbuf_span(&plain), &packed);
    compress(span_of("tail"), &packed);
    strbuf_add_text(&plain, "tail");
    assert_true(is_compressed(strbuf_span(&packed)));

    CLEANUP(strbuf_deinit) struct strbuf out = {0};
    assert_ok(decompress(strbuf_span(&packed), plain.length, &out));
    assert_true(span_equal(strbuf_span(&out), strbuf_span(&plain)));
    assert_fails(decompress(strbuf_span(&packed), plain.length - 1, &out), ERROR_TOO_LARGE,
                 "limit of 977 KiB");
    strbuf_set_length(&packed, packed.length - 5);
    assert_fails(decompress(strbuf_span(&packed), plain.length, &out), ERROR_INPUT, "cut short");
}

TEST(gzip_members_join_up_to_the_limit)
{
    check_compression(gzip_compress);
}

TEST(zstd_frames_join_up_to_the_limit)
{
    check_compression(zstd_compress);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_fails_for_good_and_says_where),
        cmocka_unit_test(protobuf_matches_the_examples_of_its_specification),
        cmocka_unit_test(packed_numbers_of_any_size_and_count_come_back),
        cmocka_unit_test(damaged_protobuf_fails_its_cursor),
        cmocka_unit_test(gzip_members_join_up_to_the_limit),
        cmocka_unit_test(zstd_frames_join_up_to_the_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

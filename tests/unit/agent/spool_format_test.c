#include "agent/spool_format.h"

#include "unit.h"

static const char labels[] = "host=a\0service=cart";

static struct strbuf two_profiles(const char *second_key)
{
    struct strbuf batch = {0};
    spool_batch_add(&batch,
                    &(struct parcel){"run-1", {labels, sizeof(labels)}, 5, 7, span_of("x")});
    spool_batch_add(&batch, &(struct parcel){second_key, {0}, -1, 0, span_of("second")});
    spool_batch_seal(&batch);
    return batch;
}

static struct error *check(struct span bytes)
{
    CLEANUP(vector_deinit) parcel_vector parcels = {0};
    return spool_batch_read(bytes, &parcels);
}

TEST(a_batch_reads_back)
{
    CLEANUP(strbuf_deinit) struct strbuf batch = two_profiles("run-2");
    struct batch_header header = {0};
    assert_ok(spool_batch_read_header((struct span){batch.data, SPOOL_HEADER_SIZE}, &header));
    assert_int_equal(header.profiles, 2);
    assert_int_equal(header.samples, 7);
    assert_int_equal(header.size, batch.length);
    CLEANUP(vector_deinit) parcel_vector parcels = {0};
    assert_ok(spool_batch_read(strbuf_span(&batch), &parcels));
    assert_int_equal(parcels.count, 2);
    assert_string_equal(parcels.items[0].key, "run-1");
    assert_true(span_equal(parcels.items[0].labels, (struct span){labels, sizeof(labels)}));
    assert_int_equal(parcels.items[0].time, 5);
    assert_true(span_is(parcels.items[1].profile, "second"));
}

TEST(every_flipped_bit_and_every_cut_is_damage_and_never_a_later_version)
{
    CLEANUP(strbuf_deinit) struct strbuf batch = two_profiles("run-2");
    uint8_t *bytes = (uint8_t *)batch.data;
    for (size_t bit = 0; bit < 8 * batch.length; bit++) {
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
        assert_fails(check(strbuf_span(&batch)), ERROR_INPUT, "");
        bytes[bit / 8] ^= (uint8_t)(1 << bit % 8);
    }
    for (size_t length = 0; length < batch.length; length++)
        assert_fails(check((struct span){batch.data, length}), ERROR_INPUT, "");
    strbuf_add_char(&batch, 0);
    assert_fails(check(strbuf_span(&batch)), ERROR_INPUT, "should have");
}

TEST(a_key_cannot_add_a_header)
{
    CLEANUP(strbuf_deinit) struct strbuf batch = two_profiles("a\r\nHost: b");
    assert_fails(check(strbuf_span(&batch)), ERROR_INPUT, "a profile");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_reads_back),
        cmocka_unit_test(every_flipped_bit_and_every_cut_is_damage_and_never_a_later_version),
        cmocka_unit_test(a_key_cannot_add_a_header),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

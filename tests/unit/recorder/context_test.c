#include "base/protobuf.h"
#include "recorder/context_labels.h"
#include "recorder/contexts.h"
#include "recorder/labels.h"
#include "recorder/processes.h"
#include "unit.h"

#define TRACE "0af7651916cd43dd8448eb211c80319c"
#define SPAN "b7ad6b7169203331"
#define BYTES(text) ((struct span){text, sizeof(text) - 1})
#define IDS                                                                                        \
    "\x0a\xf7\x65\x19\x16\xcd\x43\xdd\x84\x48\xeb\x21\x1c\x80\x31\x9c\xb7\xad\x6b\x71\x69\x20\x33" \
    "\x31"
#define NO_IDS "\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"
#define VALID "\1\1\0\0"

/* `expected` has a comma for each NUL. */
static void assert_list(struct span list, const char *expected)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (size_t i = 0; i < list.length; i++)
        strbuf_add_char(&text, (char)(list.data[i] ? list.data[i] : ','));
    assert_string_equal(strbuf_text(&text), expected);
}

static struct context_labels decode(enum context_model model, struct span bytes, struct span keys,
                                    const char *expected)
{
    struct context_labels labels = {0};
    context_labels_decode(&labels, &(struct context_head){.model = model}, bytes, keys);
    if (expected)
        assert_list(strbuf_span(&labels.list), expected);
    context_labels_deinit(&labels);
    return labels;
}

static void add_go_label(struct strbuf *bytes, const char *key, const char *value)
{
    strbuf_printf(bytes, "%c%c%s%s", (int)strlen(key), (int)strlen(value), key, value);
}

static struct context_labels decode_go(const char *const *words, const char *expected)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    for (; *words; words += 2)
        add_go_label(&bytes, words[0], words[1]);
    return decode(CONTEXT_GO_SLICE, strbuf_span(&bytes), BYTES(""), expected);
}

#define GO(expected, ...) decode_go((const char *const[]){__VA_ARGS__, NULL}, expected)
#define RECORD(bytes, keys, expected) \
    decode(CONTEXT_DESCRIPTOR, BYTES(bytes), BYTES(keys), expected)

TEST(a_record_gives_its_ids_and_the_last_value_of_each_key)
{
    struct context_labels labels = RECORD(IDS VALID "\1\1x\0\2hi\1\1y\2\1z\2\0", "z\0a\0gone\0",
                                          "a=y,z=hi,trace_id=" TRACE ",span_id=" SPAN ",");
    assert_false(labels.is_cut || labels.is_invalid);
    assert_int_equal(labels.plain_length, strlen("a=y,z=hi,"));
    RECORD(NO_IDS VALID "\0\1x", "region\0", "region=x,");
    RECORD(IDS VALID "\0\x10"
                     "1111111111111111",
           "span_id\0", "trace_id=" TRACE ",span_id=" SPAN ",");
}

TEST(a_bad_record_gives_what_can_be_trusted)
{
    assert_true(RECORD(IDS "\0\1\0\0", "", "").is_invalid);
    assert_true(RECORD(IDS "\2\1\0\0", "", "").is_invalid);
    assert_true(RECORD(IDS "\1", "", "").is_invalid);
    assert_true(RECORD("0123456789abcdef\0\0\0\0\0\0\0\0" VALID, "", "").is_invalid);
    assert_true(RECORD(NO_IDS VALID "\0\1x\1\5ab", "k\0l\0", "k=x,").is_cut);
    assert_true(RECORD(NO_IDS VALID "\0\1x\xff\1y", "k\0", "k=x,").lacks_key);
    RECORD(NO_IDS VALID "\0\4x\0=\xff", "k=\0", "k_=x_=\xef\xbf\xbd,");
}

TEST(ids_are_spelt_our_way)
{
    const char *both = "trace_id=" TRACE ",span_id=" SPAN ",";
    GO(both, "traceID", "0AF7651916CD43DD8448EB211C80319C", "spanId", SPAN);
    GO(both, "span id", "13235353014750950193", "trace id", TRACE);
    GO(both, "span id", "1", "span_id", SPAN, "trace.id", TRACE, "profile_id", SPAN);
    GO("span_id=" SPAN ",", "profile_id", SPAN);
    GO("trace_id=0000000000000000" SPAN ",", "trace_id", SPAN);
    GO("span_name=GET /,span_id=00000000000000ff,profile_id=0000000000000010,", "span id", "255",
       "local root span id", "16", "trace endpoint", "GET /");
    GO("", "span_id", "0000000000000000");
    GO("app.span_id=42,span id=18446744073709551616,", "span_id", "42", "span id",
       "18446744073709551616");
}

TEST(our_keys_stay_ours)
{
    GO("app.pid=1,app.service=x,app.thread=y,", "thread", "y", "service", "x", "pid", "1");
}

TEST(too_many_labels_do_not_push_out_the_ids)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    for (int i = 0; i <= CONTEXT_MAX_LABELS; i++)
        add_go_label(&bytes, (char[]){'k', (char)('A' + i), 0}, "v");
    add_go_label(&bytes, "span_id", SPAN);
    CLEANUP(context_labels_deinit) struct context_labels labels = {0};
    context_labels_decode(&labels, &(struct context_head){.model = CONTEXT_GO_MAP},
                          strbuf_span(&bytes), BYTES(""));
    assert_true(labels.is_cut);
    assert_int_equal(labels.plain_length, CONTEXT_MAX_LABELS * sizeof("kA=v"));
    assert_true(span_is(labels_find(strbuf_span(&labels.list), "span_id"), SPAN));
}

TEST(a_new_span_in_every_sample_takes_no_more_than_the_allowance)
{
    struct process process = {.context.setup.places = {{.model = CONTEXT_GO_SLICE}}};
    CLEANUP(context_labeller_deinit) struct context_labeller labeller = context_labeller_of(MiB(1));
    CLEANUP(tally_deinit) struct tally tally = {0};
    struct recorder_counts counts = {0};
    uint32_t id = 0;
    for (int i = 1; i <= 10000; i++) {
        CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
        struct context_head head = {0, context_token(&process.context.setup), 42, CONTEXT_GO_SLICE};
        strbuf_add(&bytes, &head, sizeof(head));
        add_go_label(&bytes, "span_name", "search");
        strbuf_printf(&bytes, "\7\20span_id%016x", i);
        struct snapshot snapshot = {.has_user = true, .context = strbuf_span(&bytes)};
        id = context_labeller_run(&labeller, NULL, &process, &snapshot, &tally, &counts);
    }
    assert_list(interner_get(&tally.names, id), "span_name=search,");
    assert_in_range(labeller.spent, KiB(100), KiB(128));
    assert_int_equal(counts.with_context, 10000);
    assert_int_equal(counts.contexts_cut, 10000 - (interner_count(&tally.names) - 2));
}

static void assert_run(struct context_labeller *labeller, struct span record, const char *expected,
                       uint64_t with_context)
{
    struct process process = {.context.setup.places = {{.model = CONTEXT_LOCAL_EXEC}}};
    strbuf_add_span(&process.context.published.keys, BYTES("region\0user\0http.url\0span_name\0"));
    struct context_head head = {0, context_token(&process.context.setup), (uint16_t)record.length,
                                CONTEXT_LOCAL_EXEC};
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    strbuf_add(&bytes, &head, sizeof(head));
    strbuf_add_span(&bytes, record);
    struct snapshot snapshot = {.has_user = true, .context = strbuf_span(&bytes)};
    CLEANUP(tally_deinit) struct tally tally = {0};
    struct recorder_counts counts = {0};
    uint32_t id = context_labeller_run(labeller, NULL, &process, &snapshot, &tally, &counts);
    assert_list(id ? interner_get(&tally.names, id) : BYTES(""), expected);
    assert_int_equal(counts.with_context, with_context);
    process_context_deinit(&process.context.published);
}

TEST(a_region_alone_is_no_trace_context)
{
    CLEANUP(context_labeller_deinit) struct context_labeller labeller = {0};
    assert_run(&labeller, BYTES(NO_IDS VALID "\0\1r"), "region=r,", 0);
    assert_run(&labeller, BYTES(NO_IDS VALID "\0\1r\1\1u"), "region=r,user=u,", 1);
    assert_run(&labeller, BYTES(IDS VALID "\0\1r"), "region=r,trace_id=" TRACE ",span_id=" SPAN ",",
               1);
}

TEST(labels_are_dropped_by_their_keys_and_ids_never)
{
    CLEANUP(context_labeller_deinit) struct context_labeller labeller = {0};
    struct span record = BYTES(IDS VALID "\0\4user\1\3a=b\2\1/\3\1n");
    context_labeller_drop(&labeller, span_of("reg,, User ,http.*"));
    assert_run(&labeller, record, "region=user,span_name=n,trace_id=" TRACE ",span_id=" SPAN ",",
               1);
    assert_run(&labeller, BYTES(NO_IDS VALID "\1\1u"), "", 0);
    context_labeller_drop(&labeller, span_of("*"));
    assert_run(&labeller, record, "trace_id=" TRACE ",span_id=" SPAN ",", 1);
}

static void add_pair(struct strbuf *out, uint32_t field, const char *key, const char *text)
{
    size_t pair = pb_begin(out, field);
    pb_add_bytes(out, 1, span_of(key));
    size_t value = pb_begin(out, 2);
    pb_add_bytes(out, 1, span_of(text));
    pb_end(out, value);
    pb_end(out, pair);
}

static struct strbuf encode_context(const char *service)
{
    struct strbuf out = {0};
    size_t resource = pb_begin(&out, 1);
    add_pair(&out, 1, "deployment.environment", "old");
    add_pair(&out, 1, "deployment.environment.name", "prod");
    add_pair(&out, 1, "service.name", service);
    pb_end(&out, resource);
    add_pair(&out, 2, "service.version", "not of the resource");
    size_t pair = pb_begin(&out, 2);
    pb_add_bytes(&out, 1, span_of("threadlocal.attribute_key_map"));
    /* An array of "a", the number 7, and "c". */
    pb_add_bytes(&out, 2, BYTES("\x2a\x0e\n\3\n\1a\n\2\x18\7\n\3\n\1c"));
    pb_end(&out, pair);
    return out;
}

TEST(a_process_context_gives_labels_and_keys)
{
    CLEANUP(process_context_deinit) struct process_context context = {0};
    CLEANUP(strbuf_deinit) struct strbuf unnamed = encode_context("unknown_service:java");
    assert_true(process_context_parse(strbuf_span(&unnamed), &context));
    assert_list(strbuf_span(&context.facts), "env=prod,");
    CLEANUP(strbuf_deinit) struct strbuf named = encode_context("cart");
    assert_true(process_context_parse(strbuf_span(&named), &context));
    assert_false(process_context_parse((struct span){named.data, named.length - 1}, &context));
    assert_list(strbuf_span(&context.facts), "service=cart,env=prod,");
    assert_list(strbuf_span(&context.keys), "a,,c,");
}

TEST(any_damage_leaves_lists_that_are_well_formed)
{
    CLEANUP(process_context_deinit) struct process_context context = {0};
    CLEANUP(context_labels_deinit) struct context_labels labels = {0};
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(strbuf_deinit) struct strbuf bytes = encode_context("cart");
        for (int i = 0; i < 3; i++)
            bytes.data[random_below(&seed, bytes.length)] = (char)random_below(&seed, 200);
        process_context_parse(strbuf_span(&bytes), &context);
        bytes.data[offsetof(struct context_record, valid)] = 1;
        struct context_head head = {.model = round % 2 ? CONTEXT_GO_MAP : CONTEXT_LOCAL_EXEC};
        context_labels_decode(&labels, &head, strbuf_span(&bytes), strbuf_span(&context.keys));
        for (struct span rest = strbuf_span(&labels.list), entry; span_split(&rest, 0, &entry);)
            assert_in_range(strcspn(entry.data, "="), 1, entry.length - 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_gives_its_ids_and_the_last_value_of_each_key),
        cmocka_unit_test(a_bad_record_gives_what_can_be_trusted),
        cmocka_unit_test(ids_are_spelt_our_way),
        cmocka_unit_test(our_keys_stay_ours),
        cmocka_unit_test(too_many_labels_do_not_push_out_the_ids),
        cmocka_unit_test(a_new_span_in_every_sample_takes_no_more_than_the_allowance),
        cmocka_unit_test(a_region_alone_is_no_trace_context),
        cmocka_unit_test(labels_are_dropped_by_their_keys_and_ids_never),
        cmocka_unit_test(a_process_context_gives_labels_and_keys),
        cmocka_unit_test(any_damage_leaves_lists_that_are_well_formed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

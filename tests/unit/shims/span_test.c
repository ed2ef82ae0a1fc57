/* What the marker library publishes for OpenTelemetry's readers, read as the specifications say. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../unit.h"
#include "base/file.h"
#include "base/protobuf.h"
#include "smolder.h"

#define TRACE "4bf92f3577b34da6a3ce929d0e0e4736"
#define SPAN "00f067aa0ba902b7"
#define TRACEPARENT "00-" TRACE "-" SPAN "-01"

/* As an SDK defines it. */
__thread const uint8_t *otel_thread_ctx_v1;

static struct cursor field_of(struct cursor message, uint32_t number, size_t index)
{
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == PB_TAG(number, PB_BYTES) && !index--)
            return field.body;
    }
    return cursor_of(span_of(""));
}

static struct span text_of(struct cursor field)
{
    return cursor_bytes(&field, cursor_left(&field));
}

/* Returns how many there are. */
static size_t find_process_contexts(const char **last)
{
    CLEANUP(strbuf_deinit) struct strbuf maps = {0};
    assert_ok(file_read_at(AT_FDCWD, "/proc/self/maps", MiB(4), &maps));
    size_t count = 0;
    struct span rest = strbuf_span(&maps);
    for (struct span line; span_split(&rest, '\n', &line);) {
        if (memmem(line.data, line.length, ":OTEL_CTX", 9)) {
            *last = (const char *)strtoull(line.data, NULL, 16);
            count++;
        }
    }
    return count;
}

static struct cursor process_attribute(const char *key)
{
    const char *context = NULL;
    assert_int_equal(find_process_contexts(&context), 1);
    struct cursor header = cursor_of((struct span){context, 32});
    assert_true(span_is(cursor_bytes(&header, 8), "OTEL_CTX"));
    assert_int_equal(cursor_u32(&header), 2);
    uint32_t size = cursor_u32(&header);
    assert_true(cursor_u64(&header) > 0);
    struct cursor payload = cursor_of((struct span){(const char *)cursor_u64(&header), size});
    size_t i = 0;
    while (i < 2 && !span_is(text_of(field_of(field_of(payload, 2, i), 1, 0)), key))
        i++;
    return field_of(field_of(payload, 2, i), 2, 0);
}

/* "TRACE-SPAN-FLAGS KEY=VALUE...", or "none". */
static const char *describe(void)
{
    static char text[1024];
    const uint8_t *record = otel_thread_ctx_v1;
    if (!record || record[24] != 1)
        return "none";
    CLEANUP(strbuf_deinit) struct strbuf out = {0};
    for (size_t i = 0; i < 24; i++)
        strbuf_printf(&out, "%s%02x", i == 16 ? "-" : "", record[i]);
    strbuf_printf(&out, "-%02x", record[25]);
    struct cursor attributes =
        cursor_of((struct span){(const char *)record + 28, record[26] | record[27] << 8});
    while (cursor_left(&attributes)) {
        struct cursor keys = field_of(process_attribute("threadlocal.attribute_key_map"), 5, 0);
        struct span key = text_of(field_of(field_of(keys, 1, cursor_u8(&attributes)), 1, 0));
        struct span value = cursor_bytes(&attributes, cursor_u8(&attributes));
        strbuf_printf(&out, " %.*s=%.*s", (int)key.length, key.data, (int)value.length, value.data);
    }
    assert_false(attributes.failed);
    snprintf(text, sizeof(text), "%s", out.data);
    return text;
}

TEST(a_span_and_the_innermost_region_are_published_with_their_keys)
{
    assert_int_equal(find_process_contexts(&(const char *){NULL}), 0);
    errno = EDOM;
    assert_int_equal(smolder_span_set(TRACEPARENT, "GET /"), 0);
    assert_int_equal(errno, EDOM);
    assert_string_equal(describe(), TRACE "-" SPAN "-01 span_name=GET /");
    assert_true(span_is(text_of(field_of(process_attribute("threadlocal.schema_version"), 1, 0)),
                        "tlsdesc_v1_dev"));
    smolder_region_begin("outer");
    smolder_region_begin("in");
    assert_string_equal(describe(), TRACE "-" SPAN "-01 span_name=GET / region=in");
    assert_int_equal(smolder_span_set_ids(TRACE, "00F067AA0BA902B7", NULL), 0);
    assert_string_equal(describe(), TRACE "-" SPAN "-00 region=in");
    smolder_region_end();
    smolder_span_clear();
    assert_string_equal(describe(),
                        "00000000000000000000000000000000-0000000000000000-00 region=outer");
    smolder_region_end();
    assert_string_equal(describe(), "none");
}

TEST(a_malformed_span_is_refused_and_ends_the_last)
{
    static const char *const malformed[] = {
        NULL,
        "",
        "00",
        "00-" TRACE,
        "00-" TRACE "-" SPAN,
        "00-" TRACE "-" SPAN "-0",
        "00-" TRACE "-" SPAN "-011",
        "00-" TRACE "-" SPAN "-01-more",
        "ff-" TRACE "-" SPAN "-01",
        "0g-" TRACE "-" SPAN "-01",
        "00-" TRACE "-0000000000000000-01",
        "00-00000000000000000000000000000000-" SPAN "-01",
        "00-" TRACE "0-" SPAN "-01",
        "00_" TRACE "_" SPAN "_01",
    };
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++) {
        assert_int_equal(smolder_span_set("01-" TRACE "-" SPAN "-03-more", NULL), 0);
        assert_int_equal(smolder_span_set(malformed[i], "name"), -1);
        assert_string_equal(describe(), "none");
    }
    assert_int_equal(smolder_span_set_ids(SPAN, SPAN, NULL), -1);
    assert_int_equal(smolder_span_set_ids(TRACE, TRACE, NULL), -1);
    assert_int_equal(smolder_span_set_ids(TRACE, NULL, NULL), -1);
}

TEST(a_long_name_is_cut_between_characters_and_marked)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    strbuf_add_text(&name, "x");
    for (int i = 0; i < 200; i++)
        strbuf_add_text(&name, "é");
    smolder_span_set(TRACEPARENT, name.data);
    CLEANUP(freep) char *expected = xasprintf(TRACE "-" SPAN "-01 span_name=%.251s…", name.data);
    assert_string_equal(describe(), expected);
    smolder_span_clear();
}

TEST(the_child_of_a_fork_keeps_its_span_and_has_a_table_of_its_own)
{
    smolder_span_set(TRACEPARENT, "job");
    pid_t child = fork();
    if (!child)
        _exit(strcmp(describe(), TRACE "-" SPAN "-01 span_name=job") != 0);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    smolder_span_clear();
}

TEST(a_thread_that_an_sdk_has_is_left_to_it)
{
    static const uint8_t theirs[28] = {7, [16] = 7, [24] = 1};
    otel_thread_ctx_v1 = theirs;
    smolder_region_begin("ours");
    smolder_span_set(TRACEPARENT, NULL);
    smolder_span_clear();
    smolder_region_end();
    assert_ptr_equal(otel_thread_ctx_v1, theirs);
    otel_thread_ctx_v1 = NULL;
}

TEST(our_process_context_gives_way_to_a_later_one)
{
    CLEANUP(closep) int fd = memfd_create("OTEL_CTX", 0);
    assert_int_equal(ftruncate(fd, 32), 0);
    const char *theirs = mmap(NULL, 32, PROT_READ, MAP_PRIVATE, fd, 0);
    for (int i = 0; i < 256; i++)
        smolder_span_set(TRACEPARENT, "unnameable");
    const char *found = NULL;
    assert_int_equal(find_process_contexts(&found), 1);
    assert_ptr_equal(found, theirs);
    assert_string_equal(describe(), TRACE "-" SPAN "-01");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_span_and_the_innermost_region_are_published_with_their_keys),
        cmocka_unit_test(a_malformed_span_is_refused_and_ends_the_last),
        cmocka_unit_test(a_long_name_is_cut_between_characters_and_marked),
        cmocka_unit_test(the_child_of_a_fork_keeps_its_span_and_has_a_table_of_its_own),
        cmocka_unit_test(a_thread_that_an_sdk_has_is_left_to_it),
        cmocka_unit_test(our_process_context_gives_way_to_a_later_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

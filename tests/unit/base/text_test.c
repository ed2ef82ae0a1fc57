#include "base/text.h"

#include <jansson.h>

#include "../unit.h"
#include "base/json_writer.h"

TEST(every_character_survives_utf8)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    for (uint32_t character = 0; character <= 0x10ffff; character++) {
        strbuf_set_length(&text, 0);
        utf8_add(&text, character);
        struct span rest = strbuf_span(&text);
        bool is_surrogate = character >= 0xd800 && character <= 0xdfff;
        assert_int_equal(utf8_next(&rest), is_surrogate ? REPLACEMENT_CHARACTER : character);
    }
}

TEST(printable_text_cannot_steer_a_terminal)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    text_add_printable(&text, span_of("é\x1b[2J\n\xc2\x9b\xe2\x80\xa8\xc0\xaf\xe2"));
    assert_string_equal(strbuf_text(&text), "é\\x1b[2J\\x0a\\x9b\\u2028\ufffd\ufffd\ufffd");
}

TEST(json_has_its_commas_in_place)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    struct json_writer json = {&text};
    json_begin_object(&json);
    json_begin_array(json_key(&json, "a"));
    json_add_int(&json, INT64_MIN);
    json_begin_object(&json);
    json_end_object(&json);
    json_add_bool(&json, true);
    json_end_array(&json);
    json_add_text(json_key(&json, "b"), "</script>\"");
    json_end_object(&json);
    assert_string_equal(
        strbuf_text(&text),
        "{\"a\":[-9223372036854775808,{},true],\"b\":\"\\u003c/script\\u003e\\\"\"}");
}

TEST(jansson_reads_any_bytes_back_as_repaired_utf8)
{
    uint64_t seed = 2;
    for (int round = 0; round < 3000; round++) {
        CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
        for (uint64_t count = random_below(&seed, 12); count--;) {
            if (random_below(&seed, 3))
                strbuf_add_char(&bytes, (char)random_next(&seed));
            else
                utf8_add(&bytes, (uint32_t)random_below(&seed, round % 2 ? 0x2100 : 0x110000));
        }
        CLEANUP(strbuf_deinit) struct strbuf repaired = {0};
        utf8_add_repaired(&repaired, strbuf_span(&bytes));
        CLEANUP(strbuf_deinit) struct strbuf text = {0};
        json_add_string(&(struct json_writer){&text}, strbuf_span(&bytes));
        assert_null(strpbrk(strbuf_text(&text), "<>&\x1b\x7f"));
        json_t *value = json_loadb(text.data, text.length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
        assert_non_null(value);
        struct span read = {json_string_value(value), json_string_length(value)};
        assert_true(span_equal(read, strbuf_span(&repaired)));
        json_decref(value);
    }
}

TEST(bash_reads_a_shell_word_back_whole)
{
    static const char *const words[] = {
        "",   "plain/path-1.0", "a b",   "it's", "$(true)`true`;*", "~",
        "=a", "\x1b[2J\n",      "\377a", "é",
    };
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        CLEANUP(strbuf_deinit) struct strbuf word = {0};
        CLEANUP(strbuf_deinit) struct strbuf shown = {0};
        text_add_shell_word(&word, span_of(words[i]));
        text_add_printable(&shown, strbuf_span(&word));
        assert_string_equal(strbuf_text(&shown), strbuf_text(&word));

        setenv("WORD", strbuf_text(&word), true);
        setenv("WANTED", words[i], true);
        /* NOLINTNEXTLINE(cert-env33-c): the shell is the judge */
        assert_int_equal(system("bash -c \"set -- $WORD; \"'[[ $# = 1 && $1 = \"$WANTED\" ]]'"), 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_character_survives_utf8),
        cmocka_unit_test(printable_text_cannot_steer_a_terminal),
        cmocka_unit_test(bash_reads_a_shell_word_back_whole),
        cmocka_unit_test(json_has_its_commas_in_place),
        cmocka_unit_test(jansson_reads_any_bytes_back_as_repaired_utf8),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

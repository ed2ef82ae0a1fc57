#include "analysis/selector.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/short_name.h"

struct parser {
    const char *text;
    const char *at;
    struct arena *arena;
};

static size_t column_of(const struct parser *parser, const char *place)
{
    size_t column = 1;
    for (struct span before = {parser->text, (size_t)(place - parser->text)}; before.length;
         column++)
        utf8_next(&before);
    return column;
}

static struct error *expected(const struct parser *parser, const char *what)
{
    return error_create(ERROR_USAGE, "expected %s at column %zu of the selector %s", what,
                        column_of(parser, parser->at), parser->text);
}

static void skip_blanks(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(struct parser *parser, const char *token)
{
    skip_blanks(parser);
    size_t length = strlen(token);
    if (strncmp(parser->at, token, length) != 0)
        return false;
    parser->at += length;
    return true;
}

/* Any other backslash stays, so "1\..*" means what its writer meant. */
static char take_escape(struct parser *parser)
{
    static const char codes[] = "\\\"'ntr";
    static const char meanings[] = "\\\"'\n\t\r";
    const char *code = *parser->at ? strchr(codes, *parser->at) : NULL;
    if (!code)
        return '\\';
    parser->at++;
    return meanings[code - codes];
}

static struct error *take_quoted(struct parser *parser, struct strbuf *text)
{
    char quote = *parser->at++;
    while (*parser->at != quote) {
        if (!*parser->at)
            return expected(parser, "a closing quote");
        char byte = *parser->at++;
        if (byte == '\\' && quote != '`')
            byte = take_escape(parser);
        strbuf_add_char(text, byte);
    }
    parser->at++;
    return NULL;
}

static bool is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || (uint8_t)byte >= 0x80 || (byte && strchr("_.-/:", byte));
}

static struct error *take_string(struct parser *parser, const char *what, struct span *string)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    skip_blanks(parser);
    if (*parser->at && strchr("\"'`", *parser->at))
        TRY(take_quoted(parser, &text));
    else if (!is_word_byte(*parser->at))
        return expected(parser, what);
    else
        while (is_word_byte(*parser->at))
            strbuf_add_char(&text, *parser->at++);
    *string = (struct span){arena_copy(parser->arena, text.data, text.length), text.length};
    return NULL;
}

static struct error *take_matcher(struct parser *parser, struct matcher *matcher)
{
    static const char *const operators[] = {"=~", "!~", "=", "!="};
    TRY(take_string(parser, "a label name", &matcher->key));
    size_t which = 0;
    while (!take(parser, operators[which])) {
        if (++which == ARRAY_SIZE(operators))
            return expected(parser, "=, !=, =~ or !~");
    }
    matcher->negated = operators[which][0] == '!';
    skip_blanks(parser);
    const char *value = parser->at;
    TRY(take_string(parser, "a quoted value", &matcher->value));
    if (operators[which][1] != '~')
        return NULL;
    return error_wrap(pattern_create(matcher->value, PATTERN_WHOLE, &matcher->pattern),
                      "column %zu of the selector", column_of(parser, value));
}

struct error *selector_parse(const char *text, struct selector *selector)
{
    struct parser parser = {text, text, &selector->arena};
    bool braced = take(&parser, "{");
    do {
        skip_blanks(&parser);
        if (!*parser.at || *parser.at == '}')
            break;
        if (selector->matchers.count == SELECTOR_MAX_MATCHERS)
            return error_create(ERROR_USAGE, "the selector has more than the limit of %d matchers",
                                SELECTOR_MAX_MATCHERS);
        struct matcher matcher = {0};
        TRY(take_matcher(&parser, &matcher));
        vector_push(&selector->matchers, matcher);
    } while (take(&parser, ","));
    if (braced && !take(&parser, "}"))
        return expected(&parser, "a comma or }");
    skip_blanks(&parser);
    return *parser.at ? expected(&parser, braced ? "nothing more" : "a comma") : NULL;
}

void selector_deinit(struct selector *selector)
{
    vector_for_each(matcher, &selector->matchers)
        pattern_destroy(matcher->pattern);
    vector_deinit(&selector->matchers);
    arena_deinit(&selector->arena);
}

static struct error *match_value(const struct matcher *matcher, struct span value, bool *matches)
{
    if (matcher->pattern)
        return pattern_match(matcher->pattern, value, matches);
    *matches = span_equal(matcher->value, value) ||
               (value.length > LONGEST_PLAIN_NAME && name_has_handle(value, matcher->value));
    return NULL;
}

static struct error *match_any(const struct matcher *matcher, const struct label_pair *labels,
                               size_t count, bool *matches)
{
    bool present = false;
    *matches = false;
    for (size_t i = 0; i < count && !*matches; i++) {
        if (span_equal(labels[i].key, matcher->key)) {
            present = true;
            TRY(match_value(matcher, labels[i].value, matches));
        }
    }
    return present ? NULL : match_value(matcher, span_of(""), matches);
}

struct error *selector_match(const struct selector *selector, const struct label_pair *labels,
                             size_t count, bool *matches)
{
    *matches = false;
    vector_for_each(matcher, &selector->matchers) {
        bool found;
        TRY(match_any(matcher, labels, count, &found));
        if (found == matcher->negated)
            return NULL;
    }
    *matches = true;
    return NULL;
}

void selector_add_matcher(struct strbuf *out, const struct matcher *matcher)
{
    static const char *const operators[2][2] = {{"=", "=~"}, {"!=", "!~"}};
    strbuf_add_span(out, matcher->key);
    strbuf_add_text(out, operators[matcher->negated][matcher->pattern != NULL]);
    struct span value = matcher->value;
    bool is_word = value.length > 0;
    for (size_t i = 0; i < value.length; i++)
        is_word &=
            isalnum((uint8_t)value.data[i]) || (value.data[i] && strchr("_.-", value.data[i]));
    if (is_word) {
        strbuf_add_span(out, value);
        return;
    }
    strbuf_add_char(out, '"');
    for (size_t i = 0; i < value.length; i++) {
        static const char plain[] = "\"\\\n\r\t";
        const char *special = value.data[i] ? strchr(plain, value.data[i]) : NULL;
        if (special)
            strbuf_printf(out, "\\%c", "\"\\nrt"[special - plain]);
        else
            strbuf_add_char(out, value.data[i]);
    }
    strbuf_add_char(out, '"');
}

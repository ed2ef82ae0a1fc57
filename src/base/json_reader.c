#include "base/json_reader.h"

#include <ctype.h>
#include <math.h>

#include "base/alloc.h"
#include "base/text.h"

enum {
    END = -1,
    /* Beyond this no digit can change a 64-bit result. */
    LARGEST_EXPONENT = 100000,
};

void json_reader_deinit(struct json_reader *json)
{
    error_destroy(MOVE(json->fault));
    strbuf_deinit(&json->key);
    strbuf_deinit(&json->string);
    strbuf_deinit(&json->nesting);
}

void json_fail(struct json_reader *json, const char *format, ...)
{
    if (json->fault)
        return;
    CLEANUP(strbuf_deinit) struct strbuf cause = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&cause, format, arguments);
    va_end(arguments);
    size_t line = 1;
    for (size_t i = 0; i < json->at; i++)
        line += json->text.data[i] == '\n';
    json->fault =
        error_create(ERROR_INPUT, "line %zu, byte %zu: %s", line, json->at, strbuf_text(&cause));
}

struct error *json_check(const struct json_reader *json)
{
    return json->fault ? error_create(json->fault->kind, "%s", json->fault->message) : NULL;
}

static int byte_at(const struct json_reader *json, size_t position)
{
    return position < json->text.length ? (uint8_t)json->text.data[position] : END;
}

/* Passes over blanks, and returns the byte after them. */
static inline int look(struct json_reader *json)
{
    if (UNLIKELY(json->fault))
        return END;
    int byte = byte_at(json, json->at);
    while (byte <= ' ' && (byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t'))
        byte = byte_at(json, ++json->at);
    return byte;
}

static void fail_expecting(struct json_reader *json, const char *wanted)
{
    if (json->at >= json->text.length)
        json_fail(json, "the JSON is cut short");
    else
        json_fail(json, "expected %s", wanted);
}

static inline bool take(struct json_reader *json, char byte)
{
    bool found = look(json) == byte;
    json->at += found;
    return found;
}

static bool expect(struct json_reader *json, char byte, const char *wanted)
{
    if (LIKELY(take(json, byte)))
        return true;
    fail_expecting(json, wanted);
    return false;
}

enum json_type json_peek(struct json_reader *json)
{
    int byte = look(json);
    switch (byte) {
    case '{':
        return JSON_TYPE_OBJECT;
    case '[':
        return JSON_TYPE_ARRAY;
    case '"':
        return JSON_TYPE_STRING;
    case 't':
    case 'f':
        return JSON_TYPE_BOOL;
    case 'n':
        return JSON_TYPE_NULL;
    default:
        return byte == '-' || (byte >= '0' && byte <= '9') ? JSON_TYPE_NUMBER : JSON_TYPE_NONE;
    }
}

size_t json_position(struct json_reader *json)
{
    look(json);
    return json->at;
}

void json_seek(struct json_reader *json, size_t position)
{
    json->at = MIN(position, json->text.length);
    json->is_first = false;
}

bool json_at_end(struct json_reader *json)
{
    return look(json) == END;
}

struct error *json_finish(struct json_reader *json)
{
    if (!json_at_end(json))
        json_fail(json, "there is more text after the JSON");
    return json_check(json);
}

/* Four hex digits, or -1. */
static int32_t hex_at(const struct json_reader *json, size_t position)
{
    int32_t value = 0;
    for (size_t i = 0; i < 4; i++) {
        int byte = byte_at(json, position + i);
        if (!isxdigit(byte))
            return -1;
        value = value << 4 | (byte <= '9' ? byte - '0' : (byte | 0x20) - 'a' + 10);
    }
    return value;
}

static void read_escape(struct json_reader *json, struct strbuf *out)
{
    static const char letters[] = "\"\\/bfnrt";
    int letter = byte_at(json, ++json->at);
    const char *simple = letter > 0 ? strchr(letters, letter) : NULL;
    int32_t unit = letter == 'u' ? hex_at(json, json->at + 1) : -1;
    if (simple) {
        strbuf_add_char(out, "\"\\/\b\f\n\r\t"[simple - letters]);
        json->at++;
        return;
    }
    if (unit < 0) {
        fail_expecting(json, "a valid escape after the backslash");
        return;
    }
    json->at += 5;
    bool paired = unit >> 10 == 0xd800 >> 10 && byte_at(json, json->at) == '\\' &&
                  byte_at(json, json->at + 1) == 'u';
    int32_t low = paired ? hex_at(json, json->at + 2) : -1;
    if (low >> 10 == 0xdc00 >> 10) {
        unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
        json->at += 6;
    }
    utf8_add(out, unit >> 11 == 0xd800 >> 11 ? REPLACEMENT_CHARACTER : (uint32_t)unit);
}

/* Control characters are let through, since some tracers do not escape them. */
static struct span read_text(struct json_reader *json, struct strbuf *scratch, const char *wanted)
{
    if (!expect(json, '"', wanted))
        return span_of("");
    strbuf_set_length(scratch, 0);
    while (!json->fault) {
        const char *start = json->text.data + json->at;
        const char *end = json->text.data + json->text.length;
        const char *at = start;
        while (at < end && *at != '"' && *at != '\\')
            at++;
        struct span plain = {start, (size_t)(at - start)};
        json->at += plain.length;
        if (at == end) {
            json_fail(json, "the JSON is cut short, in a string");
        } else if (*at == '\\') {
            strbuf_add_span(scratch, plain);
            read_escape(json, scratch);
        } else {
            json->at++;
            if (!scratch->length)
                return plain;
            strbuf_add_span(scratch, plain);
            return strbuf_span(scratch);
        }
    }
    return span_of("");
}

struct span json_read_string(struct json_reader *json)
{
    return read_text(json, &json->string, "a string");
}

void json_enter_object(struct json_reader *json)
{
    json->is_first = expect(json, '{', "an object");
}

void json_enter_array(struct json_reader *json)
{
    json->is_first = expect(json, '[', "an array");
}

static inline bool has_next(struct json_reader *json, char closer, const char *wanted)
{
    bool first = json->is_first;
    json->is_first = false;
    return !take(json, closer) && (first ? !json->fault : expect(json, ',', wanted));
}

bool json_next_item(struct json_reader *json)
{
    return has_next(json, ']', "a comma or ]");
}

bool json_next_member(struct json_reader *json, struct span *key)
{
    if (!has_next(json, '}', "a comma or }"))
        return false;
    *key = read_text(json, &json->key, "a member's name");
    return expect(json, ':', "a colon");
}

bool json_find_member(struct json_reader *json, const char *key)
{
    if (json_peek(json) != JSON_TYPE_OBJECT)
        return false;
    struct span found;
    for (json_enter_object(json); json_next_member(json, &found); json_skip(json)) {
        if (span_is(found, key))
            return true;
    }
    return false;
}

static bool take_digits(struct json_reader *json)
{
    size_t start = json->at;
    while ((unsigned)(byte_at(json, json->at) - '0') <= 9)
        json->at++;
    return json->at > start;
}

static bool take_either(struct json_reader *json, char first, char second)
{
    int byte = byte_at(json, json->at);
    bool found = byte == first || byte == second;
    json->at += found;
    return found;
}

struct span json_read_number(struct json_reader *json)
{
    size_t start = json_position(json);
    if (json->fault)
        return span_of("0");
    take_either(json, '-', '-');
    bool valid = take_digits(json) && (!take_either(json, '.', '.') || take_digits(json));
    if (valid && take_either(json, 'e', 'E')) {
        take_either(json, '+', '-');
        valid = take_digits(json);
    }
    if (valid)
        return (struct span){json->text.data + start, json->at - start};
    fail_expecting(json, "a number");
    return span_of("0");
}

static int64_t exponent_of(struct span rest)
{
    int64_t exponent = 0;
    for (size_t i = 0; i < rest.length; i++) {
        if (isdigit((uint8_t)rest.data[i]))
            exponent = MIN(exponent * 10 + (rest.data[i] - '0'), LARGEST_EXPONENT);
    }
    return rest.length > 1 && rest.data[1] == '-' ? -exponent : exponent;
}

/* The number times 10 to the `decimals`, rounded; `exact` says whether that changed nothing. */
static int64_t read_decimal(struct json_reader *json, int decimals, bool *exact)
{
    struct span text = json_read_number(json);
    bool negative = text.data[0] == '-';
    size_t end = negative;
    size_t point = 0;
    for (; end < text.length && (text.data[end] | 0x20) != 'e'; end++)
        point = text.data[end] == '.' ? end : point;
    /* How many digits stand before the point once it has moved. */
    int64_t whole = (int64_t)((point ? point : end) - negative) + decimals +
                    exponent_of((struct span){text.data + end, text.length - end});
    unsigned __int128 value = 0;
    *exact = true;
    for (size_t i = negative; (i < end || (whole > 0 && value)) && value <= UINT64_MAX; i++) {
        if (i == point && point)
            continue;
        unsigned digit = i < end ? (unsigned)(text.data[i] - '0') : 0;
        value = whole > 0 ? value * 10 + digit : value + (whole == 0 && digit >= 5);
        *exact &= whole-- > 0 || !digit;
    }
    if (value > (uint64_t)INT64_MAX + negative) {
        json_fail(json, "a number is too large");
        return 0;
    }
    return (int64_t)(negative ? -(uint64_t)value : (uint64_t)value);
}

int64_t json_read_scaled(struct json_reader *json, int decimals)
{
    bool exact;
    return read_decimal(json, decimals, &exact);
}

/* Takes the number if it is only digits, and too few to overflow, as nearly all are. */
static bool take_plain_int(struct json_reader *json, int64_t *value)
{
    enum {
        MOST_DIGITS = 18
    };
    int byte = look(json);
    size_t at = json->at;
    *value = 0;
    for (; (unsigned)(byte - '0') <= 9; byte = byte_at(json, ++at)) {
        if (at - json->at == MOST_DIGITS)
            return false;
        *value = *value * 10 + (byte - '0');
    }
    if (at == json->at || byte == '.' || byte == 'e' || byte == 'E')
        return false;
    json->at = at;
    return true;
}

int64_t json_read_int(struct json_reader *json)
{
    int64_t plain;
    if (take_plain_int(json, &plain))
        return plain;
    bool exact;
    int64_t value = read_decimal(json, 0, &exact);
    if (!exact)
        json_fail(json, "expected a whole number");
    return exact ? value : 0;
}

double json_read_double(struct json_reader *json)
{
    /* The text need not end in a NUL. */
    struct span text = json_read_number(json);
    CLEANUP(freep) char *copy = xmemdup(text.data, text.length);
    double value = strtod(copy, NULL);
    if (!isfinite(value))
        json_fail(json, "a number is too large");
    return json->fault ? 0 : value;
}

static bool take_word(struct json_reader *json, const char *word)
{
    if (look(json) != word[0] ||
        !span_starts_with((struct span){json->text.data + json->at, json->text.length - json->at},
                          word))
        return false;
    json->at += strlen(word);
    return true;
}

bool json_read_bool(struct json_reader *json)
{
    bool value = take_word(json, "true");
    if (!value && !take_word(json, "false"))
        fail_expecting(json, "true or false");
    return value;
}

bool json_take_null(struct json_reader *json)
{
    return take_word(json, "null");
}

/* Python's json module writes the last three, which are harmless where nobody reads them. */
static void skip_word(struct json_reader *json)
{
    static const char *const words[] = {"null", "true", "false", "NaN", "Infinity", "-Infinity"};
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        if (take_word(json, words[i]))
            return;
    }
    fail_expecting(json, "a value");
}

/* Skips a simple value, or enters a compound one. */
static void skip_step(struct json_reader *json, struct strbuf *scratch)
{
    enum json_type type = json_peek(json);
    if (type == JSON_TYPE_STRING) {
        read_text(json, scratch, "a string");
    } else if (type == JSON_TYPE_NUMBER && byte_at(json, json->at + 1) != 'I') {
        json_read_number(json);
    } else if (type != JSON_TYPE_ARRAY && type != JSON_TYPE_OBJECT) {
        skip_word(json);
    } else if (json->nesting.length == JSON_MAX_DEPTH) {
        json_fail(json, "the JSON is nested more than the limit of %d deep", JSON_MAX_DEPTH);
        json->fault->kind = ERROR_TOO_LARGE;
    } else {
        strbuf_add_char(&json->nesting, json->text.data[json->at++]);
        json->is_first = true;
    }
}

/* Before an array's item: skips those that are only digits and then a comma. Profiles have many. */
static void skip_plain_items(struct json_reader *json)
{
    const char *text = json->text.data;
    size_t item = json->at;
    for (size_t at = item; at < json->text.length; at++) {
        bool is_end = text[at] == ',';
        /* No branch on where each number ends, which cannot be predicted. */
        if (!(((unsigned)(text[at] - '0') <= 9) | (is_end & (at > item))))
            break;
        item = is_end ? at + 1 : item;
    }
    json->at = item;
}

void json_skip(struct json_reader *json)
{
    /* A scratch of its own keeps the caller's last key and string valid. */
    CLEANUP(strbuf_deinit) struct strbuf scratch = {0};
    struct strbuf *nesting = &json->nesting;
    skip_step(json, &scratch);
    while (nesting->length) {
        bool in_object = nesting->data[nesting->length - 1] == '{';
        if (in_object ? !has_next(json, '}', "a comma or }") : !json_next_item(json)) {
            nesting->length--;
            continue;
        }
        if (in_object) {
            read_text(json, &scratch, "a member's name");
            expect(json, ':', "a colon");
        } else {
            skip_plain_items(json);
        }
        skip_step(json, &scratch);
    }
}

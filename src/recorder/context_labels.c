#include "recorder/context_labels.h"

#include <ctype.h>
#include <fnmatch.h>
#include <inttypes.h>

#include "base/cursor.h"
#include "base/text.h"
#include "profile/recorded.h"
#include "recorder/labels.h"

enum field {
    FIELD_TRACE,
    FIELD_SPAN,
    FIELD_ROOT,
    FIELD_NAME,
    FIELD_COUNT,
};

enum {
    SPAN_DIGITS = 16,
    TRACE_DIGITS = 32,
};

/* Case does not matter. Of a field's spellings, the earliest here counts. */
static const struct spelling {
    const char *key;
    enum field field;
    bool is_decimal; /* as Datadog writes 64 bits */
} spellings[] = {
    {SAMPLE_TRACE_ID, FIELD_TRACE},
    {"traceid", FIELD_TRACE},
    {"trace.id", FIELD_TRACE},
    {"trace-id", FIELD_TRACE},
    {"otel.trace_id", FIELD_TRACE},
    {"otel.traceid", FIELD_TRACE},
    {"trace id", FIELD_TRACE, true},
    {"dd.trace_id", FIELD_TRACE, true},
    {SAMPLE_SPAN_ID, FIELD_SPAN},
    {"spanid", FIELD_SPAN},
    {"span.id", FIELD_SPAN},
    {"span-id", FIELD_SPAN},
    {"otel.span_id", FIELD_SPAN},
    {"otel.spanid", FIELD_SPAN},
    {"span id", FIELD_SPAN, true},
    {"dd.span_id", FIELD_SPAN, true},
    {SAMPLE_ROOT_SPAN_ID, FIELD_ROOT},
    {"datadog.local_root_span_id", FIELD_ROOT},
    {"local root span id", FIELD_ROOT, true},
    {SAMPLE_SPAN_NAME, FIELD_NAME},
    {"span.name", FIELD_NAME},
    {"trace endpoint", FIELD_NAME},
};

/* Those of samples, and those of series, which samples are given when series are merged. */
static const char *const our_keys[] = {
    SAMPLE_PROCESS,      SAMPLE_THREAD,   SAMPLE_PID,
    SAMPLE_TID,          SAMPLE_TRACE_ID, SAMPLE_SPAN_ID,
    PROCESS_SERVICE,     PROCESS_VERSION, PROCESS_LANGUAGE,
    SAMPLE_ROOT_SPAN_ID, "env",           "host",
    "namespace",         "pod",           "container",
};

struct decoding {
    struct context_labels *labels;
    size_t count;
    char ids[FIELD_NAME][TRACE_DIGITS + 1];
    struct span name;
    const struct spelling *sources[FIELD_COUNT]; /* NULL while it has none */
};

void context_labels_deinit(struct context_labels *labels)
{
    strbuf_deinit(&labels->list);
}

static const struct spelling *find_spelling(struct span key)
{
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        if (strlen(spellings[i].key) == key.length &&
            strncasecmp(spellings[i].key, key.data, key.length) == 0)
            return &spellings[i];
    }
    return NULL;
}

static bool parse_decimal(struct span text, size_t digits, char *id)
{
    uint64_t number = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (!isdigit((uint8_t)text.data[i]) || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, text.data[i] - '0', &number))
            return false;
    }
    snprintf(id, digits + 1, "%0*" PRIx64, (int)digits, number);
    return true;
}

/* A trace id of 64 bits is padded, as W3C's recommendation says. */
static bool parse_id(const struct spelling *spelling, struct span text, char *id)
{
    size_t digits = spelling->field == FIELD_TRACE ? TRACE_DIGITS : SPAN_DIGITS;
    if (spelling->is_decimal && text.length != TRACE_DIGITS)
        return parse_decimal(text, digits, id);
    if (text.length != digits && text.length != SPAN_DIGITS)
        return false;
    size_t padding = digits - text.length;
    memset(id, '0', padding);
    for (size_t i = 0; i < text.length; i++) {
        if (!isxdigit((uint8_t)text.data[i]))
            return false;
        id[padding + i] = (char)tolower((uint8_t)text.data[i]);
    }
    id[digits] = '\0';
    return true;
}

static bool is_zero(const char *id)
{
    return !id[strspn(id, "0")];
}

/* False if it is not what its key says. */
static bool set_field(struct decoding *decoding, const struct spelling *spelling, struct span value)
{
    enum field field = spelling->field;
    char id[TRACE_DIGITS + 1];
    if (field != FIELD_NAME && !parse_id(spelling, value, id))
        return false;
    const struct spelling **source = &decoding->sources[field];
    if ((*source && *source <= spelling) || (field != FIELD_NAME && is_zero(id)))
        return true;
    *source = spelling;
    if (field == FIELD_NAME)
        decoding->name = value;
    else
        memcpy(decoding->ids[field], id, strlen(id) + 1);
    return true;
}

/* A list has no way to hold a NUL, nor a key with `=`. */
static void add_text(struct strbuf *list, struct span text, bool is_key)
{
    size_t start = list->length;
    utf8_add_repaired(list, text);
    for (size_t i = start; i < list->length; i++) {
        if (!list->data[i] || (is_key && list->data[i] == '='))
            list->data[i] = '_';
    }
    strbuf_add_char(list, is_key ? '=' : '\0');
}

static void add_label(struct decoding *decoding, struct span key, struct span value)
{
    if (!value.length)
        return;
    const struct spelling *spelling = find_spelling(key);
    if (spelling && set_field(decoding, spelling, value))
        return;
    if (!key.length || key.length > CONTEXT_MAX_KEY || decoding->count == CONTEXT_MAX_LABELS) {
        decoding->labels->is_cut = true;
        return;
    }
    decoding->count++;
    struct strbuf *list = &decoding->labels->list;
    for (size_t i = 0; i < ARRAY_SIZE(our_keys); i++) {
        if (span_is(key, our_keys[i]))
            strbuf_add_text(list, FOREIGN_PREFIX);
    }
    add_text(list, key, true);
    add_text(list, value, false);
}

static void decode_go(struct decoding *decoding, struct cursor cursor)
{
    while (cursor_left(&cursor)) {
        uint8_t key_length = cursor_u8(&cursor);
        uint8_t value_length = cursor_u8(&cursor);
        struct span key = cursor_bytes(&cursor, key_length);
        add_label(decoding, key, cursor_bytes(&cursor, value_length));
    }
}

static void decode_attributes(struct decoding *decoding, struct cursor cursor, struct span keys)
{
    struct span values[UINT8_MAX + 1];
    size_t count = 0;
    while (cursor_left(&cursor)) {
        uint8_t index = cursor_u8(&cursor);
        struct span value = cursor_bytes(&cursor, cursor_u8(&cursor));
        if (cursor.failed)
            break;
        while (count <= index)
            values[count++] = (struct span){0};
        values[index] = value; /* the last of a key counts */
    }
    decoding->labels->is_cut |= cursor.failed;
    for (size_t i = 0; i < count; i++) {
        struct span key;
        if (span_split(&keys, '\0', &key))
            add_label(decoding, key, values[i]);
        else if (values[i].length)
            decoding->labels->lacks_key = decoding->labels->is_cut = true;
    }
}

static void spell_id(const uint8_t *bytes, size_t size, char *id)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < size; i++) {
        id[2 * i] = digits[bytes[i] >> 4];
        id[2 * i + 1] = digits[bytes[i] & 15];
    }
}

/* False if it is not valid. */
static bool decode_record(struct decoding *decoding, struct cursor cursor, struct span keys)
{
    struct context_record record;
    cursor_read(&cursor, &record, sizeof(record));
    char *trace = decoding->ids[FIELD_TRACE];
    char *span = decoding->ids[FIELD_SPAN];
    spell_id(record.trace_id, sizeof(record.trace_id), trace);
    spell_id(record.span_id, sizeof(record.span_id), span);
    if (record.valid != 1 || is_zero(trace) != is_zero(span))
        return false;
    /* No attribute comes before the first spelling. */
    if (!is_zero(trace))
        decoding->sources[FIELD_TRACE] = decoding->sources[FIELD_SPAN] = spellings;
    decode_attributes(decoding, cursor, keys);
    return true;
}

static void add_ids(const struct decoding *decoding, struct strbuf *list)
{
    const struct spelling *const *has = decoding->sources;
    const char *root = has[FIELD_ROOT] ? decoding->ids[FIELD_ROOT] : NULL;
    const char *span = has[FIELD_SPAN] ? decoding->ids[FIELD_SPAN] : root;
    if (has[FIELD_TRACE])
        labels_add(list, SAMPLE_TRACE_ID, span_of(decoding->ids[FIELD_TRACE]));
    if (span)
        labels_add(list, SAMPLE_SPAN_ID, span_of(span));
    if (root && strcmp(root, span) != 0)
        labels_add(list, SAMPLE_ROOT_SPAN_ID, span_of(root));
}

void context_labels_decode(struct context_labels *labels, const struct context_head *head,
                           struct span bytes, struct span keys)
{
    *labels = (struct context_labels){labels->list, .is_cut = head->is_cut};
    struct strbuf *list = &labels->list;
    strbuf_set_length(list, 0);
    struct decoding decoding = {labels};
    if (head->model >= CONTEXT_GO_MAP) {
        decode_go(&decoding, cursor_of(bytes));
    } else if (!decode_record(&decoding, cursor_of(bytes), keys)) {
        *labels = (struct context_labels){labels->list, .is_invalid = true};
        return;
    }
    if (decoding.count > 1)
        labels_normalise(list);
    if (decoding.name.length) {
        add_text(list, span_of(SAMPLE_SPAN_NAME), true);
        add_text(list, decoding.name, false);
    }
    labels->plain_length = list->length;
    add_ids(&decoding, list);
}

static bool matches_any(const char *key, struct span patterns)
{
    for (struct span pattern; span_split(&patterns, '\0', &pattern);) {
        if (fnmatch(pattern.data, key, FNM_CASEFOLD) == 0)
            return true;
    }
    return false;
}

void context_labels_drop(struct context_labels *labels, struct span patterns)
{
    struct strbuf *list = &labels->list;
    for (size_t at = 0; patterns.length && at < labels->plain_length;) {
        char *label = list->data + at;
        size_t size = strlen(label) + 1;
        size_t key_length = strcspn(label, "=");
        label[key_length] = '\0';
        bool is_dropped = matches_any(label, patterns);
        label[key_length] = '=';
        if (is_dropped) {
            memmove(label, label + size, list->length - at - size);
            strbuf_set_length(list, list->length - size);
            labels->plain_length -= size;
        } else {
            at += size;
        }
    }
}

#include "analysis/span_choice.h"

#include <ctype.h>
#include <strings.h>

#include "base/strbuf.h"
#include "base/text.h"

#define HEADER_NAME "traceparent:"
#define QUOTED_LENGTH 80

struct span span_id_digits(struct span id)
{
    while (id.length && *id.data == '0')
        id = (struct span){id.data + 1, id.length - 1};
    return id;
}

bool span_id_equal(struct span a, struct span b)
{
    a = span_id_digits(a);
    b = span_id_digits(b);
    return a.length == b.length && strncasecmp(a.data, b.data, a.length) == 0;
}

/* Narrows a traceparent to its trace's id or its span's. Later versions may have more fields. */
static struct error *take_field(size_t digits, struct span *text)
{
    static const size_t lengths[] = {2, TRACE_ID_DIGITS, SPAN_ID_DIGITS, 2};
    struct span rest = *text;
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        struct span field;
        if (!span_split(&rest, '-', &field) || field.length != lengths[i])
            return error_create(ERROR_USAGE,
                                "it has a dash, but is not a traceparent, which is 2, 32, 16 and 2 "
                                "hex digits with dashes between");
        if (lengths[i] == digits)
            *text = field;
    }
    return NULL;
}

static struct error *read_digits(struct span text, size_t digits, char *id)
{
    if (strncasecmp(text.data, HEADER_NAME, strlen(HEADER_NAME)) == 0)
        text = text_trim(
            (struct span){text.data + strlen(HEADER_NAME), text.length - strlen(HEADER_NAME)});
    if (memchr(text.data, '-', text.length))
        TRY(take_field(digits, &text));
    for (size_t i = 0; i < text.length; i++) {
        if (!isxdigit((unsigned char)text.data[i]))
            return error_create(ERROR_USAGE, "character %zu of the id is not a hex digit", i + 1);
    }
    if (digits == SPAN_ID_DIGITS && text.length == TRACE_ID_DIGITS)
        return error_create(ERROR_USAGE, "it has 32 digits, as a trace's id does; a span's has 16");
    /* Zipkin's and Jaeger's trace ids may have only the lower 64 bits. */
    if (text.length != digits && text.length != SPAN_ID_DIGITS)
        return error_create(ERROR_USAGE, "it has %zu hex digits, and needs %zu", text.length,
                            digits);
    if (!span_id_digits(text).length)
        return error_create(ERROR_USAGE, "all zeros is what a tracer gives when it has none");
    memset(id, '0', digits);
    for (size_t i = 0; i < text.length; i++)
        id[digits - text.length + i] = (char)tolower((unsigned char)text.data[i]);
    return NULL;
}

static struct error *read_id(const char *name, const char *text, size_t digits, char *id)
{
    if (!text || !*text)
        return NULL;
    return error_wrap(read_digits(text_trim(span_of(text)), digits, id),
                      "%s: \"%.*s\" is not an id", name, QUOTED_LENGTH, text);
}

struct error *span_choice_parse(const char *trace, const char *span, struct span_choice *choice)
{
    *choice = (struct span_choice){0};
    TRY(read_id("trace", trace, TRACE_ID_DIGITS, choice->trace));
    return read_id("span", span, SPAN_ID_DIGITS, choice->span);
}

const char *span_choice_id(const struct span_choice *choice)
{
    return *choice->span ? choice->span : *choice->trace ? choice->trace : NULL;
}

bool span_choice_matches(const struct span_choice *choice, const struct profile *profile,
                         struct label_list labels)
{
    bool has_trace = !*choice->trace;
    bool has_span = !*choice->span;
    for (size_t i = 0; i < labels.count && !(has_trace && has_span); i++) {
        struct span key = profile_string(profile, labels.items[i].key);
        struct span text = profile_string(profile, labels.items[i].text);
        if (span_is(key, SAMPLE_TRACE_ID))
            has_trace |= span_id_equal(text, span_of(choice->trace));
        else if (span_is(key, SAMPLE_SPAN_ID) || span_is(key, SAMPLE_PROFILE_ID))
            has_span |= span_id_equal(text, span_of(choice->span));
    }
    return has_trace && has_span;
}

struct short_text span_choice_name(const struct span_choice *choice)
{
    struct short_text name;
    if (*choice->span)
        snprintf(name.text, sizeof(name.text), "span %s", choice->span);
    else
        snprintf(name.text, sizeof(name.text), "trace %s", choice->trace);
    return name;
}

static const char *particular_cause(const struct span_choice *choice)
{
    if (*choice->span && *choice->trace)
        return "A sample must have both ids; try each alone";
    if (*choice->span)
        return "A sample has the id of only one span, so try the whole trace or the root span";
    if (span_id_digits(span_of(choice->trace)).length <= SPAN_ID_DIGITS)
        return "An id of 16 digits is more often a span's";
    return "Some SDKs label samples with only the root span's id, so try that";
}

struct error *span_choice_missing(const struct span_choice *choice, const char *what)
{
    return error_create(ERROR_NOT_FOUND,
                        "%s has no sample of %s. Work that is shorter than the sampling period is "
                        "often missed, and waiting is seen only with the type wall. The program "
                        "may not publish its trace context. %s",
                        what, span_choice_name(choice).text, particular_cause(choice));
}

struct error *span_choice_lacks_type(const struct span_choice *choice, const char *type,
                                     const char *others)
{
    return error_create(ERROR_NOT_FOUND, "%s has no samples of the type %s; it has %s",
                        span_choice_name(choice).text, type, others);
}

struct error *span_choice_check_found(const struct span_choice *choice,
                                      const struct profile *profile, const char *type)
{
    if (!span_choice_id(choice))
        return NULL;
    size_t column;
    TRY(profile_find_type(profile, type, &column));
    CLEANUP(freep) bool *has_value = xcalloc(profile->types.count, sizeof(*has_value));
    for (size_t s = 0; s < profile->samples.count && !has_value[column]; s++) {
        if (!span_choice_matches(choice, profile,
                                 profile_labels(profile, profile->samples.items[s].labels)))
            continue;
        for (size_t i = 0; i < profile->types.count; i++)
            has_value[i] |= profile_values(profile, s)[i] != 0;
    }
    if (has_value[column])
        return NULL;
    CLEANUP(strbuf_deinit) struct strbuf others = {0};
    for (size_t i = 0; i < profile->types.count; i++) {
        if (has_value[i])
            strbuf_printf(&others, "%s%s", others.length ? ", " : "",
                          profile_text(profile, profile->types.items[i].name));
    }
    if (!others.length)
        return span_choice_missing(choice, "the profile");
    return span_choice_lacks_type(choice, profile_text(profile, profile->types.items[column].name),
                                  others.data);
}

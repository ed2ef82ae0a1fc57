#include "server/multipart.h"

#include <strings.h>

#include "formats/reader.h"

#define MAX_BOUNDARY 70

static struct span skip(struct span text, size_t length)
{
    return (struct span){text.data + length, text.length - length};
}

/* Cuts what comes before `mark`, and the mark, off `rest`. False if there is no mark. */
static bool take_until(struct span *rest, const char *mark, struct span *before)
{
    const char *found = rest->length ? memmem(rest->data, rest->length, mark, strlen(mark)) : NULL;
    if (!found)
        return false;
    *before = (struct span){rest->data, (size_t)(found - rest->data)};
    *rest = skip(*rest, before->length + strlen(mark));
    return true;
}

static bool is_word(struct span text, const char *word)
{
    text = trim_blanks(text);
    return text.length == strlen(word) && strncasecmp(text.data, word, text.length) == 0;
}

/* Of a header such as `form-data; name="profile"`; empty if there is none. */
static struct span header_parameter(struct span header, const char *name)
{
    struct span key;
    struct span value;
    span_split(&header, ';', &value);
    while (span_split(&header, '=', &key)) {
        value = (struct span){"", 0};
        bool is_quoted = span_starts_with(header, "\"");
        header = skip(header, is_quoted);
        span_split(&header, is_quoted ? '"' : ';', &value);
        if (is_word(key, name))
            return trim_blanks(value);
        if (is_quoted)
            span_split(&header, ';', &value);
    }
    return (struct span){"", 0};
}

/* `text` begins with the rest of the boundary's line. */
static struct error *read_part(struct span text, part_vector *parts)
{
    struct span headers;
    if (!take_until(&text, "\r\n\r\n", &headers))
        return error_create(ERROR_INPUT, "no blank line follows its headers");
    struct part part = {.content = text};
    for (struct span line, key; take_line(&headers, &line);) {
        if (span_split(&line, ':', &key) && is_word(key, "Content-Disposition"))
            part.name = header_parameter(line, "name");
    }
    if (!part.name.length)
        return error_create(ERROR_INPUT, "it has no name in a Content-Disposition header");
    vector_for_each(earlier, parts) {
        if (span_equal(earlier->name, part.name))
            return error_create(ERROR_INPUT, "it has the name of an earlier part");
    }
    vector_push(parts, part);
    return NULL;
}

struct error *multipart_read(const char *content_type, struct span body, part_vector *parts)
{
    struct span boundary = header_parameter(span_of(content_type), "boundary");
    if (!boundary.length || boundary.length > MAX_BOUNDARY)
        return error_create(ERROR_INPUT, "the Content-Type needs a boundary of 1 to %d bytes",
                            MAX_BOUNDARY);
    CLEANUP(freep) char *mark = xasprintf("\r\n--%.*s", (int)boundary.length, boundary.data);
    struct span text;
    if (!take_until(&body, mark + strlen("\r\n"), &text))
        return error_create(ERROR_INPUT, "the body lacks the boundary that its Content-Type gives");
    while (!span_starts_with(body, "--")) {
        if (parts->count == MULTIPART_MAX_PARTS)
            return error_create(ERROR_TOO_LARGE, "the form has more than the limit of %d parts",
                                MULTIPART_MAX_PARTS);
        if (!take_until(&body, mark, &text))
            return error_create(ERROR_INPUT, "the form is cut short: it has no closing boundary");
        size_t number = parts->count + 1;
        TRY(error_wrap(read_part(text, parts), "part %zu of the form", number));
    }
    return NULL;
}

const struct part *multipart_find(const part_vector *parts, const char *name)
{
    vector_for_each(part, parts) {
        if (span_is(part->name, name))
            return part;
    }
    return NULL;
}

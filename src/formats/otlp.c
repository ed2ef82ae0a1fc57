#include "formats/otlp.h"

#include "base/protobuf.h"

static const struct {
    const char *attribute, *label;
} keys[] = {
    {"service.name", "service"}, {"process.executable.name", "process"},
    {"process.pid", "pid"},      {"thread.name", "thread"},
    {"thread.id", "tid"},
};

struct span otlp_label_key(struct span attribute)
{
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (span_is(attribute, keys[i].attribute))
            return span_of(keys[i].label);
    }
    size_t escape = span_starts_with(attribute, OTLP_KEY_ESCAPE) ? strlen(OTLP_KEY_ESCAPE) : 0;
    return (struct span){attribute.data + escape, attribute.length - escape};
}

void otlp_add_attribute_key(struct span label, struct strbuf *out)
{
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        if (span_is(label, keys[i].label)) {
            strbuf_add_text(out, keys[i].attribute);
            return;
        }
    }
    if (!label.length || !span_equal(otlp_label_key(label), label))
        strbuf_add_text(out, OTLP_KEY_ESCAPE);
    strbuf_add_span(out, label);
}

/*
 * pprof too begins with fields 1 and 2. But its field 1 holds numbers where ours holds messages,
 * and its field 2 has nothing beyond field 3, where ours has the strings.
 */
static bool otlp_recognise(struct span bytes)
{
    struct cursor file = cursor_of(bytes);
    uint64_t tag = cursor_uleb(&file);
    uint64_t length = cursor_uleb(&file);
    struct cursor body = cursor_sub(&file, MIN(length, cursor_left(&file)));
    if (!looks_binary(bytes))
        return false;
    if (tag == PB_TAG(OTLP_DATA_RESOURCES, PB_BYTES)) {
        tag = cursor_uleb(&body);
        return tag == PB_TAG(OTLP_GROUP_HEAD, PB_BYTES) ||
               tag == PB_TAG(OTLP_GROUP_MEMBERS, PB_BYTES);
    }
    if (tag != PB_TAG(OTLP_DATA_DICTIONARY, PB_BYTES))
        return false;
    for (struct pb_field field; pb_next(&body, &field);) {
        if (field.tag == PB_TAG(OTLP_STRINGS, PB_BYTES))
            return true;
    }
    return false;
}

static struct error *otlp_read(struct reader *reader, struct span bytes)
{
    return otlp_read_message(reader, bytes, true);
}

const struct format otlp_format = {
    .name = "otlp",
    .extensions = {".otlp"},
    .media_type = "application/x-protobuf",
    .is_binary = true,
    .recognise = otlp_recognise,
    .read = otlp_read,
    .write = otlp_write,
};

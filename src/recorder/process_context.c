#include "recorder/process_context.h"

#include "base/protobuf.h"
#include "base/text.h"
#include "capture/context.h"
#include "capture/procfs.h"
#include "capture/target_memory.h"
#include "recorder/labels.h"

#define SIGNATURE "OTEL_CTX"
#define KEY_TABLE "threadlocal.attribute_key_map"
/* An SDK's name for a service that nobody has named. Ours says more. */
#define UNNAMED "unknown_service"

enum {
    VERSION = 2,
    /* Fields of ProcessContext, Resource, KeyValue, AnyValue and ArrayValue. */
    CONTEXT_RESOURCE = PB_TAG(1, PB_BYTES),
    CONTEXT_ATTRIBUTE = PB_TAG(2, PB_BYTES),
    RESOURCE_ATTRIBUTE = PB_TAG(1, PB_BYTES),
    PAIR_KEY = PB_TAG(1, PB_BYTES),
    PAIR_VALUE = PB_TAG(2, PB_BYTES),
    VALUE_STRING = PB_TAG(1, PB_BYTES),
    VALUE_ARRAY = PB_TAG(5, PB_BYTES),
    ARRAY_ITEM = PB_TAG(1, PB_BYTES),
};

struct header {
    char signature[8];
    uint32_t version, payload_size;
    uint64_t published_at; /* 0 while it is being written */
    uint64_t payload;
};

/* Of a label's attributes, the first that has a value counts. */
static const struct {
    const char *label, *attribute;
} sources[] = {
    {PROCESS_SERVICE, "service.name"},
    {PROCESS_VERSION, "service.version"},
    {"env", "deployment.environment.name"},
    {"env", "deployment.environment"},
};

struct parsing {
    struct span values[ARRAY_SIZE(sources)];
    struct strbuf keys;
    bool failed;
};

void process_context_deinit(struct process_context *context)
{
    strbuf_deinit(&context->facts);
    strbuf_deinit(&context->keys);
    *context = (struct process_context){0};
}

static void replace(struct strbuf *buffer, struct span contents)
{
    strbuf_set_length(buffer, 0);
    if (contents.length)
        strbuf_add_span(buffer, contents);
}

void process_context_copy(const struct process_context *from, struct process_context *to)
{
    replace(&to->facts, strbuf_span(&from->facts));
    replace(&to->keys, strbuf_span(&from->keys));
}

/* The last such field; or an empty one. */
static struct cursor find_field(struct parsing *parsing, struct cursor message, uint64_t tag)
{
    struct cursor found = cursor_of((struct span){0});
    for (struct pb_field field; pb_next(&message, &field);) {
        if (field.tag == tag)
            found = field.body;
    }
    parsing->failed |= message.failed;
    return found;
}

/* As far as its first NUL. */
static struct span find_text(struct parsing *parsing, struct cursor message, uint64_t tag)
{
    struct cursor body = find_field(parsing, message, tag);
    struct span text = cursor_bytes(&body, cursor_left(&body));
    return (struct span){text.data, strnlen(text.data, text.length)};
}

static void parse_keys(struct parsing *parsing, struct cursor array)
{
    strbuf_set_length(&parsing->keys, 0);
    size_t count = 0;
    for (struct pb_field item; pb_next(&array, &item);) {
        if (item.tag != ARRAY_ITEM || count++ > UINT8_MAX)
            continue;
        /* One that is too long keeps its place, and stays too long. */
        struct span key = find_text(parsing, item.body, VALUE_STRING);
        strbuf_add(&parsing->keys, key.data, MIN(key.length, CONTEXT_MAX_KEY + 1));
        strbuf_add_char(&parsing->keys, '\0');
    }
    parsing->failed |= array.failed;
}

static void parse_attributes(struct parsing *parsing, struct cursor message, uint64_t tag)
{
    for (struct pb_field pair; pb_next(&message, &pair);) {
        if (pair.tag != tag)
            continue;
        struct span key = find_text(parsing, pair.body, PAIR_KEY);
        struct cursor value = find_field(parsing, pair.body, PAIR_VALUE);
        if (span_is(key, KEY_TABLE))
            parse_keys(parsing, find_field(parsing, value, VALUE_ARRAY));
        for (size_t i = 0; tag == RESOURCE_ATTRIBUTE && i < ARRAY_SIZE(sources); i++) {
            if (span_is(key, sources[i].attribute))
                parsing->values[i] = find_text(parsing, value, VALUE_STRING);
        }
    }
    parsing->failed |= message.failed;
}

static void add_fact(struct strbuf *facts, const char *label, struct span value)
{
    if (!value.length || labels_find(strbuf_span(facts), label).data ||
        (strcmp(label, PROCESS_SERVICE) == 0 && span_starts_with(value, UNNAMED)))
        return;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    utf8_add_repaired(&text, (struct span){value.data, MIN(value.length, CONTEXT_MAX_VALUE)});
    labels_add(facts, label, strbuf_span(&text));
}

bool process_context_parse(struct span payload, struct process_context *context)
{
    struct parsing parsing = {0};
    struct cursor message = cursor_of(payload);
    parse_attributes(&parsing, find_field(&parsing, message, CONTEXT_RESOURCE), RESOURCE_ATTRIBUTE);
    parse_attributes(&parsing, message, CONTEXT_ATTRIBUTE);
    if (!parsing.failed) {
        replace(&context->keys, strbuf_span(&parsing.keys));
        strbuf_set_length(&context->facts, 0);
        for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
            add_fact(&context->facts, sources[i].label, parsing.values[i]);
    }
    strbuf_deinit(&parsing.keys);
    return !parsing.failed;
}

static bool read_header(uint32_t pid, uint64_t address, struct header *header)
{
    return address && target_read(pid, address, header, sizeof(*header)) &&
           memcmp(header->signature, SIGNATURE, sizeof(header->signature)) == 0 &&
           header->version == VERSION;
}

static bool is_its_mapping(const char *line)
{
    return strstr(line, SIGNATURE) &&
           (strstr(line, " /memfd:" SIGNATURE) || strstr(line, " [anon:" SIGNATURE "]") ||
            strstr(line, " [anon_shmem:" SIGNATURE "]"));
}

static uint64_t find_header(int proc, uint32_t pid, uint64_t image, struct header *header)
{
    CLEANUP(process_maps_deinit) struct process_maps maps = {0};
    CLEANUP(error_destroyp) struct error *error = procfs_maps(proc, pid, &maps);
    if (error || (image && (image < maps.stack_start || image >= maps.stack_end)))
        return 0;
    /* Parsing has ended each line with a NUL. */
    struct span rest = strbuf_span(&maps.text);
    for (struct span line; span_split(&rest, '\0', &line);) {
        uint64_t start = is_its_mapping(line.data) ? strtoull(line.data, NULL, 16) : 0;
        if (read_header(pid, start, header))
            return start;
    }
    return 0;
}

enum process_context_outcome process_context_read(int proc, uint32_t pid, uint64_t image,
                                                  struct process_context *context)
{
    struct header before;
    if (!read_header(pid, context->address, &before)) {
        context->published_at = 0;
        context->address = find_header(proc, pid, image, &before);
        if (!context->address)
            return PROCESS_CONTEXT_ABSENT;
    }
    if (!before.published_at)
        return PROCESS_CONTEXT_BUSY;
    if (before.published_at == context->published_at)
        return PROCESS_CONTEXT_READ;
    CLEANUP(strbuf_deinit) struct strbuf payload = {0};
    bool has_payload =
        before.payload_size <= PROCESS_CONTEXT_MAX_SIZE &&
        target_read(pid, before.payload, strbuf_reserve(&payload, before.payload_size),
                    before.payload_size);
    struct header after;
    if (!read_header(pid, context->address, &after) || memcmp(&before, &after, sizeof(after)) != 0)
        return PROCESS_CONTEXT_BUSY;
    context->published_at = before.published_at;
    return has_payload &&
                   process_context_parse((struct span){payload.data, before.payload_size}, context)
               ? PROCESS_CONTEXT_READ
               : PROCESS_CONTEXT_DAMAGED;
}

#include "markers/thread_context.h"

#include "markers/name.h"
#include "markers/process_context.h"

enum {
    MAX_SPAN_NAME = 255,
    /* Of "00-TRACE-SPAN-01". */
    TRACE_AT = 3,
    SPAN_AT = 36,
    FLAGS_AT = 53,
};

/* Weak, so that a static link with an SDK takes the SDK's. */
__attribute__((weak, visibility("default"))) __thread void *volatile otel_thread_ctx_v1;

static int digit_value(char digit)
{
    if (digit >= '0' && digit <= '9')
        return digit - '0';
    digit |= 0x20;
    return digit >= 'a' && digit <= 'f' ? digit - 'a' + 10 : -1;
}

/* It reads nothing beyond a NUL. */
static bool parse_hex(const char *text, size_t size, char end, uint8_t *bytes)
{
    for (size_t i = 0; i < size; i++) {
        int high = digit_value(*text++);
        int low = high < 0 ? -1 : digit_value(*text++);
        if (low < 0)
            return false;
        bytes[i] = (uint8_t)(high << 4 | low);
    }
    return *text == end;
}

static bool parse_id(const char *text, size_t size, char end, uint8_t *bytes)
{
    static const uint8_t zeros[16];
    return text && parse_hex(text, size, end, bytes) && memcmp(bytes, zeros, size) != 0;
}

bool span_ids_parse(const char *trace_id, const char *span_id, struct span_ids *ids)
{
    ids->flags = 0;
    return parse_id(trace_id, sizeof(ids->trace), '\0', ids->trace) &&
           parse_id(span_id, sizeof(ids->span), '\0', ids->span);
}

bool span_ids_parse_traceparent(const char *traceparent, struct span_ids *ids)
{
    uint8_t version;
    if (!traceparent || !parse_hex(traceparent, 1, '-', &version) || version == 0xff ||
        !parse_id(traceparent + TRACE_AT, sizeof(ids->trace), '-', ids->trace) ||
        !parse_id(traceparent + SPAN_AT, sizeof(ids->span), '-', ids->span))
        return false;
    /* Later versions may have more fields. */
    return parse_hex(traceparent + FLAGS_AT, 1, '\0', &ids->flags) ||
           (version && parse_hex(traceparent + FLAGS_AT, 1, '-', &ids->flags));
}

void thread_context_detach(struct thread_context *context)
{
    if (otel_thread_ctx_v1 == &context->record)
        otel_thread_ctx_v1 = NULL;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
}

void thread_context_attach(struct thread_context *context)
{
    if (!context->has_span && !context->region_size)
        return;
    uint64_t changes = ++context->changes;
    if (!(changes & (changes - 1)))
        process_context_review((unsigned)__builtin_ctzll(changes) / 4);
    uint16_t size = context->span_name_size + context->region_size;
    context->record.attributes_size = process_context_has_our_keys() ? size : 0;
    context->record.is_valid = 1;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (!otel_thread_ctx_v1 && (context->has_span || context->record.attributes_size))
        otel_thread_ctx_v1 = &context->record;
}

/* Its value has been written. Returns its size. */
static uint16_t finish_attribute(char *attribute, enum attribute_key key, size_t length)
{
    if (!length)
        return 0;
    attribute[0] = (char)key;
    attribute[1] = (char)length;
    return (uint16_t)(2 + length);
}

bool thread_context_set_span(struct thread_context *context, const struct span_ids *ids,
                             const char *name)
{
    static const struct span_ids none;
    struct context_record *record = &context->record;
    char attribute[2 + MAX_SPAN_NAME];
    bool is_cut = false;
    size_t length = ids && name ? name_copy(name, MAX_SPAN_NAME, attribute + 2, &is_cut) : 0;
    uint16_t size = finish_attribute(attribute, KEY_SPAN_NAME, length);

    thread_context_detach(context);
    context->has_span = ids;
    ids = ids ? ids : &none;
    memcpy(record->trace, ids->trace, sizeof(ids->trace));
    memcpy(record->span, ids->span, sizeof(ids->span));
    record->flags = ids->flags;
    memmove(record->attributes + size, record->attributes + context->span_name_size,
            context->region_size);
    memcpy(record->attributes, attribute, size);
    context->span_name_size = size;
    thread_context_attach(context);
    return !is_cut;
}

void thread_context_set_region(struct thread_context *context, const char *name, size_t length)
{
    struct context_record *record = &context->record;
    /* A span stays in view while the last attribute changes. */
    if (context->has_span && record->attributes_size > context->span_name_size)
        record->attributes_size = context->span_name_size;
    else if (!context->has_span)
        thread_context_detach(context);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    char *attribute = record->attributes + context->span_name_size;
    memcpy(attribute + 2, name, length);
    context->region_size = finish_attribute(attribute, KEY_REGION, length);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread_context_attach(context);
}

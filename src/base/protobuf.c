#include "base/protobuf.h"

void pb_take_varints(struct cursor *message, const struct pb_field *field, u64_vector *numbers)
{
    if ((field->tag & 7) != PB_BYTES) {
        vector_push(numbers, field->value);
        return;
    }
    struct cursor packed = field->body;
    vector_reserve(numbers, cursor_left(&packed));
    uint64_t *next = numbers->items + numbers->count;
    while (cursor_left(&packed)) {
        /* Most numbers here are ids of one or two bytes, in no order that a branch could learn. */
        const uint8_t *at = packed.at;
        if (LIKELY(cursor_left(&packed) >= 2 && (at[0] & at[1]) < 0x80)) {
            uint64_t is_long = at[0] >> 7;
            *next++ = (at[0] & 0x7fU) | ((uint64_t)at[1] << 7) * is_long;
            packed.at += 1 + is_long;
        } else {
            *next++ = cursor_uleb(&packed);
        }
    }
    numbers->count = (size_t)(next - numbers->items);
    if (packed.failed)
        *message = packed;
}

void pb_add_number(struct strbuf *out, uint32_t number, uint64_t value)
{
    if (!value)
        return;
    pb_add_varint(out, PB_TAG(number, PB_VARINT));
    pb_add_varint(out, value);
}

void pb_add_fixed64(struct strbuf *out, uint32_t number, uint64_t value)
{
    pb_add_varint(out, PB_TAG(number, PB_FIXED64));
    strbuf_add(out, &value, sizeof(value));
}

void pb_add_bytes(struct strbuf *out, uint32_t number, struct span bytes)
{
    pb_add_varint(out, PB_TAG(number, PB_BYTES));
    pb_add_varint(out, bytes.length);
    strbuf_add_span(out, bytes);
}

/* Leaves one byte for the length, which is enough for most; pb_end makes room for longer ones. */
size_t pb_begin(struct strbuf *out, uint32_t number)
{
    pb_add_varint(out, PB_TAG(number, PB_BYTES));
    strbuf_add_char(out, 0);
    return out->length;
}

void pb_end(struct strbuf *out, size_t start)
{
    size_t length = out->length - start;
    size_t extra = 0;
    for (size_t rest = length >> 7; rest; rest >>= 7)
        extra++;
    if (extra) {
        strbuf_reserve(out, extra);
        memmove(out->data + start + extra, out->data + start, length);
        strbuf_set_length(out, out->length + extra);
    }
    char *at = out->data + start - 1;
    for (; extra; extra--, length >>= 7)
        *at++ = (char)(length | 0x80);
    *at = (char)length;
}

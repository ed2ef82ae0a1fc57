/*
 * Protocol buffers on the wire, with no schema. To read a message:
 *
 *     for (struct pb_field field; pb_next(&message, &field);)
 *         if (field.tag == PB_TAG(1, PB_VARINT))
 *             id = field.value;
 *     TRY(cursor_check(&message, "the message"));
 */
#pragma once

#include "base/cursor.h"
#include "base/strbuf.h"
#include "base/vector.h"

enum pb_wire_type {
    PB_VARINT = 0,
    PB_FIXED64 = 1,
    PB_BYTES = 2,
    PB_FIXED32 = 5,
};

#define PB_TAG(number, wire_type) ((uint64_t)(number) << 3 | (wire_type))
#define PB_MAX_VARINT_SIZE 10

struct pb_field {
    uint64_t tag;       /* number and wire type, so a field of the wrong type matches nothing */
    uint64_t value;     /* unless PB_BYTES */
    struct cursor body; /* if PB_BYTES */
};

/* Takes the next field. False at the end, and when `message` has failed. */
static inline bool pb_next(struct cursor *message, struct pb_field *field)
{
    if (!cursor_left(message))
        return false;
    field->tag = cursor_uleb(message);
    field->value = 0;
    uint64_t length = 0;
    uint64_t wire_type = field->tag & 7;
    if (wire_type == PB_VARINT)
        field->value = cursor_uleb(message);
    else if (wire_type == PB_BYTES)
        length = cursor_uleb(message);
    else if (wire_type == PB_FIXED64 || wire_type == PB_FIXED32)
        field->value = cursor_uint(message, wire_type == PB_FIXED64 ? 8 : 4);
    else
        cursor_fail(message);
    if (field->tag < PB_TAG(1, 0))
        cursor_fail(message);
    field->body = cursor_sub(message, length);
    return !message->failed;
}

/* Appends the numbers of a repeated varint field, packed or not. Damage fails `message`. */
void pb_take_varints(struct cursor *message, const struct pb_field *field, u64_vector *numbers);

/* A bare varint, such as an item of a packed field. */
static inline void pb_add_varint(struct strbuf *out, uint64_t value)
{
    char *at = strbuf_reserve(out, PB_MAX_VARINT_SIZE);
    for (; value >= 0x80; value >>= 7)
        *at++ = (char)(value | 0x80);
    *at++ = (char)value;
    strbuf_set_length(out, (size_t)(at - out->data));
}

/* Writes nothing for 0, which is what an absent field means. */
void pb_add_number(struct strbuf *out, uint32_t number, uint64_t value);
/* These two write even 0, or no bytes. */
void pb_add_fixed64(struct strbuf *out, uint32_t number, uint64_t value);
void pb_add_bytes(struct strbuf *out, uint32_t number, struct span bytes);
/* Starts a nested message or a packed field. Write its contents, then give pb_end the result. */
size_t pb_begin(struct strbuf *out, uint32_t number);
void pb_end(struct strbuf *out, size_t start);

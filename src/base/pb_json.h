/*
 * Protocol buffers' JSON encoding, to and from the binary one, by a table that describes the
 * message. So code that handles a message knows only its binary form.
 */
#pragma once

#include "base/json_reader.h"
#include "base/json_writer.h"
#include "base/protobuf.h"

enum pb_encoding {
    AS_MESSAGE,
    AS_STRING,
    AS_BOOL,
    AS_DOUBLE,
    AS_VARINT,
    AS_PACKED, /* a list of varints */
    /* These are only read. */
    AS_BYTES, /* base64 */
    AS_ID,    /* hex, as OpenTelemetry spells it; or base64 */
    AS_FIXED64,
    AS_ENUM,    /* `message` has the names and numbers of its values */
    AS_REFUSED, /* a fault, which `message->name` explains */
};

/* A message is a list of these that ends in one with no name. Other members are passed over. */
struct pb_member {
    const char *name; /* as in the schema; camelCase is written, and both are read */
    uint32_t number;
    enum pb_encoding encoding;
    const struct pb_member *message;
    bool is_list; /* matters only for writing */
};

/* The member that a JSON key names, or NULL. */
const struct pb_member *pb_find_member(const struct pb_member *message, struct span key);
/* Reads one object and appends its binary form. A fault is left in `json`. */
void pb_from_json(struct json_reader *json, const struct pb_member *message, struct strbuf *out);
/* `bytes` must be well formed, with no field repeated but the lists. */
void pb_to_json(struct cursor bytes, const struct pb_member *message, struct json_writer *json);

/*
 * Calls whose request and reply are one protobuf message each, in binary or JSON as Content-Type
 * says: unary Connect, and OTLP over HTTP. Handlers see only the binary form.
 */
#pragma once

#include "base/pb_json.h"
#include "server/http.h"

/* Of a query's request, also after it is inflated. */
#define RPC_MAX_QUERY_SIZE MiB(1)

extern const struct pb_member rpc_empty[];
/* A label in Pyroscope's protocols. */
extern const struct pb_member rpc_label[];
enum {
    RPC_LABEL_NAME = 1,
    RPC_LABEL_VALUE = 2,
};

/* Sets `binary` to the request's message, which may point into `storage`. */
MUST_USE struct error *rpc_read(const struct request *request, const struct pb_member *message,
                                size_t limit, struct response *response, struct strbuf *storage,
                                struct span *binary);
/* Puts the binary message that is the response's body into the request's encoding. */
void rpc_reply(const struct request *request, const struct pb_member *message,
               struct response *response);

/* A field's bytes. */
static inline struct span rpc_bytes(struct pb_field field)
{
    return cursor_bytes(&field.body, cursor_left(&field.body));
}

/* Repairs it first: one string that is not UTF-8 makes most readers refuse the whole message. */
void rpc_add_string(struct strbuf *out, uint32_t number, struct span text);

/* For a route's `reword`. */
void rpc_reword_for_connect(const struct request *request, const struct error *error,
                            struct response *response);
void rpc_reword_for_otlp(const struct request *request, const struct error *error,
                         struct response *response);

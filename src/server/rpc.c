#include "server/rpc.h"

#include <microhttpd.h>

#include "base/text.h"

const struct pb_member rpc_empty[] = {{0}};
const struct pb_member rpc_label[] = {
    {"name", RPC_LABEL_NAME, AS_STRING},
    {"value", RPC_LABEL_VALUE, AS_STRING},
    {0},
};

static const char json_type[] = "application/json";

/* Ours, not the request's text; NULL if it is none of them. */
static const char *content_type_of(const struct request *request)
{
    static const char *const types[] = {json_type, "application/proto", "application/x-protobuf"};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (request_has_type(request, types[i]))
            return types[i];
    }
    return NULL;
}

struct error *rpc_read(const struct request *request, const struct pb_member *message, size_t limit,
                       struct response *response, struct strbuf *storage, struct span *binary)
{
    const char *type = content_type_of(request);
    if (!type) {
        response->status = MHD_HTTP_UNSUPPORTED_MEDIA_TYPE;
        return error_create(ERROR_USAGE, "the Content-Type must be application/proto, "
                                         "application/x-protobuf or application/json");
    }
    if (type != json_type)
        return request_inflate(request, limit, storage, binary);
    CLEANUP(strbuf_deinit) struct strbuf inflated = {0};
    CLEANUP(json_reader_deinit) struct json_reader json = {0};
    TRY(request_inflate(request, limit, &inflated, &json.text));
    pb_from_json(&json, message, storage);
    *binary = strbuf_span(storage);
    return error_wrap(json_finish(&json), "the request's JSON");
}

void rpc_reply(const struct request *request, const struct pb_member *message,
               struct response *response)
{
    response->content_type = content_type_of(request);
    if (response->content_type != json_type)
        return;
    CLEANUP(strbuf_deinit) struct strbuf binary = response->body;
    response->body = (struct strbuf){0};
    pb_to_json(cursor_of(strbuf_span(&binary)), message, &(struct json_writer){&response->body});
}

void rpc_add_string(struct strbuf *out, uint32_t number, struct span text)
{
    size_t start = pb_begin(out, number);
    utf8_add_repaired(out, text);
    pb_end(out, start);
}

static const char *connect_code_of(unsigned status)
{
    switch (status) {
    case MHD_HTTP_UNAUTHORIZED:
        return "unauthenticated";
    case MHD_HTTP_FORBIDDEN:
        return "permission_denied";
    case MHD_HTTP_NOT_FOUND:
        return "not_found";
    case MHD_HTTP_CONTENT_TOO_LARGE:
    case MHD_HTTP_TOO_MANY_REQUESTS:
        return "resource_exhausted";
    case MHD_HTTP_NOT_IMPLEMENTED:
        return "unimplemented";
    default:
        return status >= MHD_HTTP_INTERNAL_SERVER_ERROR ? "unavailable" : "invalid_argument";
    }
}

void rpc_reword_for_connect(const struct request *request UNUSED, const struct error *error,
                            struct response *response)
{
    if (error->kind == ERROR_UNSUPPORTED)
        response->status = MHD_HTTP_NOT_IMPLEMENTED;
    strbuf_set_length(&response->body, 0);
    struct json_writer json = response_begin_json(response);
    json_add_text(json_key(&json, "code"), connect_code_of(response->status));
    json_add_text(json_key(&json, "message"), error->message);
    response_end_json(&json);
}

/* A google.rpc.Status, whose code OTLP does not use. */
void rpc_reword_for_otlp(const struct request *request, const struct error *error,
                         struct response *response)
{
    static const struct pb_member status[] = {{"message", 2, AS_STRING}, {0}};
    if (!content_type_of(request))
        return;
    strbuf_set_length(&response->body, 0);
    rpc_add_string(&response->body, status->number, span_of(error->message));
    rpc_reply(request, status, response);
}

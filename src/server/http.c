#include "server/http.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <strings.h>

#include "base/compress.h"
#include "server/server.h"

enum {
    UNAVAILABLE_RETRY_SECONDS = 5
};

static const char security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'";

static unsigned status_of(enum error_kind kind)
{
    switch (kind) {
    case ERROR_USAGE:
    case ERROR_INPUT:
    case ERROR_UNSUPPORTED:
        return MHD_HTTP_BAD_REQUEST;
    case ERROR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    case ERROR_PERMISSION:
        return MHD_HTTP_FORBIDDEN;
    case ERROR_TOO_LARGE:
        return MHD_HTTP_CONTENT_TOO_LARGE;
    case ERROR_SYSTEM:
        break;
    }
    return MHD_HTTP_SERVICE_UNAVAILABLE;
}

/* Stops at a %00, which would cut the text short unseen. */
static enum MHD_Result add_parameter(void *context, enum MHD_ValueKind kind UNUSED,
                                     const char *name, size_t name_length, const char *value,
                                     size_t value_length)
{
    struct request *request = context;
    if (strlen(name) != name_length || (value && strlen(value) != value_length)) {
        vector_push(&request->parameters, (struct question_parameter){name, NULL});
        return MHD_NO;
    }
    if (name_length)
        vector_push(&request->parameters, (struct question_parameter){name, value ? value : ""});
    return MHD_YES;
}

struct error *request_read_parameters(struct request *request)
{
    MHD_get_connection_values_n(request->connection, MHD_GET_ARGUMENT_KIND, add_parameter, request);
    if (request->parameters.count && !vector_last(&request->parameters).value)
        return error_create(ERROR_USAGE, "the parameter \"%s\" contains a NUL byte",
                            vector_last(&request->parameters).name);
    return NULL;
}

void request_deinit(struct request *request)
{
    vector_deinit(&request->parameters);
}

const char *request_header(const struct request *request, const char *name)
{
    return MHD_lookup_connection_value(request->connection, MHD_HEADER_KIND, name);
}

bool request_has_type(const struct request *request, const char *media_type)
{
    const char *type = request_header(request, "Content-Type");
    size_t length = strlen(media_type);
    return type && strcspn(type, "; \t") == length && strncasecmp(type, media_type, length) == 0;
}

struct error *request_inflate(const struct request *request, size_t limit, struct strbuf *storage,
                              struct span *bytes)
{
    *bytes = request->body;
    const char *encoding = request_header(request, "Content-Encoding");
    if (!bytes->length || !encoding || !*encoding || strcasecmp(encoding, "identity") == 0)
        return NULL;
    if (strcasecmp(encoding, "gzip") != 0 && strcasecmp(encoding, "zstd") != 0)
        return error_create(ERROR_UNSUPPORTED,
                            "the Content-Encoding \"%s\" is not supported; use gzip or zstd",
                            encoding);
    if (!is_compressed(*bytes))
        return error_create(ERROR_INPUT, "the Content-Encoding is %s, but the body is not",
                            encoding);
    TRY(decompress(*bytes, limit, storage));
    *bytes = strbuf_span(storage);
    return NULL;
}

static bool has_hung_up(void *connection)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    struct pollfd socket = {info ? info->connect_fd : -1, POLLRDHUP};
    return poll(&socket, 1, 0) > 0;
}

struct question request_question(const struct request *request)
{
    return (struct question){
        .name = request->path,
        .parameters = request->parameters,
        .now = request->arrival,
        .store = request->store,
        .is_of_files = request->server->is_view,
        .source_paths = request->server->source_paths,
        .is_abandoned = has_hung_up,
        .context = request->connection,
    };
}

const char *request_parameter(const struct request *request, const char *name)
{
    struct question question = request_question(request);
    return question_text(&question, name);
}

struct error *request_time(const struct request *request, const char *name, int64_t *time)
{
    struct question question = request_question(request);
    return question_time(&question, name, time);
}

struct json_writer response_begin_json(struct response *response)
{
    response->content_type = "application/json";
    struct json_writer json = {&response->body};
    json_begin_object(&json);
    return json;
}

void response_end_json(struct json_writer *json)
{
    json_end_object(json);
    strbuf_add_char(json->out, '\n');
}

void response_set_error(struct response *response, const struct error *error)
{
    if (!response->status)
        response->status = status_of(error->kind);
    if (response->status == MHD_HTTP_SERVICE_UNAVAILABLE)
        response->retry_seconds = UNAVAILABLE_RETRY_SECONDS;
    response->download_extension = NULL;
    strbuf_set_length(&response->body, 0);
    struct json_writer json = response_begin_json(response);
    json_add_text(json_key(&json, "error"), error->message);
    response_end_json(&json);
}

/* Basic makes a browser ask for the key, as the password. The page has a form of its own. */
static const char *challenge_for(const struct request *request)
{
    const char *maker = request_header(request, "X-Requested-With");
    return maker && strcasecmp(maker, "fetch") == 0 ? "Bearer realm=\"Smolder\""
                                                    : "Basic realm=\"Smolder\", charset=\"UTF-8\"";
}

/* No value comes from the request, but for an id that was found to be hex digits. */
static bool add_headers(const struct response *response, const struct request *request,
                        struct MHD_Response *reply)
{
    CLEANUP(freep) char *retry = NULL;
    CLEANUP(freep) char *disposition = NULL;
    if (response->retry_seconds)
        retry = xasprintf("%" PRId64, response->retry_seconds);
    if (response->download_extension)
        disposition = xasprintf("attachment; filename=\"profile%s\"", response->download_extension);
    const char *const headers[][2] = {
        {"Content-Type", response->content_type},
        {"Content-Disposition", disposition},
        {"Allow", response->allow},
        {"Location", *response->location ? response->location : NULL},
        {"Retry-After", retry},
        {"Connection", response->ends_connection ? "close" : NULL},
        {"WWW-Authenticate",
         response->status == MHD_HTTP_UNAUTHORIZED ? challenge_for(request) : NULL},
        {"Cache-Control", "no-cache"},
        {"Content-Security-Policy", security_policy},
        {"Cross-Origin-Resource-Policy", "same-origin"},
        {"Referrer-Policy", "same-origin"},
        {"X-Content-Type-Options", "nosniff"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(headers); i++) {
        if (headers[i][1] &&
            MHD_add_response_header(reply, headers[i][0], headers[i][1]) != MHD_YES)
            return false;
    }
    return true;
}

bool response_send(struct response *response, const struct request *request)
{
    size_t length = response->body.length;
    char *body = strbuf_detach(&response->body);
    struct MHD_Response *reply =
        MHD_create_response_from_buffer(length, body, MHD_RESPMEM_MUST_FREE);
    if (!reply) {
        free(body);
        return false;
    }
    unsigned status = response->status ? response->status : MHD_HTTP_OK;
    bool queued = add_headers(response, request, reply) &&
                  MHD_queue_response(request->connection, status, reply) == MHD_YES;
    MHD_destroy_response(reply);
    return queued;
}

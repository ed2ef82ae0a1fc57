#include "mcp/protocol.h"

#include "base/alloc.h"
#include "base/encoding.h"
#include "mcp/forward.h"

enum {
    /* What may be cached changes only with the program. */
    CACHE_MILLISECONDS = 5 * 60 * 1000,
    MAX_QUOTED = 200,
};

/* For "%.*s". */
#define QUOTED(text) (int)MIN((text).length, MAX_QUOTED), (text).data

struct mcp_revision {
    const char *name;
    bool is_stateless;
    bool has_batches;
};

/* The newest first. */
static const struct mcp_revision revisions[] = {
    {MCP_STATELESS_REVISION, .is_stateless = true},
    {"2025-11-25"},
    {"2025-06-18"},
    {"2025-03-26", .has_batches = true},
    {"2024-11-05"},
};
static const struct mcp_revision *const newest_with_handshake = &revisions[1];
/* That of a message which names none: its clients send no header. */
static const struct mcp_revision *const assumed = &revisions[3];

/* One message, and what is said to it. */
struct exchange {
    struct mcp_session *session;
    bool is_in_batch;
    struct message message;
    const struct mcp_revision *revision;
    struct strbuf requested; /* the revision that it names, whether or not we have it */
    enum message_code code;  /* of its error */
};

static void exchange_deinit(struct exchange *exchange)
{
    message_deinit(&exchange->message);
    strbuf_deinit(&exchange->requested);
}

static struct error *with_code(struct exchange *exchange, enum message_code code,
                               struct error *error)
{
    exchange->code = code;
    return error;
}

#define FAULT(exchange, code, ...) with_code(exchange, code, error_create(ERROR_INPUT, __VA_ARGS__))

static const struct mcp_revision *find_revision(struct span name)
{
    for (size_t i = 0; i < ARRAY_SIZE(revisions); i++) {
        if (span_is(name, revisions[i].name))
            return &revisions[i];
    }
    return NULL;
}

/* Without the blanks that HTTP allows around it. */
static struct span header_value(const char *header)
{
    struct span value = span_of(header + strspn(header, " \t"));
    while (value.length && strchr(" \t", value.data[value.length - 1]))
        value.length--;
    return value;
}

/* What the transport says. NULL if a header names one that we lack. */
static const struct mcp_revision *session_revision(const struct mcp_session *session)
{
    if (session->headers && session->headers->version)
        return find_revision(header_value(session->headers->version));
    return session->agreed ? session->agreed : assumed;
}

static void add_revisions(struct json_writer *json)
{
    json_begin_array(json);
    for (size_t i = 0; i < ARRAY_SIZE(revisions); i++)
        json_add_text(json, revisions[i].name);
    json_end_array(json);
}

static void add_identity(struct json_writer *json)
{
    json_begin_object(json);
    json_add_text(json_key(json, "name"), "smolder");
    json_add_text(json_key(json, "version"), SMOLDER_VERSION);
    json_end_object(json);
}

static void add_offer(const struct exchange *exchange, struct json_writer *result)
{
    json_add_raw(json_key(result, "capabilities"), span_of("{\"tools\":{}}"));
    json_add_text(json_key(result, "instructions"), tools_instructions(&exchange->session->source));
}

static void add_cache_hints(const struct exchange *exchange, struct json_writer *result)
{
    if (!exchange->revision->is_stateless)
        return;
    json_add_int(json_key(result, "ttlMs"), CACHE_MILLISECONDS);
    json_add_text(json_key(result, "cacheScope"), "private");
}

static struct span parameter(const struct exchange *exchange, const char *name)
{
    struct span value = value_member(exchange->message.params, name);
    /* Some clients spell what is absent so. */
    return value_type(value) == JSON_TYPE_NULL ? (struct span){0} : value;
}

static struct error *initialize(struct exchange *exchange, struct json_writer *result)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (!value_read_string(parameter(exchange, "protocolVersion"), &name))
        return error_create(ERROR_USAGE, "\"protocolVersion\" must be a string, such as \"%s\"",
                            newest_with_handshake->name);
    const struct mcp_revision *revision = find_revision(strbuf_span(&name));
    if (!revision || revision->is_stateless)
        revision = newest_with_handshake;
    exchange->session->agreed = revision;
    json_add_text(json_key(result, "protocolVersion"), revision->name);
    add_identity(json_key(result, "serverInfo"));
    add_offer(exchange, result);
    return NULL;
}

static struct error *discover(struct exchange *exchange, struct json_writer *result)
{
    add_revisions(json_key(result, "supportedVersions"));
    add_offer(exchange, result);
    add_cache_hints(exchange, result);
    return NULL;
}

static struct error *ping(struct exchange *exchange UNUSED, struct json_writer *result UNUSED)
{
    return NULL;
}

static struct error *list_tools(struct exchange *exchange, struct json_writer *result)
{
    struct span cursor = parameter(exchange, "cursor");
    if (cursor.length && !span_is(cursor, "\"\""))
        return error_create(ERROR_USAGE, "the list has one page, so there is no such \"cursor\"");
    tools_add_json(&exchange->session->source, json_key(result, "tools"));
    add_cache_hints(exchange, result);
    return NULL;
}

static struct error *call_tool(struct exchange *exchange, struct json_writer *result)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (!value_read_string(parameter(exchange, "name"), &name))
        return error_create(ERROR_USAGE, "\"name\" must be a string; tools/list has the names");
    const struct tool *tool = tool_find(strbuf_span(&name));
    if (!tool)
        return error_create(ERROR_NOT_FOUND, "there is no tool \"%.*s\"; tools/list has the names",
                            QUOTED(strbuf_span(&name)));
    struct span arguments = parameter(exchange, "arguments");
    if (arguments.length && value_type(arguments) != JSON_TYPE_OBJECT)
        return error_create(ERROR_USAGE, "\"arguments\" must be an object");

    const struct mcp_session *session = exchange->session;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    bool succeeded = session->server
                         ? forward_call(session->server, strbuf_text(&name), arguments, &text)
                         : tool_call(tool, &session->source, arguments, &text);
    json_begin_array(json_key(result, "content"));
    json_begin_object(result);
    json_add_text(json_key(result, "type"), "text");
    json_add_string(json_key(result, "text"), strbuf_span(&text));
    json_end_object(result);
    json_end_array(result);
    json_add_bool(json_key(result, "isError"), !succeeded);
    return NULL;
}

static const struct method {
    const char *name;
    /* Adds the members of the result. An error is one of the parameters. */
    struct error *(*answer)(struct exchange *exchange, struct json_writer *result);
    bool with_handshake, when_stateless;
} methods[] = {
    {"initialize", initialize, .with_handshake = true},
    {"ping", ping, .with_handshake = true},
    {"server/discover", discover, .when_stateless = true},
    {"tools/list", list_tools, .with_handshake = true, .when_stateless = true},
    {"tools/call", call_tool, .with_handshake = true, .when_stateless = true},
};

static bool is_method(const struct exchange *exchange, const char *name)
{
    return span_is(strbuf_span(&exchange->message.method), name);
}

static struct error *check_header(struct exchange *exchange, const char *name, const char *header,
                                  struct span expected)
{
    static const char prefix[] = "=?base64?";
    if (!header)
        return FAULT(exchange, CODE_HEADER_MISMATCH, "the header %s is missing; send \"%.*s\"",
                     name, QUOTED(expected));
    struct span value = header_value(header);
    CLEANUP(strbuf_deinit) struct strbuf decoded = {0};
    if (header == exchange->session->headers->name && span_starts_with(value, prefix)) {
        struct span rest = {value.data + strlen(prefix), value.length - strlen(prefix)};
        if (span_ends_with(rest, "?=") &&
            base64_decode((struct span){rest.data, rest.length - 2}, &decoded))
            value = strbuf_span(&decoded);
    }
    if (span_equal(value, expected))
        return NULL;
    return FAULT(exchange, CODE_HEADER_MISMATCH,
                 "the header %s is \"%.*s\", but the body has \"%.*s\"", name, QUOTED(value),
                 QUOTED(expected));
}

static struct error *lack_revision(struct exchange *exchange)
{
    return FAULT(exchange, CODE_UNSUPPORTED_VERSION,
                 "the protocol version \"%.*s\" is not supported; those from %s to %s are",
                 QUOTED(strbuf_span(&exchange->requested)),
                 revisions[ARRAY_SIZE(revisions) - 1].name, revisions[0].name);
}

static struct error *take_session_revision(struct exchange *exchange)
{
    exchange->revision = session_revision(exchange->session);
    if (exchange->revision)
        return NULL;
    strbuf_add_span(&exchange->requested, header_value(exchange->session->headers->version));
    return lack_revision(exchange);
}

static struct error *lack_meta(struct exchange *exchange, const char *what)
{
    return FAULT(exchange, CODE_INVALID_PARAMS,
                 "under " MCP_STATELESS_REVISION ", \"params._meta\" needs %s", what);
}

static struct error *choose_revision(struct exchange *exchange)
{
    const struct mcp_headers *headers = exchange->session->headers;
    struct span version = value_member(parameter(exchange, "_meta"), MCP_META_VERSION);
    if (value_read_string(version, &exchange->requested)) {
        struct span name = strbuf_span(&exchange->requested);
        if (headers)
            TRY(check_header(exchange, "MCP-Protocol-Version", headers->version, name));
        exchange->revision = find_revision(name);
        return exchange->revision ? NULL : lack_revision(exchange);
    }
    /* A handshake's offer is in its body, and gets a counter-offer whatever the header says. */
    if (is_method(exchange, "initialize") && !session_revision(exchange->session))
        exchange->revision = assumed;
    else
        TRY(take_session_revision(exchange));
    if (version.length || exchange->revision->is_stateless ||
        is_method(exchange, "server/discover"))
        return lack_meta(exchange, "the string \"" MCP_META_VERSION "\"");
    return NULL;
}

static struct error *check_stateless(struct exchange *exchange)
{
    struct span capabilities = value_member(parameter(exchange, "_meta"), MCP_META_CAPABILITIES);
    if (value_type(capabilities) != JSON_TYPE_OBJECT)
        return lack_meta(exchange, "the object \"" MCP_META_CAPABILITIES "\"");
    const struct mcp_headers *headers = exchange->session->headers;
    if (!headers)
        return NULL;
    TRY(check_header(exchange, "Mcp-Method", headers->method,
                     strbuf_span(&exchange->message.method)));
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (is_method(exchange, "tools/call") && value_read_string(parameter(exchange, "name"), &name))
        return check_header(exchange, "Mcp-Name", headers->name, strbuf_span(&name));
    return NULL;
}

/* Sets `method` for a request, and leaves it for what needs no reply. */
static struct error *admit(struct exchange *exchange, struct span text,
                           const struct method **method)
{
    TRY(with_code(exchange, CODE_INVALID_REQUEST, message_read(text, &exchange->message)));
    /* No notification changes what we do, and we send no request that a response could be to. */
    if (exchange->message.is_response || !exchange->message.id.length)
        return take_session_revision(exchange);
    enum json_type params = value_type(exchange->message.params);
    if (params != JSON_TYPE_NONE && params != JSON_TYPE_NULL && params != JSON_TYPE_OBJECT)
        return FAULT(exchange, CODE_INVALID_PARAMS, "\"params\" must be an object");
    TRY(choose_revision(exchange));
    bool is_stateless = exchange->revision->is_stateless;
    if (exchange->is_in_batch && (is_stateless || is_method(exchange, "initialize")))
        return FAULT(exchange, CODE_INVALID_REQUEST, "%s cannot be in a batch",
                     is_stateless ? "a request of " MCP_STATELESS_REVISION : "initialize");
    if (is_stateless)
        TRY(check_stateless(exchange));
    for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
        if (is_method(exchange, methods[i].name) &&
            (is_stateless ? methods[i].when_stateless : methods[i].with_handshake)) {
            *method = &methods[i];
            return NULL;
        }
    }
    return FAULT(exchange, CODE_UNKNOWN_METHOD,
                 "there is no method \"%.*s\"; this server has tools/list and tools/call",
                 QUOTED(strbuf_span(&exchange->message.method)));
}

static void add_error(const struct exchange *exchange, const struct error *error,
                      struct json_writer *json)
{
    /* JSON-RPC has null for an id that could not be read, where the stateless schema has none. */
    const struct mcp_revision *revision = session_revision(exchange->session);
    struct span unread = span_of(revision && revision->is_stateless ? "" : "null");
    message_begin(json, exchange->message.id.length ? exchange->message.id : unread);
    json_begin_object(json_key(json, "error"));
    json_add_int(json_key(json, "code"), exchange->code);
    json_add_text(json_key(json, "message"), error->message);
    if (exchange->code == CODE_UNSUPPORTED_VERSION) {
        json_begin_object(json_key(json, "data"));
        add_revisions(json_key(json, "supported"));
        json_add_string(json_key(json, "requested"), strbuf_span(&exchange->requested));
        json_end_object(json);
    }
    json_end_object(json);
    json_end_object(json);
}

static struct error *add_result(struct exchange *exchange, const struct method *method,
                                struct json_writer *json)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    struct json_writer result = {&text};
    json_begin_object(&result);
    TRY(with_code(exchange, CODE_INVALID_PARAMS, method->answer(exchange, &result)));
    if (exchange->revision->is_stateless) {
        json_add_text(json_key(&result, "resultType"), "complete");
        json_begin_object(json_key(&result, "_meta"));
        add_identity(json_key(&result, "io.modelcontextprotocol/serverInfo"));
        json_end_object(&result);
    }
    json_end_object(&result);
    message_begin(json, exchange->message.id);
    json_add_raw(json_key(json, "result"), strbuf_span(&text));
    json_end_object(json);
    return NULL;
}

static enum mcp_outcome answer_one(struct mcp_session *session, struct span text, bool is_in_batch,
                                   struct json_writer *json)
{
    CLEANUP(exchange_deinit) struct exchange exchange = {session, is_in_batch};
    const struct method *method = NULL;
    CLEANUP(error_destroyp) struct error *error = admit(&exchange, text, &method);
    if (method)
        error = add_result(&exchange, method, json);
    if (error)
        add_error(&exchange, error, json);
    if (method)
        return MCP_ANSWERED;
    if (!error)
        return MCP_ACCEPTED;
    if (exchange.code == CODE_UNKNOWN_METHOD)
        return exchange.revision->is_stateless ? MCP_NOT_FOUND : MCP_ANSWERED;
    return MCP_REFUSED;
}

typedef VECTOR(struct span) span_list;

/* Leaves `batch` empty unless it is one. */
static struct error *open_envelope(struct exchange *whole, struct span text, span_list *batch)
{
    if (text.length > MESSAGE_MAX_SIZE)
        return FAULT(whole, CODE_INVALID_REQUEST, "the message is larger than the limit of %s",
                     format_size(MESSAGE_MAX_SIZE).text);
    TRY(with_code(whole, CODE_PARSE_ERROR,
                  error_wrap(message_check_syntax(text), "the message is not JSON")));
    if (value_type(text) != JSON_TYPE_ARRAY)
        return NULL;
    TRY(take_session_revision(whole));
    if (!whole->revision->has_batches)
        return FAULT(whole, CODE_INVALID_REQUEST, "%s has no batches; send each message alone",
                     whole->revision->name);
    CLEANUP(json_reader_deinit) struct json_reader json = {text};
    for (json_enter_array(&json); batch->count <= MCP_MAX_BATCH && json_next_item(&json);)
        vector_push(batch, value_take(&json));
    if (!batch->count || batch->count > MCP_MAX_BATCH)
        return FAULT(whole, CODE_INVALID_REQUEST, "a batch must have from 1 to %d messages",
                     MCP_MAX_BATCH);
    return NULL;
}

enum mcp_outcome mcp_answer(struct mcp_session *session, struct span text, struct strbuf *reply)
{
    struct json_writer json = {reply};
    CLEANUP(exchange_deinit) struct exchange whole = {session};
    CLEANUP(vector_deinit) span_list batch = {0};
    CLEANUP(error_destroyp) struct error *error = open_envelope(&whole, text, &batch);
    if (error) {
        add_error(&whole, error, &json);
        return MCP_REFUSED;
    }
    if (!batch.count)
        return answer_one(session, text, false, &json);

    size_t start = reply->length;
    bool has_replies = false;
    json_begin_array(&json);
    vector_for_each(item, &batch)
        has_replies |= answer_one(session, *item, true, &json) != MCP_ACCEPTED;
    json_end_array(&json);
    if (has_replies)
        return MCP_ANSWERED;
    strbuf_set_length(reply, start);
    return MCP_ACCEPTED;
}

#include "mcp/forward.h"

#include "base/alloc.h"
#include "base/text.h"
#include "mcp/protocol.h"

static void add_request(const char *name, struct span arguments, struct json_writer *json)
{
    message_begin(json, span_of("1"));
    json_add_text(json_key(json, "method"), "tools/call");
    json_begin_object(json_key(json, "params"));
    json_add_text(json_key(json, "name"), name);
    if (arguments.length)
        json_add_raw(json_key(json, "arguments"), arguments);
    json_begin_object(json_key(json, "_meta"));
    json_add_text(json_key(json, MCP_META_VERSION), MCP_STATELESS_REVISION);
    json_add_raw(json_key(json, MCP_META_CAPABILITIES), span_of("{}"));
    json_end_object(json);
    json_end_object(json);
    json_end_object(json);
}

static struct error *post(const struct client *server, const char *name, struct span arguments,
                          struct strbuf *reply)
{
    CLEANUP(strbuf_deinit) struct strbuf request = {0};
    add_request(name, arguments, &(struct json_writer){&request});
    CLEANUP(freep) char *name_header = xasprintf("Mcp-Name: %s", name);
    const char *headers[] = {
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
        ("MCP-Protocol-Version: " MCP_STATELESS_REVISION),
        "Mcp-Method: tools/call",
        name_header,
    };
    return client_post(server, "/mcp", &(text_vector){headers, ARRAY_SIZE(headers)},
                       strbuf_span(&request), reply);
}

static struct error *read_reply(struct span reply, struct strbuf *text, bool *succeeded)
{
    TRY(error_wrap(message_check_syntax(reply), "the server's reply is not JSON"));
    CLEANUP(strbuf_deinit) struct strbuf cause = {0};
    if (value_read_string(value_member(value_member(reply, "error"), "message"), &cause))
        return error_create(ERROR_INPUT, "the server refused the call: %.1000s",
                            strbuf_text(&cause));
    struct span result = value_member(reply, "result");
    CLEANUP(json_reader_deinit) struct json_reader content = {value_member(result, "content")};
    if (json_peek(&content) != JSON_TYPE_ARRAY)
        return error_create(ERROR_INPUT, "the server's reply is not a tool's result");
    for (json_enter_array(&content); json_next_item(&content);)
        value_read_string(value_member(value_take(&content), "text"), text);
    *succeeded = !span_is(value_member(result, "isError"), "true");
    return NULL;
}

/* A model reads it, and cannot mend most of these by itself. */
static const char *advice_for(enum error_kind kind)
{
    switch (kind) {
    case ERROR_SYSTEM:
        return "Try again once it answers. The user can start a server with `smolder serve`, or "
               "give `smolder mcp` another --server URL, or profile files to answer from.";
    case ERROR_PERMISSION:
        return "Ask the user to mend this assistant's settings for `smolder mcp`, and to restart "
               "it: SMOLDER_API_KEY takes a key from `smolder keys create --role read`, and "
               "--server-ca a certificate to trust.";
    case ERROR_TOO_LARGE:
        return "Ask for less.";
    default:
        return "Ask the user to check that `smolder mcp` has the right --server URL, and that the "
               "server is Smolder " SMOLDER_VERSION " or later.";
    }
}

bool forward_call(const struct client *server, const char *name, struct span arguments,
                  struct strbuf *text)
{
    CLEANUP(strbuf_deinit) struct strbuf reply = {0};
    CLEANUP(error_destroyp) struct error *error = post(server, name, arguments, &reply);
    bool succeeded = false;
    if (!error)
        error = read_reply(strbuf_span(&reply), text, &succeeded);
    if (error) {
        text_add_printable(text, span_of(error->message));
        strbuf_printf(text, "\n%s", advice_for(error->kind));
    }
    return succeeded;
}

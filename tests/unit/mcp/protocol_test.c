#include "../unit.h"

#include "mcp/protocol.h"
#include "store/memory/memory_store.h"

/* Messages are written with ' for ", and so are the parts of replies that are looked for. */
#define REQUEST(id, method, params) \
    "{'jsonrpc':'2.0','id':" id ",'method':'" method "','params':{" params "}}"
#define META_OF(version) \
    "'_meta':{'" MCP_META_VERSION "':'" version "','" MCP_META_CAPABILITIES "':{}}"
#define META META_OF("2026-07-28")
#define PING(id) REQUEST(id, "ping", "")
#define PONG(id) "{'jsonrpc':'2.0','id':" id ",'result':{}}"
#define NOTICE "{'jsonrpc':'2.0','method':'notifications/initialized'}"
#define HANDSHAKE(version) REQUEST("1", "initialize", "'protocolVersion':'" version "'")

static struct mcp_session session;
static struct strbuf reply;

static int set_up(void **state UNUSED)
{
    session = (struct mcp_session){.source.question.store = memory_store_create()};
    return 0;
}

static int tear_down(void **state UNUSED)
{
    store_close(session.source.question.store);
    strbuf_deinit(&reply);
    return 0;
}

static void replace(struct strbuf *text, char from, char to)
{
    for (size_t i = 0; i < text->length; i++) {
        if (text->data[i] == from)
            text->data[i] = to;
    }
}

/* Whatever the message, its reply must be one line of JSON. */
static enum mcp_outcome send_bytes(struct span message)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    strbuf_add_span(&text, message);
    replace(&text, '\'', '"');
    /* Of exactly that size, so that ASan sees a read beyond it. */
    CLEANUP(freep) char *exact = xcalloc(1, MAX(text.length, 1));
    memcpy(exact, strbuf_text(&text), text.length);
    strbuf_set_length(&reply, 0);
    enum mcp_outcome outcome = mcp_answer(&session, (struct span){exact, text.length}, &reply);
    assert_int_equal(outcome == MCP_ACCEPTED, !reply.length);
    if (reply.length)
        assert_ok(message_check_syntax(strbuf_span(&reply)));
    assert_null(strchr(strbuf_text(&reply), '\n'));
    replace(&reply, '"', '\'');
    return outcome;
}

static void expect(const char *message, enum mcp_outcome outcome, const char *part)
{
    enum mcp_outcome found = send_bytes(span_of(message));
    if (found != outcome || !strstr(strbuf_text(&reply), part))
        fail_msg("%.200s gave %d, %.400s; expected %d, %s", message, found, strbuf_text(&reply),
                 outcome, part);
}

static bool reply_has(const char *part)
{
    return strstr(strbuf_text(&reply), part);
}

TEST(the_handshake_echoes_a_known_revision_or_offers_the_newest_that_has_one)
{
    expect(HANDSHAKE("2024-11-05"), MCP_ANSWERED, "'protocolVersion':'2024-11-05'");
    expect(HANDSHAKE("2025-03-26"), MCP_ANSWERED, "'protocolVersion':'2025-03-26'");
    expect(HANDSHAKE("2025-06-18"), MCP_ANSWERED, "'protocolVersion':'2025-06-18'");
    expect(HANDSHAKE("2025-11-25"), MCP_ANSWERED, "'protocolVersion':'2025-11-25'");
    expect(HANDSHAKE("2026-07-28"), MCP_ANSWERED, "'protocolVersion':'2025-11-25'");
    expect(HANDSHAKE("1999"), MCP_ANSWERED, "'protocolVersion':'2025-11-25'");
    assert_true(reply_has("'capabilities':{'tools':{}},'instructions':'"));
    assert_true(reply_has("'serverInfo':{'name':'smolder','version':'" SMOLDER_VERSION "'}"));
    expect(REQUEST("1", "initialize", ""), MCP_ANSWERED, "-32602");
}

TEST(ids_come_back_as_they_were_spelt)
{
    expect(PING("0"), MCP_ANSWERED, PONG("0"));
    expect(PING("-7"), MCP_ANSWERED, PONG("-7"));
    expect(PING("123456789012345678901234567890"), MCP_ANSWERED,
           PONG("123456789012345678901234567890"));
    expect(PING("1.00e-02"), MCP_ANSWERED, PONG("1.00e-02"));
    expect(PING("''"), MCP_ANSWERED, PONG("''"));
    expect(PING("'007'"), MCP_ANSWERED, PONG("'007'"));
    expect(PING("'é\xef\xbf\xbd\\ud800\\u0000\\n\\''"), MCP_ANSWERED,
           PONG("'é\xef\xbf\xbd\\ud800\\u0000\\n\\''"));
    expect(" {\n'method' : 'p\\u0069ng', 'id' :\n 5\n, 'jsonrpc':'2.0'}\r", MCP_ANSWERED,
           PONG("5"));
}

TEST(what_is_not_json_is_a_parse_error)
{
    const char *const texts[] = {
        "",          "{",           "hello",           PING("1") "x",  PING("01"),
        PING("-01"), PING("NaN"),   PING("'a\nb'"),    PING("'\xff'"), PING("'\xed\xa0\x80'"),
        PING("1,"),  "[" PING("1"), PING("-Infinity"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        expect(texts[i], MCP_REFUSED, "'id':null,'error':{'code':-32700");
}

TEST(what_is_not_a_request_is_refused_with_its_id_if_it_has_one)
{
    const char *const nameless[] = {
        "7", "null", "'ping'", "{}", PING("null"), PING("{}"), PING("true"), "{'jsonrpc':'2.0'}",
    };
    for (size_t i = 0; i < ARRAY_SIZE(nameless); i++)
        expect(nameless[i], MCP_REFUSED, "'id':null,'error':{'code':-32600");
    const char *const named[] = {
        "{'id':4,'method':'ping'}",
        "{'jsonrpc':2.0,'id':4,'method':'ping'}",
        "{'jsonrpc':'2.0','id':4}",
        "{'jsonrpc':'2.0','id':4,'method':7}",
    };
    for (size_t i = 0; i < ARRAY_SIZE(named); i++)
        expect(named[i], MCP_REFUSED, "'id':4,'error':{'code':-32600");
    expect("{'jsonrpc':'2.0','id':4,'method':'ping','params':[]}", MCP_REFUSED, "-32602");
    expect(REQUEST("4", "ping\\u0000", ""), MCP_ANSWERED, "'id':4,'error':{'code':-32601");
}

TEST(notifications_and_responses_get_no_reply)
{
    expect(NOTICE, MCP_ACCEPTED, "");
    expect("{'jsonrpc':'2.0','method':'tools/call','params':{'name':'top'}}", MCP_ACCEPTED, "");
    expect("{'jsonrpc':'2.0','method':'unheard/of','params':7}", MCP_ACCEPTED, "");
    expect("{'jsonrpc':'2.0','id':1,'result':{}}", MCP_ACCEPTED, "");
    expect("{'jsonrpc':'2.0','id':null,'error':{'code':1,'message':''}}", MCP_ACCEPTED, "");
}

TEST(a_wrong_call_is_an_error_of_the_protocol_and_a_wrong_argument_one_of_the_tool)
{
    expect(REQUEST("1", "tools/call", ""), MCP_ANSWERED, "-32602");
    expect(REQUEST("1", "tools/call", "'name':'rm'"), MCP_ANSWERED, "-32602");
    expect(REQUEST("1", "tools/call", "'name':'top\\u0000'"), MCP_ANSWERED, "-32602");
    expect(REQUEST("1", "tools/call", "'name':'top','arguments':[]"), MCP_ANSWERED, "-32602");
    expect(REQUEST("1", "tools/call", "'name':'top','arguments':{'colour':1}"), MCP_ANSWERED,
           "'isError':true");
    assert_true(reply_has("'content':[{'type':'text','text':'") && reply_has("colour"));
    expect(REQUEST("1", "tools/call", "'name':'top','arguments':null"), MCP_ANSWERED, "'content'");
    expect(REQUEST("1", "tools/list", "'cursor':'next'"), MCP_ANSWERED, "-32602");
    expect(REQUEST("1", "tools/list", "'cursor':null"), MCP_ANSWERED, "'tools':[{");
}

TEST(each_kind_of_revision_has_its_own_methods_and_fields)
{
    expect(HANDSHAKE("2025-11-25"), MCP_ANSWERED, "'result'");
    expect(
        REQUEST("1", "server/discover", META), MCP_ANSWERED,
        "'supportedVersions':['2026-07-28','2025-11-25','2025-06-18','2025-03-26','2024-11-05']");
    expect(REQUEST("1", "tools/list", META), MCP_ANSWERED,
           "'ttlMs':300000,'cacheScope':'private','resultType':'complete','_meta':{"
           "'io.modelcontextprotocol/serverInfo':{'name':'smolder'");
    expect(REQUEST("1", "tools/call", "'name':'top'," META), MCP_ANSWERED,
           "'resultType':'complete'");
    expect(REQUEST("1", "ping", META), MCP_NOT_FOUND, "-32601");
    expect(REQUEST("1", "initialize", META), MCP_NOT_FOUND, "-32601");
    expect(REQUEST("1", "tools/list", "'_meta':{'progressToken':1}"), MCP_ANSWERED, "'tools':[{");
    assert_false(reply_has("resultType") || reply_has("ttlMs"));
}

TEST(a_stateless_request_must_name_a_known_revision_and_its_capabilities)
{
    expect(REQUEST("1", "tools/list", META_OF("2099")), MCP_REFUSED, "-32022");
    assert_true(reply_has("'data':{'supported':['2026-07-28',") && reply_has("'requested':'2099'"));
    expect(REQUEST("1", "server/discover", ""), MCP_REFUSED, "-32602");
    expect(REQUEST("1", "tools/list", "'_meta':{'" MCP_META_VERSION "':7}"), MCP_REFUSED, "-32602");
    expect(REQUEST("1", "tools/list", "'_meta':{'" MCP_META_VERSION "':'2026-07-28'}"), MCP_REFUSED,
           "-32602");
}

TEST(headers_must_agree_with_a_stateless_request)
{
    const char *call = REQUEST("1", "tools/call", "'name':'top'," META);
    const struct mcp_headers wrong[] = {
        {NULL, "tools/call", "top"},
        {"2025-11-25", "tools/call", "top"},
        {"2026-07-28", NULL, "top"},
        {"2026-07-28", "Tools/Call", "top"},
        {"2026-07-28", "=?base64?dG9vbHMvY2FsbA==?=", "top"},
        {"2026-07-28", "tools/call", NULL},
        {"2026-07-28", "tools/call", "diff"},
        {"2026-07-28", "tools/call", "=?base64?="},
        {"2026-07-28", "tools/call", "=?base64?dG9w!?="},
        {"2026-07-28", "tools/call", "=?BASE64?dG9w?="},
    };
    for (size_t i = 0; i < ARRAY_SIZE(wrong); i++) {
        session.headers = &wrong[i];
        expect(call, MCP_REFUSED, "'id':1,'error':{'code':-32020");
    }
    session.headers = &(struct mcp_headers){"2026-07-28 ", " tools/call\t", "=?base64?dG9w?="};
    expect(call, MCP_ANSWERED, "'content'");
    expect(REQUEST("1", "tools/call", "'name':'top'"), MCP_REFUSED, "-32602");
    expect(NOTICE, MCP_ACCEPTED, "");
    expect("{", MCP_REFUSED, "{'jsonrpc':'2.0','error':{'code':-32700");
}

TEST(a_header_of_an_unknown_revision_is_refused_except_on_a_handshake)
{
    session.headers = &(struct mcp_headers){"2099"};
    expect(PING("1"), MCP_REFUSED, "'requested':'2099'");
    expect(NOTICE, MCP_REFUSED, "-32022");
    expect("[" PING("1") "]", MCP_REFUSED, "-32022");
    expect(HANDSHAKE("2099"), MCP_ANSWERED, "'protocolVersion':'2025-11-25'");
}

TEST(only_one_revision_has_batches)
{
    const char *batch = "[" PING("1") "," NOTICE "," PING("'b'") "]";
    expect(batch, MCP_ANSWERED, "[" PONG("1") "," PONG("'b'") "]");
    expect("[" NOTICE "," NOTICE "]", MCP_ACCEPTED, "");
    expect("[]", MCP_REFUSED, "-32600");
    expect("[[" PING("1") "]," PING("2") "]", MCP_ANSWERED, "object'}}," PONG("2") "]");
    expect("[" HANDSHAKE("2025-11-25") "]", MCP_ANSWERED, "initialize cannot be in a batch");
    expect("[" REQUEST("1", "tools/list", META) "]", MCP_ANSWERED, "cannot be in a batch");
    const char *const others[] = {HANDSHAKE("2024-11-05"), HANDSHAKE("2025-06-18"),
                                  HANDSHAKE("2025-11-25")};
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        expect(others[i], MCP_ANSWERED, "'result'");
        expect(batch, MCP_REFUSED, "has no batches");
    }
    expect(HANDSHAKE("2025-03-26"), MCP_ANSWERED, "'result'");
    expect(batch, MCP_ANSWERED, PONG("1"));
}

static void add_many(struct strbuf *text, const char *part, size_t count)
{
    while (count--)
        strbuf_add_text(text, part);
}

TEST(each_limit_is_exact)
{
    for (size_t over = 0; over <= 1; over++) {
        enum mcp_outcome outcome = over ? MCP_REFUSED : MCP_ANSWERED;
        CLEANUP(strbuf_deinit) struct strbuf text = {0};
        strbuf_add_text(&text, PING("1"));
        add_many(&text, " ", MiB(1) + over - text.length);
        expect(text.data, outcome, over ? "limit of 1.00 MiB" : PONG("1"));

        strbuf_set_length(&text, 0);
        strbuf_add_text(&text, "{'jsonrpc':'2.0','method':'ping','text':'[[\\'[[','deep':");
        add_many(&text, "[", 63 + over);
        add_many(&text, "]", 63 + over);
        strbuf_add_text(&text, ",'id':1}");
        expect(text.data, outcome, over ? "'id':1,'error':{'code':-32600" : PONG("1"));

        strbuf_set_length(&text, 0);
        strbuf_add_text(&text, "[");
        add_many(&text, NOTICE ",", 15 + over);
        strbuf_add_text(&text, PING("1") "]");
        expect(text.data, outcome, over ? "from 1 to 16" : PONG("1"));
    }
}

TEST(a_damaged_message_never_spoils_its_reply_or_the_next)
{
    static const char bytes[] = "'\\{}[]:,-0e.\n\xff\0 Nu";
    struct span whole = span_of(
        "[" REQUEST("'a\\n'", "tools/call", "'name':'top','arguments':{'limit':10}") "," PING(
            "-10") "," REQUEST("3", "server/discover", META) "]");
    for (size_t length = 0; length < whole.length; length++)
        assert_int_equal(send_bytes((struct span){whole.data, length}), MCP_REFUSED);
    uint64_t seed = 1;
    for (int round = 0; round < 5000; round++) {
        CLEANUP(freep) char *copy = xmemdup(whole.data, whole.length);
        for (int change = 0; change <= round % 2; change++)
            copy[random_below(&seed, whole.length)] = bytes[random_below(&seed, sizeof(bytes))];
        send_bytes((struct span){copy, whole.length});
    }
    expect(PING("1"), MCP_ANSWERED, PONG("1"));
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(the_handshake_echoes_a_known_revision_or_offers_the_newest_that_has_one),
        CASE(ids_come_back_as_they_were_spelt),
        CASE(what_is_not_json_is_a_parse_error),
        CASE(what_is_not_a_request_is_refused_with_its_id_if_it_has_one),
        CASE(notifications_and_responses_get_no_reply),
        CASE(a_wrong_call_is_an_error_of_the_protocol_and_a_wrong_argument_one_of_the_tool),
        CASE(each_kind_of_revision_has_its_own_methods_and_fields),
        CASE(a_stateless_request_must_name_a_known_revision_and_its_capabilities),
        CASE(headers_must_agree_with_a_stateless_request),
        CASE(a_header_of_an_unknown_revision_is_refused_except_on_a_handshake),
        CASE(only_one_revision_has_batches),
        CASE(each_limit_is_exact),
        CASE(a_damaged_message_never_spoils_its_reply_or_the_next),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

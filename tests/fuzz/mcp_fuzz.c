/*
 * The libFuzzer target of the Model Context Protocol and, through it, of the tools' arguments. Each
 * line of an input is a message, whose reply must be one line of JSON.
 */
#include "base/clock.h"
#include "base/log.h"
#include "formats/format.h"
#include "mcp/protocol.h"
#include "store/memory/memory_store.h"

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define NOW (1800000000 * SECOND)

static struct store *store;

static void require_ok(struct error *error)
{
    if (error) {
        log_error(error_wrap(error, "unsound"));
        abort();
    }
}

static void add_service(const char *name, const char *folded)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    require_ok(format_read(span_of(folded), NULL, NULL, &profile));
    struct series_label service = {LABEL_SERVICE, name};
    require_ok(store_add(store, &(struct upload){&profile, &service, 1, NOW - SECOND}));
}

int LLVMFuzzerInitialize(int *argc UNUSED, char ***argv UNUSED)
{
    store = memory_store_create();
    add_service("old", "main;price 300\nmain;pack;copy 500\n");
    add_service("new", "main;price 900\nmain;pack;copy 500\n");
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct mcp_headers headers = {MCP_STATELESS_REVISION, "tools/call", "top"};
    /* The length chooses what no message can. */
    struct mcp_session session = {
        .source = {{.now = NOW, .store = store, .is_of_files = size % 2}, "http://localhost/"},
        .headers = size % 7 ? NULL : &headers,
    };
    struct span rest = {(const char *)data, size};
    for (struct span line; span_split(&rest, '\n', &line);) {
        CLEANUP(strbuf_deinit) struct strbuf reply = {0};
        if (mcp_answer(&session, line, &reply) == MCP_ACCEPTED)
            continue;
        require_ok(message_check_syntax(strbuf_span(&reply)));
        if (memchr(reply.data, '\n', reply.length))
            require_ok(error_create(ERROR_INPUT, "a reply has a line break"));
    }
    return 0;
}

#include "server/mcp.h"

#include <microhttpd.h>

#include "mcp/protocol.h"
#include "server/public_url.h"

struct error *handle_mcp(const struct request *request, struct response *response)
{
    static const unsigned statuses[] = {
        [MCP_ACCEPTED] = MHD_HTTP_ACCEPTED,
        [MCP_ANSWERED] = MHD_HTTP_OK,
        [MCP_REFUSED] = MHD_HTTP_BAD_REQUEST,
        [MCP_NOT_FOUND] = MHD_HTTP_NOT_FOUND,
    };
    CLEANUP(strbuf_deinit) struct strbuf storage = {0};
    struct span body;
    TRY(request_inflate(request, MESSAGE_MAX_SIZE, &storage, &body));
    CLEANUP(freep) char *page = public_url_of(request);
    struct mcp_headers headers = {
        .version = request_header(request, "MCP-Protocol-Version"),
        .method = request_header(request, "Mcp-Method"),
        .name = request_header(request, "Mcp-Name"),
    };
    struct mcp_session session = {{request_question(request), page}, .headers = &headers};
    enum mcp_outcome outcome = mcp_answer(&session, body, &response->body);
    response->status = statuses[outcome];
    if (outcome != MCP_ACCEPTED) {
        response->content_type = "application/json";
        strbuf_add_char(&response->body, '\n');
    }
    return NULL;
}

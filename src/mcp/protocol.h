/*
 * The Model Context Protocol, apart from any transport: a message in, its reply out.
 *
 * Two kinds of revision share one endpoint. Up to 2025-11-25 a client opens with `initialize`, and
 * the transport remembers or repeats what was agreed. From 2026-07-28 each request names its
 * revision in `_meta`. We ask nothing of a client, so we answer one that skips the handshake too.
 */
#pragma once

#include "client/client.h"
#include "mcp/message.h"
#include "mcp/tools.h"

#define MCP_STATELESS_REVISION "2026-07-28"
#define MCP_META_VERSION "io.modelcontextprotocol/protocolVersion"
#define MCP_META_CAPABILITIES "io.modelcontextprotocol/clientCapabilities"
#define MCP_MAX_BATCH 16

/* HTTP repeats parts of a message in these. Each is NULL if it is absent. */
struct mcp_headers {
    const char *version; /* MCP-Protocol-Version */
    const char *method;  /* Mcp-Method */
    const char *name;    /* Mcp-Name */
};

/* A stream, or one HTTP request. It borrows everything. */
struct mcp_session {
    struct tool_source source;
    const struct client *server;       /* if set, its tools are called, and not those of `source` */
    const struct mcp_headers *headers; /* NULL on a stream */
    const struct mcp_revision *agreed; /* by the last handshake; starts as NULL */
};

/* All but the first have a reply. HTTP gives each its own status. */
enum mcp_outcome {
    MCP_ACCEPTED,  /* a notification, or a response */
    MCP_ANSWERED,  /* a result, or the error of a method that ran */
    MCP_REFUSED,   /* malformed, or of a revision that we lack */
    MCP_NOT_FOUND, /* a method that we lack, under a stateless revision */
};

/* Takes any bytes. Appends the reply, if there is one, as JSON without a line break. */
enum mcp_outcome mcp_answer(struct mcp_session *session, struct span text, struct strbuf *reply);

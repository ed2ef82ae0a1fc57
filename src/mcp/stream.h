/* The protocol on a pair of descriptors: a message a line, answered one at a time and in order. */
#pragma once

#include "mcp/protocol.h"

/*
 * Returns at the end of `input`, or once nobody reads `output`; neither is an error. Each message
 * gets its own `now`. SIGPIPE must be ignored.
 */
MUST_USE struct error *mcp_serve_stream(const struct mcp_session *session, int input, int output);

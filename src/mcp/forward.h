/* Calls a tool of a server, through its /mcp. */
#pragma once

#include "client/client.h"

/*
 * As tool_call, for the name of one of our tools. A server that is away, or that refuses, is a
 * failure like any other: the text says what to do.
 */
bool forward_call(const struct client *server, const char *name, struct span arguments,
                  struct strbuf *text);

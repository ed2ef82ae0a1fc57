/* Links to the web page's view of what a call answered. docs/web.md lists their parameters. */
#pragma once

#include "mcp/call.h"

/* Starts an empty `link`, with the scope, which may be NULL, and the call's filters. */
void link_begin(const struct call *call, const char *view, const struct scope *scope,
                struct strbuf *link);
/* NULL adds nothing. */
void link_add(struct strbuf *link, const char *name, const char *value);
/* Adds the call's parameter of that name, if it has one. */
void link_copy(const struct call *call, const char *name, struct strbuf *link);
/* By its handle, if it is long. */
void link_add_function(struct strbuf *link, struct span name);
void link_add_base(const struct call *call, const struct scope *scope, struct strbuf *link);
/* Appends its line, unless there is no page. */
void link_write(const struct call *call, const struct strbuf *link, struct strbuf *out);

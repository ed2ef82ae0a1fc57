/*
 * The tools that an assistant can call, apart from any protocol. All only read, and keep no state,
 * so any number of threads may call them at once.
 */
#pragma once

#include "base/json_writer.h"
#include "query/question.h"

/* What the tools answer from. It borrows everything. */
struct tool_source {
    struct question question; /* all but its name and its parameters */
    const char *page;         /* the web page's URL, ending in a slash; NULL if there is none */
};

struct tool;

/* NULL if there is none of that name. */
const struct tool *tool_find(struct span name);
/* Writes the array of all the tools, as `tools/list` has it. */
void tools_add_json(const struct tool_source *source, struct json_writer *json);
/* How to use them, for a client to show its model. */
const char *tools_instructions(const struct tool_source *source);

/*
 * `arguments` is any well-formed JSON value, or empty. Appends the answer, as valid UTF-8; or
 * returns false, and appends what was wrong and what would work.
 */
bool tool_call(const struct tool *tool, const struct tool_source *source, struct span arguments,
               struct strbuf *text);

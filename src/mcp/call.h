/*
 * One call of a tool. Its answer is a head, which says what it is of; a body, which the tool fits
 * into the room that is left; and a foot, with how to go on and a link to the page.
 */
#pragma once

#include "mcp/tools.h"
#include "query/scope.h"

struct call {
    struct question question; /* its parameters are the call's own */
    const char *page;         /* as in struct tool_source */
    size_t budget;            /* in tokens */
    bool fills_budget;        /* it was given, so it and not the usual limit decides the size */
    struct strbuf head, body, foot;
    struct arena arena;
};

void call_deinit(struct call *call);
/* Copies `value`, and gives it to the parameter unless that has one. */
void call_set_default(struct call *call, const char *name, const char *value);
/* Removes the parameter, and returns what question_text would have. */
const char *call_take(struct call *call, const char *name);
/* The tokens that the body may have. */
size_t call_room(const struct call *call);

/* Over files, makes the type that of the first file selected, unless it was given. */
MUST_USE struct error *call_choose_type(struct call *call);
/* A line of the head: which profiles. If there are none, the error says what would work. */
MUST_USE struct error *call_introduce(struct call *call, const char *role,
                                      const struct scope *scope);

/* Puts the answer for a limit into an empty `out`. NULL is the analysis's usual limit. */
typedef struct error *render_function(void *context, const char *limit, struct strbuf *out);
/* Makes the body with the `limit` that was asked for, or with the largest that fits. */
MUST_USE struct error *call_fit(struct call *call, render_function *render, void *context);

/* Appends users' text so that it stays on its line. */
void add_printable(struct strbuf *out, const char *text);
/* The same, shortened if it is long. */
void add_short(struct strbuf *out, struct span text);
/* Appends "a, b and 7 more". */
void add_some(struct strbuf *out, const text_vector *texts, size_t most);
/* Appends a matcher to a selector. */
void add_label(struct strbuf *selector, const char *key, const char *value);
/* Appends "FROM to TO", in whole seconds that include the range. */
void add_range(struct strbuf *out, int64_t from, int64_t to);

/* The tools, each in the file of its kind. */
MUST_USE struct error *answer_services(struct call *call);
MUST_USE struct error *answer_labels(struct call *call);
MUST_USE struct error *answer_tree(struct call *call);
MUST_USE struct error *answer_sandwich(struct call *call);
MUST_USE struct error *answer_top(struct call *call);
MUST_USE struct error *answer_lines(struct call *call);
MUST_USE struct error *answer_timeline(struct call *call);
MUST_USE struct error *answer_spans(struct call *call);
MUST_USE struct error *answer_series(struct call *call);
MUST_USE struct error *answer_diff(struct call *call);
MUST_USE struct error *answer_regressions(struct call *call);
MUST_USE struct error *answer_releases(struct call *call); /* that one, without a BASE */

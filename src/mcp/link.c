#include "mcp/link.h"

#include <inttypes.h>

#include "base/clock.h"
#include "client/transfer.h"
#include "mcp/budget.h"
#include "profile/short_name.h"

void link_add(struct strbuf *link, const char *name, const char *value)
{
    url_add_parameter(link, name, value);
}

void link_copy(const struct call *call, const char *name, struct strbuf *link)
{
    link_add(link, name, question_text(&call->question, name));
}

static bool names_one_service(const struct matcher *matcher)
{
    return span_is(matcher->key, LABEL_SERVICE) && matcher->value.length && !matcher->pattern &&
           !matcher->negated;
}

/* The page has the service apart from the other labels. Times are fixed, so that the link lasts. */
static void add_scope(const struct call *call, const char *prefix, const struct scope *scope,
                      struct strbuf *link)
{
    const char *service = NULL;
    CLEANUP(strbuf_deinit) struct strbuf labels = {0};
    vector_for_each(matcher, &scope->selector.matchers) {
        if (!service && names_one_service(matcher)) {
            service = matcher->value.data;
        } else {
            strbuf_add_text(&labels, labels.length ? "," : "");
            selector_add_matcher(&labels, matcher);
        }
    }
    CLEANUP(freep) char *name = xasprintf("%s%s", prefix, service ? "service" : "fleet");
    link_add(link, name, service ? service : "1");
    CLEANUP(freep) char *labels_name = xasprintf("%slabels", prefix);
    link_add(link, labels_name, labels.data);
    if (call->question.is_of_files)
        return;
    int64_t to = scope->query.to == INT64_MAX ? call->question.now : scope->query.to;
    strbuf_printf(link, "&%sfrom=%" PRId64 "&%sto=%" PRId64, prefix, scope->query.from / SECOND,
                  prefix, to / SECOND + (to % SECOND > 0));
}

void link_begin(const struct call *call, const char *view, const struct scope *scope,
                struct strbuf *link)
{
    link_add(link, "view", view);
    if (!scope)
        return;
    add_scope(call, "", scope, link);
    link_add(link, "type", scope->query.type);
    static const char *const texts[] = {"where",  "trace", "span",  "focus",
                                        "ignore", "hide",  "during"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        link_copy(call, texts[i], link);
    static const char *const switches[] = {"hide_native", "hide_kernel", "hide_inlined",
                                           "hide_idle", "invert"};
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        bool is_on = false;
        error_destroy(question_switch(&call->question, switches[i], &is_on));
        link_add(link, switches[i], is_on ? "true" : NULL);
    }
}

void link_add_function(struct strbuf *link, struct span name)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    if (name.length > LONGEST_PLAIN_NAME || memchr(name.data, 0, name.length))
        strbuf_printf(&text, "@%08" PRIx32, name_handle(name));
    else
        strbuf_add_span(&text, name);
    link_add(link, "function", strbuf_text(&text));
}

void link_add_base(const struct call *call, const struct scope *scope, struct strbuf *link)
{
    add_scope(call, "base_", scope, link);
}

void link_write(const struct call *call, const struct strbuf *link, struct strbuf *out)
{
    if (!call->page)
        return;
    if (tokens_in(strbuf_span(link)) > call->budget / 3)
        strbuf_add_text(out, "(the link to the page is too long for max_tokens)\n");
    else /* It is a fragment, not a query. */
        strbuf_printf(out, "page: %s#%s\n", call->page, link->data + 1);
}

/* find_regressions when it is given no BASE: each service's last two versions. */
#include "mcp/budget.h"
#include "mcp/emptiness.h"
#include "mcp/link.h"
#include "query/version_checks.h"

#define OMISSION_TOKENS 60

/* `scope` gets what the call asked, narrowed to that side. */
static struct error *scope_of_version(const struct scope *asked, const struct version_check *check,
                                      enum side side, struct strbuf *selector, struct scope *scope)
{
    add_label(selector, LABEL_SERVICE, check->service);
    add_label(selector, LABEL_VERSION, check->sides[side].name);
    vector_for_each(matcher, &asked->selector.matchers) {
        if (!span_is(matcher->key, LABEL_SERVICE) && !span_is(matcher->key, LABEL_VERSION)) {
            strbuf_add_char(selector, ',');
            selector_add_matcher(selector, matcher);
        }
    }
    scope->query = (struct store_query){
        .type = check->type, .from = check->sides[side].from, .to = check->sides[side].to};
    return selector_parse(strbuf_text(selector), &scope->selector);
}

static struct error *add_whole_check(const struct call *call, const struct scope *asked,
                                     const struct version_check *check, struct strbuf *out)
{
    CLEANUP(scope_deinit) struct scope base = {0};
    CLEANUP(scope_deinit) struct scope new = {0};
    strbuf_add_char(out, '\n');
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        CLEANUP(strbuf_deinit) struct strbuf selector = {0};
        TRY(scope_of_version(asked, check, side, &selector, side == SIDE_BASE ? &base : &new));
        strbuf_printf(out, "%s: ", side_name(side));
        add_printable(out, strbuf_text(&selector));
        strbuf_add_text(out, " from ");
        add_range(out, check->sides[side].from, check->sides[side].to);
        strbuf_add_char(out, '\n');
    }
    CLEANUP(strbuf_deinit) struct strbuf link = {0};
    link_begin(call, "compare", &new, &link);
    link_add_base(call, &base, &link);
    link_copy(call, "normalize", &link);
    /* First, since a long list may lose its end. */
    link_write(call, &link, out);
    /* Where all grew alike, the largest functions are named, and none is to blame. */
    if (!check->verdict.is_uniform)
        strbuf_add_span(out, strbuf_span(&check->answer));
    return NULL;
}

static void add_brief_check(const struct version_check *check, struct strbuf *out)
{
    const char *outcome = check->error                   ? "not checked"
                          : check->verdict.is_uniform    ? "busier"
                          : check->verdict.failed        ? "regressed"
                          : check->verdict.lacks_samples ? "too few samples to tell"
                                                         : "passed";
    CLEANUP(freep)
    char *line = xasprintf("%s: %s %s -> %s", outcome, check->service, check->sides[SIDE_BASE].name,
                           check->sides[SIDE_NEW].name);
    add_printable(out, line);
    if (check->error) {
        strbuf_add_text(out, ": ");
        add_printable(out, check->error->message);
    } else {
        strbuf_printf(
            out, "; %s %+.1f%%; replicas %zu -> %zu",
            check->verdict.failed && !check->verdict.is_uniform ? "largest growth" : "each replica",
            100 * check->verdict.growth, check->replicas[SIDE_BASE], check->replicas[SIDE_NEW]);
    }
    if (*check->verdict.lesser) {
        strbuf_add_text(out, "; this grew, though under the threshold: ");
        add_printable(out, check->verdict.lesser);
    }
    if (check->verdict.is_uniform)
        strbuf_add_text(out,
                        "; no share changed, so more traffic or a slower machine, not the code");
    else if (check->began_later)
        strbuf_add_text(
            out,
            "; but its first hour passes, so this began after the release (series shows when)");
    strbuf_add_char(out, '\n');
}

/* All are named first, as far as they fit. The room that is left goes to the worst failures. */
static struct error *add_checks(struct call *call, const struct scope *asked,
                                const struct version_checks *checks)
{
    size_t room = call_room(call) - OMISSION_TOKENS;
    struct strbuf *body = &call->body;
    size_t named = 0;
    while (named < checks->checks.count && tokens_in(strbuf_span(body)) < room / 2)
        add_brief_check(&checks->checks.items[named++], body);
    if (named < checks->checks.count)
        strbuf_printf(body, "%zu more are not shown; raise max_tokens, or narrow query\n",
                      checks->checks.count - named);
    vector_for_each(check, &checks->checks) {
        bool is_notable = check->verdict.failed && !check->verdict.is_uniform;
        if (check->error || !(is_notable || checks->checks.count == 1))
            continue;
        size_t before = body->length;
        TRY(add_whole_check(call, asked, check, body));
        if (check == checks->checks.items || tokens_in(strbuf_span(body)) <= room)
            continue;
        strbuf_set_length(body, before);
        strbuf_add_text(
            body,
            "\nFor the functions of another that failed, call again with query=service=NAME.\n");
        break;
    }
    return NULL;
}

struct error *answer_releases(struct call *call)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(&call->question, SCOPE_RECENT, &scope));
    struct analysis_request request = {RENDER_SHORT_TEXT,
                                       .threshold = question_text(&call->question, "threshold"),
                                       .normalize = question_text(&call->question, "normalize")};
    TRY(question_switch(&call->question, "all_waits", &request.all_waits));
    TRY(scope_read_filter(&call->question, &request.filter));
    CLEANUP(version_checks_deinit) struct version_checks checks = {0};
    TRY(version_checks_run(call->question.store, &scope.query, &request, &checks));
    if (!checks.checks.count && !checks.single_version)
        return explain_emptiness(&call->question, &scope);
    if (!checks.checks.count)
        return error_create(
            ERROR_NOT_FOUND,
            "query selects no service with two versions; leave the version out of it, or compare "
            "with an earlier time by base_from and base_to, or with other labels by base");

    strbuf_add_text(
        &call->head,
        "The last two versions of each service, each over its latest hour with data:\n");
    if (checks.omitted)
        strbuf_printf(
            &call->foot,
            "Not checked, as their releases are older: %zu. list_services names them, for query.\n",
            checks.omitted);
    if (checks.single_version)
        strbuf_printf(&call->foot,
                      "Not checked, as they have one version: %zu. base_from and base_to compare "
                      "with an earlier time.\n",
                      checks.single_version);
    if (checks.checks.count > 1 || checks.checks.items[0].error) {
        CLEANUP(strbuf_deinit) struct strbuf link = {0};
        link_begin(call, "overview", NULL, &link);
        link_copy(call, "from", &link);
        link_copy(call, "to", &link);
        link_write(call, &link, &call->foot);
    }
    return add_checks(call, &scope, &checks);
}

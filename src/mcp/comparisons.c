/* The tools that compare: two sides that were named, or each service's last two versions. */
#include "mcp/budget.h"
#include "mcp/emptiness.h"
#include "mcp/link.h"
#include "mcp/samples.h"
#include "query/version_checks.h"

#define OMISSION_TOKENS 60

struct work {
    const struct analysis *analysis;
    struct analysis_request request;
    struct samples sides[SIDE_COUNT];
};

static void work_deinit(struct work *work)
{
    for (enum side side = 0; side < SIDE_COUNT; side++)
        samples_deinit(&work->sides[side]);
}

static bool has_base(const struct call *call)
{
    const struct question *question = &call->question;
    return question_text(question, "base") || question_text(question, "base_from") ||
           question_text(question, "base_to");
}

static void add_label(struct strbuf *selector, const char *key, const char *value)
{
    strbuf_add_text(selector, selector->length ? "," : "");
    selector_add_matcher(selector, &(struct matcher){span_of(key), span_of(value)});
}

/* As on the command line: the first file is BASE, the last is NEW, and neither is scaled. */
static struct error *choose_files(struct call *call)
{
    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(call->question.store, &outline));
    size_t count = outline.default_types.count;
    if (count < SIDE_COUNT)
        return error_create(ERROR_USAGE, "a comparison needs two files, and Smolder was given one; "
                                         "start it as: smolder mcp BASE NEW");
    CLEANUP(strbuf_deinit) struct strbuf base = {0};
    CLEANUP(strbuf_deinit) struct strbuf new = {0};
    add_label(&base, LABEL_SERVICE, outline.default_types.items[0].service);
    add_label(&new, LABEL_SERVICE, outline.default_types.items[count - 1].service);
    call_set_default(call, "base", strbuf_text(&base));
    call_set_default(call, "query", strbuf_text(&new));
    call_set_default(call, "normalize", normalization_name(NORMALIZE_NONE));
    return call_choose_type(call);
}

static struct error *render(void *context, const char *limit, struct strbuf *out)
{
    struct work *work = context;
    struct analysis_request request = work->request;
    request.limit = limit;
    return analysis_compare(work->analysis, &request, work->sides[SIDE_BASE].filtered,
                            work->sides[SIDE_NEW].filtered, out, &(bool){false});
}

static struct error *compare(struct call *call, const struct analysis *analysis)
{
    if (call->question.is_of_files)
        TRY(choose_files(call));
    if (!has_base(call))
        return error_create(ERROR_USAGE,
                            "say what to compare with: base, such as service=checkout,version=1.4; "
                            "or base_from and base_to, for an earlier time. find_regressions needs "
                            "neither, and compares the last two versions");
    CLEANUP(work_deinit) struct work work = {analysis};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct samples *samples = &work.sides[side];
        TRY(scope_read_side(&call->question, side, &samples->scope));
        TRY(error_wrap(samples_load(call, side == SIDE_BASE ? "BASE: " : "NEW: ", samples), "%s",
                       side_name(side)));
    }
    TRY(samples_filter(call, work.sides, SIDE_COUNT));
    TRY(scope_read_analysis(&call->question, analysis, &work.request));
    work.request.rendering = RENDER_SHORT_TEXT;
    work.request.filter = (struct filter_request){0};
    if (call->question.is_of_files)
        work.request.rate_basis = NULL;

    CLEANUP(strbuf_deinit) struct strbuf link = {0};
    link_begin(call, "compare", &work.sides[SIDE_NEW].scope, &link);
    link_add_base(call, &work.sides[SIDE_BASE].scope, &link);
    link_copy(call, "normalize", &link);
    link_write(call, &link, &call->foot);
    return analysis == &diff_analysis ? call_fit(call, render, &work)
                                      : render(&work, NULL, &call->body);
}

struct error *answer_diff(struct call *call)
{
    return compare(call, &diff_analysis);
}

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
    CLEANUP(work_deinit) struct work work = {0};
    strbuf_add_char(out, '\n');
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        CLEANUP(strbuf_deinit) struct strbuf selector = {0};
        TRY(scope_of_version(asked, check, side, &selector, &work.sides[side].scope));
        strbuf_printf(out, "%s: ", side_name(side));
        add_printable(out, strbuf_text(&selector));
        strbuf_add_text(out, " from ");
        add_range(out, check->sides[side].from, check->sides[side].to);
        strbuf_add_char(out, '\n');
    }
    strbuf_add_span(out, strbuf_span(&check->answer));
    CLEANUP(strbuf_deinit) struct strbuf link = {0};
    link_begin(call, "compare", &work.sides[SIDE_NEW].scope, &link);
    link_add_base(call, &work.sides[SIDE_BASE].scope, &link);
    link_write(call, &link, out);
    return NULL;
}

static void add_brief_check(const struct version_check *check, struct strbuf *out)
{
    const char *outcome = check->error                   ? "not checked"
                          : check->verdict.failed        ? "failed"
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
        strbuf_printf(out, " (%s %+.1f%%)", check->verdict.failed ? "largest growth" : "in all",
                      100 * check->verdict.growth);
    }
    if (check->replicas[SIDE_BASE] != check->replicas[SIDE_NEW])
        strbuf_printf(out, "; replicas %zu -> %zu", check->replicas[SIDE_BASE],
                      check->replicas[SIDE_NEW]);
    if (check->verdict.is_uniform)
        strbuf_add_text(out, "; but no share changed, as with more traffic");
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

static struct error *check_versions(struct call *call)
{
    static const char *const others[] = {"threshold", NULL};
    struct error *refusal = scope_check_parameters(&call->question, others);
    if (refusal)
        return error_wrap(refusal, "without base, base_from or base_to");
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(&call->question, SCOPE_RECENT, &scope));
    struct analysis_request request = {RENDER_SHORT_TEXT,
                                       .threshold = question_text(&call->question, "threshold")};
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
    if (!vector_last(&checks.checks).verdict.failed)
        strbuf_add_text(&call->foot, "A growth under the threshold passes; diff shows those.\n");
    if (checks.omitted)
        strbuf_printf(&call->foot,
                      "Not checked, as their releases are older: %zu. Name one in query.\n",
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

struct error *answer_regressions(struct call *call)
{
    return call->question.is_of_files || has_base(call) ? compare(call, &check_analysis)
                                                        : check_versions(call);
}

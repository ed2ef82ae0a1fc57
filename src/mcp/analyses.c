/* The tools that analyse one profile. */
#include "analysis/tree.h"
#include "base/text.h"
#include "mcp/link.h"
#include "mcp/samples.h"
#include "profile/short_name.h"
#include "query/counters.h"

/* A link's zoom names every caller, and is not worth more than this many bytes. */
#define LONGEST_LINKED_PATH 300

struct work {
    const struct analysis *analysis;
    struct analysis_request request;
    struct samples samples;
    struct strbuf link;
};

static void work_deinit(struct work *work)
{
    samples_deinit(&work->samples);
    strbuf_deinit(&work->link);
}

static struct error *prepare(struct call *call, struct work *work)
{
    TRY(call_choose_type(call));
    TRY(scope_read(&call->question, SCOPE_RECENT_CPU, &work->samples.scope));
    TRY(scope_read_analysis(&call->question, work->analysis, &work->request));
    work->samples.scope.query.drops_ids &= !analysis_reads_ids(work->analysis, &work->request);
    TRY(samples_load(call, "", &work->samples));
    if (work->analysis == &top_analysis)
        TRY(counters_add_to_loan(call->question.store, &work->samples.scope.query,
                                 &work->samples.loan));
    TRY(samples_filter(call, &work->samples, 1));
    work->request.rendering = RENDER_SHORT_TEXT;
    work->request.filter = (struct filter_request){0};
    return NULL;
}

static struct error *render(void *context, const char *limit, struct strbuf *out)
{
    struct work *work = context;
    struct analysis_request request = work->request;
    request.limit = limit;
    return analysis_run(work->analysis, &request, work->samples.filtered, out);
}

static struct error *finish(struct call *call, const char *advice, struct work *work)
{
    strbuf_add_text(&call->foot, advice);
    link_write(call, &work->link, &call->foot);
    return call_fit(call, render, work);
}

struct error *answer_top(struct call *call)
{
    CLEANUP(work_deinit) struct work work = {&top_analysis};
    TRY(prepare(call, &work));
    link_begin(call, "explore", &work.samples.scope, &work.link);
    link_copy(call, "sort", &work.link);
    /* The page searches for text, not for expressions. */
    if (work.request.match && !strpbrk(work.request.match, "\\^$|?*+()[]{}@"))
        link_add(&work.link, "search", work.request.match);
    return finish(call, "", &work);
}

struct error *answer_spans(struct call *call)
{
    CLEANUP(work_deinit) struct work work = {&spans_analysis};
    TRY(prepare(call, &work));
    link_begin(call, "explore", &work.samples.scope, &work.link);
    link_add(&work.link, "spans", work.request.by ? work.request.by : "span");
    return finish(call,
                  "For the code of one, call query_profile_flamegraph with span or trace; for a "
                  "name, with where as span_name=\"NAME\".\n",
                  &work);
}

/* The page zooms by the whole path, unfolded. What has none is shown as its last function. */
static struct error *link_tree(const struct call *call, struct work *work)
{
    const struct profile *profile = work->samples.filtered;
    struct call_tree_options options = {.path = work->request.path,
                                        .path_match = NAME_OR_PART,
                                        .limit = 1,
                                        .invert = work->request.invert};
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    CLEANUP(error_destroyp)
    struct error *is_folded =
        call->page && options.path ? call_tree_build(profile, &options, &tree) : NULL;
    if (is_folded) {
        call_tree_deinit(&tree);
        tree = (struct call_tree){0};
        options.fold_recursion = true;
        TRY(call_tree_build(profile, &options, &tree));
    }
    CLEANUP(strbuf_deinit) struct strbuf path = {0};
    vector_for_each(name, &tree.path)
        call_path_add(&path, profile_string(profile, *name));
    if (tree.path.count && (is_folded || tree.is_merged || path.length > LONGEST_LINKED_PATH)) {
        link_begin(call, "function", &work->samples.scope, &work->link);
        link_add_function(&work->link, profile_string(profile, vector_last(&tree.path)));
    } else {
        link_begin(call, "explore", &work->samples.scope, &work->link);
        link_add(&work->link, "path", path.data);
    }
    return NULL;
}

struct error *answer_tree(struct call *call)
{
    CLEANUP(work_deinit) struct work work = {&tree_analysis};
    TRY(prepare(call, &work));
    struct error *error = link_tree(call, &work);
    if (!error)
        error = finish(
            call,
            "To see what is not shown beneath a function, call again with path set to its name.\n",
            &work);
    if (error && work.request.path && strstr(work.request.path, " > "))
        return error_wrap(error, "path joins names with \";\", not \">\"");
    return error;
}

static struct error *answer_for_function(struct call *call, const struct analysis *analysis,
                                         const char *advice)
{
    CLEANUP(work_deinit) struct work work = {analysis};
    TRY(prepare(call, &work));
    const struct profile *profile = work.samples.filtered;
    uint32_t name;
    TRY(function_find(profile, 0, span_of(work.request.function), NAME_OR_PART, &name));
    struct span whole = profile_string(profile, name);
    /* Two short forms may differ only in their handles. */
    if (whole.length > LONGEST_PLAIN_NAME) {
        size_t shown = MIN(whole.length, call->budget / 3);
        strbuf_add_text(&call->head, "In full: ");
        text_add_printable(&call->head, (struct span){whole.data, shown});
        strbuf_add_text(&call->head, shown < whole.length ? "… (cut)\n" : "\n");
    }
    link_begin(call, "function", &work.samples.scope, &work.link);
    link_add_function(&work.link, whole);
    return finish(call, advice, &work);
}

struct error *answer_sandwich(struct call *call)
{
    return answer_for_function(call, &sandwich_analysis, "");
}

struct error *answer_lines(struct call *call)
{
    bool has_source = call->question.source_paths.count;
    return answer_for_function(
        call, &lines_analysis,
        has_source
            ? ""
            : "Smolder was given no --source-path, so read these lines in the file itself.\n");
}

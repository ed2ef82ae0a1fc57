/* The tool that shows when each thread ran and waited. */
#include "analysis/timeline.h"
#include "mcp/link.h"
#include "mcp/samples.h"

struct work {
    struct analysis_request request;
    struct samples samples;
    struct strbuf link;
};

static void work_deinit(struct work *work)
{
    samples_deinit(&work->samples);
    strbuf_deinit(&work->link);
}

static struct error *render(void *context, const char *limit, struct strbuf *out)
{
    struct work *work = context;
    struct analysis_request request = work->request;
    request.limit = limit;
    return analysis_run(&timeline_analysis, &request, &work->samples.loan.profile, out);
}

struct error *answer_timeline(struct call *call)
{
    CLEANUP(work_deinit) struct work work = {{RENDER_SHORT_TEXT}};
    TRY(scope_read_analysis(&call->question, &timeline_analysis, &work.request));
    TRY(call_choose_type(call));
    TRY(scope_read(&call->question, SCOPE_RECENT_CPU, &work.samples.scope));
    work.samples.scope.query.keeps_times = true;
    TRY(samples_load(call, "", &work.samples));
    if (!profile_has_times(&work.samples.loan.profile))
        return error_create(ERROR_NOT_FOUND,
                            "these samples have no times; files from \"smolder record --timeline\" "
                            "and traces have them. series shows cost from profile to profile");
    strbuf_add_text(&call->foot, "To see the code of a range, give it as during to top or "
                                 "query_profile_flamegraph, with where set to tid=N.\n");
    link_begin(call, "timeline", &work.samples.scope, &work.link);
    link_write(call, &work.link, &call->foot);
    return call_fit(call, render, &work);
}

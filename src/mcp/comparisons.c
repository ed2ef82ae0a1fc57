/* The tools that compare two sides. */
#include "base/clock.h"
#include "base/units.h"
#include "mcp/link.h"
#include "mcp/samples.h"
#include "query/series_run.h"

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

/* Gives that side the first, or last, file that the other side does not select. */
static struct error *choose_file(struct call *call, const struct store_outline *outline,
                                 enum side side)
{
    const char *other = question_text(&call->question, side == SIDE_BASE ? "query" : "base");
    CLEANUP(selector_deinit) struct selector taken = {0};
    if (other)
        TRY(selector_parse(other, &taken));
    size_t count = outline->default_types.count;
    for (size_t i = 0; i < count; i++) {
        const char *file =
            outline->default_types.items[side == SIDE_BASE ? i : count - 1 - i].service;
        bool is_taken = false;
        if (other)
            TRY(selector_match(&taken, &(struct label_pair){span_of(LABEL_SERVICE), span_of(file)},
                               1, &is_taken));
        if (is_taken)
            continue;
        CLEANUP(strbuf_deinit) struct strbuf selector = {0};
        add_label(&selector, LABEL_SERVICE, file);
        call_set_default(call, side == SIDE_BASE ? "base" : "query", strbuf_text(&selector));
        break;
    }
    return NULL;
}

static struct error *list_types(const struct call *call, enum side side, struct series_list *list)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read_side(&call->question, side, &scope));
    scope.query.type = NULL;
    return store_list(call->question.store, &scope.query, list);
}

/* NEW's default if BASE has it too, else one that they share. */
static struct error *choose_shared_type(struct call *call)
{
    if (question_text(&call->question, "type"))
        return NULL;
    TRY(call_choose_type(call));
    CLEANUP(series_list_deinit) struct series_list base = {0};
    CLEANUP(series_list_deinit) struct series_list new = {0};
    TRY(list_types(call, SIDE_BASE, &base));
    TRY(list_types(call, SIDE_NEW, &new));
    const char *usual = question_text(&call->question, "type");
    if (!usual || !base.series.count || series_run_has_type(series_run_of(&base), usual))
        return NULL;
    vector_for_each(series, &new.series) {
        if (series_run_has_type(series_run_of(&base), series->type)) {
            call_take(call, "type");
            call_set_default(call, "type", series->type);
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "these files share no sample type, so they cannot be "
                                     "compared; list_services has the types of each");
}

/* As on the command line: the first file is BASE, the last is NEW, and neither is scaled. */
static struct error *choose_files(struct call *call)
{
    CLEANUP(store_outline_deinit) struct store_outline outline = {0};
    TRY(store_outline(call->question.store, &outline));
    if (outline.default_types.count < SIDE_COUNT)
        return error_create(ERROR_USAGE, "a comparison needs two files, and Smolder was given one; "
                                         "start it as: smolder mcp BASE NEW");
    TRY(choose_file(call, &outline, SIDE_NEW));
    TRY(choose_file(call, &outline, SIDE_BASE));
    call_set_default(call, "normalize", normalization_name(NORMALIZE_NONE));
    return choose_shared_type(call);
}

/* An earlier time that is given no end must not run on into NEW, whose growth it would hide. */
static struct error *end_base_before_new(struct call *call)
{
    const struct question *question = &call->question;
    if (question_text(question, "base") || question_text(question, "base_to"))
        return NULL;
    CLEANUP(scope_deinit) struct scope new = {0};
    TRY(scope_read_side(question, SIDE_NEW, &new));
    int64_t from = 0;
    TRY(question_time(question, "base_from", &from));
    if (from < new.query.from - SECOND)
        call_set_default(call, "base_to", format_time(new.query.from).text);
    return NULL;
}

static struct error *check_overlap(struct call *call, const struct scope *base,
                                   const struct scope *new)
{
    const char *texts[] = {base->selector_text ? base->selector_text : "",
                           new->selector_text ? new->selector_text : ""};
    int64_t shared = MIN(base->query.to, new->query.to) - MAX(base->query.from, new->query.from);
    if (strcmp(texts[SIDE_BASE], texts[SIDE_NEW]) != 0 || shared < SECOND)
        return NULL;
    if (base->query.from == new->query.from && base->query.to == new->query.to)
        return error_create(ERROR_USAGE, "BASE and NEW are the same profiles; give base other "
                                         "labels, or base_from and base_to an earlier time");
    strbuf_printf(
        &call->head,
        "The sides overlap by %s, which can hide a change; end base_to where from begins.\n",
        format_duration(shared).text);
    return NULL;
}

static struct error *render(void *context, const char *limit, struct strbuf *out)
{
    struct work *work = context;
    struct analysis_request request = work->request;
    request.limit = limit;
    const struct samples *sides = work->sides;
    /* One that pairs the sides itself needs their frames before any is hidden. */
    if (work->analysis->pair)
        return analysis_compare(work->analysis, &request, &sides[SIDE_BASE].loan.profile,
                                &sides[SIDE_NEW].loan.profile, out, &(bool){false});
    request.filter = (struct filter_request){0};
    return analysis_compare(work->analysis, &request, sides[SIDE_BASE].filtered,
                            sides[SIDE_NEW].filtered, out, &(bool){false});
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
    TRY(end_base_before_new(call));
    CLEANUP(work_deinit) struct work work = {analysis};
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        struct samples *samples = &work.sides[side];
        TRY(scope_read_side(&call->question, side, &samples->scope));
        TRY(error_wrap(samples_load(call, side == SIDE_BASE ? "BASE: " : "NEW: ", samples), "%s",
                       side_name(side)));
    }
    TRY(check_overlap(call, &work.sides[SIDE_BASE].scope, &work.sides[SIDE_NEW].scope));
    TRY(samples_filter(call, work.sides, SIDE_COUNT));
    TRY(scope_read_analysis(&call->question, analysis, &work.request));
    work.request.rendering = RENDER_SHORT_TEXT;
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

struct error *answer_regressions(struct call *call)
{
    return call->question.is_of_files || has_base(call) ? compare(call, &check_analysis)
                                                        : answer_releases(call);
}

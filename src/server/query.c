#include "server/query.h"

#include "analysis/excerpt.h"
#include "formats/format.h"
#include "query/chart.h"
#include "query/counters.h"
#include "query/fleet.h"
#include "query/listings.h"
#include "query/volume.h"

#define API_PATH "/api/v1/"

static const struct listing {
    const char *name;
    struct error *(*answer)(const struct question *question, struct strbuf *out);
} listings[] = {
    {"services", services_answer}, {"types", types_answer},
    {"labels", labels_answer},     {"volume", volume_answer},
    {"series", chart_answer},      {"overview", overview_answer},
    {"versions", versions_answer}, {"regressions", regressions_answer},
};

static const struct listing *find_listing(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(listings); i++) {
        if (strcmp(listings[i].name, name) == 0)
            return &listings[i];
    }
    return NULL;
}

bool is_question_path(const char *path)
{
    return span_starts_with(span_of(path), API_PATH) &&
           (find_listing(path + strlen(API_PATH)) || analysis_find(path + strlen(API_PATH)));
}

static struct error *load_side(const struct question *question, enum side side,
                               struct store_loan *loan)
{
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read_side(question, side, &scope));
    return store_borrow(question->store, &scope.query, loan);
}

static struct error *answer_comparison(const struct question *question,
                                       const struct analysis *analysis,
                                       const struct analysis_request *request,
                                       struct response *response)
{
    CLEANUP(store_loan_deinit) struct store_loan base = {0};
    CLEANUP(store_loan_deinit) struct store_loan new = {0};
    TRY(load_side(question, SIDE_BASE, &base));
    TRY(load_side(question, SIDE_NEW, &new));
    TRY(analysis_compare(analysis, request, &base.profile, &new.profile, &response->body,
                         &(bool){false}));
    const char *format = question_text(question, "format");
    const struct format *picture = format ? format_find_picture(format, NULL) : NULL;
    if (picture) {
        response->content_type = picture->media_type;
        response->download_extension = picture->extensions[0];
    }
    return NULL;
}

static struct error *answer_analysis(const struct question *question,
                                     const struct analysis *analysis, struct response *response)
{
    struct analysis_request request = {.rendering = RENDER_JSON};
    TRY(scope_read_analysis(question, analysis, &request));
    if (analysis->compare)
        return answer_comparison(question, analysis, &request, response);
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(scope_read(question, SCOPE_RECENT_CPU, &scope));
    scope.query.keeps_times |= analysis->shows_times;
    scope.query.drops_ids &= !analysis_reads_ids(analysis, &request);
    /* Its default is the type that was asked for. */
    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    TRY(store_borrow(question->store, &scope.query, &loan));
    if (analysis == &top_analysis)
        TRY(counters_add_to_loan(question->store, &scope.query, &loan));
    return analysis_run(analysis, &request, &loan.profile, &response->body);
}

struct error *handle_question(const struct request *request, struct response *response)
{
    struct question question = request_question(request);
    const char *name = request->path + strlen(API_PATH);
    const struct listing *listing = find_listing(name);
    response->content_type = "application/json";
    if (!listing)
        return answer_analysis(&question, analysis_find(name), response);
    TRY(listing->answer(&question, &response->body));
    strbuf_add_char(&response->body, '\n');
    return NULL;
}

static struct error *load_export(const struct question *question, const struct format *format,
                                 struct store_loan *loan)
{
    bool comparable = false;
    TRY(question_switch(question, "comparable", &comparable));
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(comparable ? scope_read_side(question, SIDE_NEW, &scope)
                   : scope_read(question, SCOPE_RECENT_CPU, &scope));
    scope.query.keeps_times |= format->shows_times;
    scope.query.drops_ids = false; /* a file is to hold all that was uploaded */
    TRY(question_switch(question, "drop_ids", &scope.query.drops_ids));
    bool with_ratios = false;
    TRY(question_switch(question, "with_ratios", &with_ratios));
    TRY(store_borrow(question->store, &scope.query, loan));
    return with_ratios ? counters_add_to_loan(question->store, &scope.query, loan) : NULL;
}

struct error *handle_export(const struct request *request, struct response *response)
{
    static const char *const names[] = {FILTER_NAMES,  "during", "format",     "function",
                                        "path",        "invert", "comparable", "drop_ids",
                                        "with_ratios", NULL};
    struct question question = request_question(request);
    TRY(scope_check_parameters(&question, names));
    const struct format *format = NULL;
    TRY(format_choose_writer(question_text(&question, "format"), NULL, &pprof_format, &format));
    struct analysis_request view = {
        .function = question_text(&question, "function"),
        .path = question_text(&question, "path"),
        .title = question_text(&question, "query"),
    };
    TRY(question_switch(&question, "invert", &view.invert));
    TRY(scope_read_filter(&question, &view.filter));

    CLEANUP(store_loan_deinit) struct store_loan loan = {0};
    CLEANUP(profile_deinit) struct profile storage = {0};
    const struct profile *filtered = NULL;
    TRY(load_export(&question, format, &loan));
    TRY(filter_apply(&view.filter, &loan.profile, &storage, &filtered));
    response->content_type = format->media_type;
    response->download_extension = format->extensions[0] ? format->extensions[0] : "";
    return excerpt_write(&view, format, filtered, &response->body);
}

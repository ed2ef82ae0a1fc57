#include "query/version_checks.h"

#include "analysis/check.h"
#include "base/units.h"
#include "store/rates.h"

#define HOUR (3600 * SECOND)

static void plan_check(struct series_run run, int64_t since, struct version_checks *checks)
{
    const char *type = series_run_main_type(run, since);
    if (!type)
        return;
    CLEANUP(vector_deinit) version_vector versions = {0};
    versions_find(run, 0, &versions);
    if (versions.count < SIDE_COUNT) {
        checks->single_version++;
        return;
    }
    struct version_check check = {series_label(run.items, LABEL_SERVICE), type};
    check.sides[SIDE_NEW] = versions.items[0];
    check.sides[SIDE_BASE] = versions.items[1];
    vector_for_each(series, &run) {
        for (enum side side = 0; side < SIDE_COUNT; side++)
            check.replicas[side] +=
                strcmp(series->type, type) == 0 && series->last_seen >= check.sides[side].from &&
                strcmp(series_label(series, LABEL_VERSION), check.sides[side].name) == 0;
    }
    vector_push(&checks->checks, check);
}

/* After a rollback, it is BASE that began last. */
static int64_t changed_at(const struct version_check *check)
{
    return MAX(check->sides[SIDE_BASE].first_seen, check->sides[SIDE_NEW].first_seen);
}

static int compare_changes(const void *left, const void *right)
{
    const struct version_check *a = left;
    const struct version_check *b = right;
    int order = COMPARE(changed_at(b), changed_at(a));
    return order ? order : strcmp(a->service, b->service);
}

static struct error *merge_side(struct store *store, const struct selector *selector,
                                const struct version_check *check, enum side side,
                                struct store_loan *loan)
{
    const struct version *version = &check->sides[side];
    const struct matcher labels[] = {{span_of(LABEL_SERVICE), span_of(check->service)},
                                     {span_of(LABEL_VERSION), span_of(version->name)}};
    struct store_query query = {selector,    check->type,       version->from,
                                version->to, .drops_ids = true, .for_rate = true};
    return error_wrap(series_merge_narrowed(store, &query, labels, ARRAY_SIZE(labels), loan), "%s",
                      side_name(side));
}

static struct error *run_check(struct store *store, const struct selector *selector,
                               struct analysis_request request, struct version_check *check)
{
    CLEANUP(store_loan_deinit) struct store_loan base = {0};
    CLEANUP(store_loan_deinit) struct store_loan new = {0};
    TRY(merge_side(store, selector, check, SIDE_BASE, &base));
    TRY(merge_side(store, selector, check, SIDE_NEW, &new));
    request.type = check->type;
    if (!request.normalize && (base.profile.duration <= 0 || new.profile.duration <= 0))
        request.normalize = normalization_name(NORMALIZE_SHARE);
    rates_complete_request(&request);
    CLEANUP(analysis_sides_deinit) struct analysis_sides sides = {0};
    TRY(check_pair(&request, &base.profile, &new.profile, &sides));
    return check_judge(&request, &sides.comparison, &check->answer, &check->verdict);
}

static bool passed_at_first(struct store *store, const struct selector *selector,
                            const struct analysis_request *request,
                            const struct version_check *check)
{
    struct version_check first = {
        check->service, check->type, {check->sides[SIDE_BASE], check->sides[SIDE_NEW]}};
    struct version *new = &first.sides[SIDE_NEW];
    /* After a rollback, NEW's first hour came before BASE. */
    if (new->first_seen > new->from - HOUR || new->first_seen < first.sides[SIDE_BASE].first_seen)
        return false;
    new->from = new->first_seen;
    new->to = new->first_seen + HOUR;
    /* Half of the growth, or one near the threshold would seem to come and go. */
    CLEANUP(freep) char *half = xasprintf("%.2f%%", 50 * check->verdict.growth);
    struct analysis_request stricter = *request;
    stricter.threshold = half;
    CLEANUP(error_destroyp) struct error *error = run_check(store, selector, stricter, &first);
    strbuf_deinit(&first.answer);
    return !error && !first.verdict.failed && !first.verdict.lacks_samples;
}

static int compare_results(const void *left, const void *right)
{
    const struct version_check *a = left;
    const struct version_check *b = right;
    int order = COMPARE(a->error != NULL, b->error != NULL);
    order = order ? order : COMPARE(b->verdict.failed, a->verdict.failed);
    order = order ? order : COMPARE(b->verdict.growth, a->verdict.growth);
    return order ? order : strcmp(a->service, b->service);
}

struct error *version_checks_run(struct store *store, const struct store_query *query,
                                 const struct analysis_request *request,
                                 struct version_checks *checks)
{
    TRY(analysis_check(&check_analysis, request));
    if (filter_has_ids(&request->filter))
        return error_create(ERROR_USAGE, "versions are compared without trace and span ids; to "
                                         "compare one kind of span, give where as span_name=NAME");
    int64_t most = USUAL_VERSION_CHECKS;
    if (request->limit)
        TRY(error_wrap(parse_integer(request->limit, 1, MAX_VERSION_CHECKS, &most), "limit"));
    struct store_query history = *query;
    history.from = 0;
    TRY(store_list(store, &history, &checks->storage));
    CLEANUP(vector_deinit) series_run_vector runs = {0};
    series_list_split(&checks->storage, &runs);
    vector_for_each(run, &runs)
        plan_check(*run, query->from, checks);

    vector_sort(&checks->checks, compare_changes);
    checks->omitted = checks->checks.count - MIN(checks->checks.count, (size_t)most);
    checks->checks.count -= checks->omitted;
    vector_for_each(check, &checks->checks) {
        check->error = run_check(store, query->selector, *request, check);
        check->began_later =
            check->verdict.failed && passed_at_first(store, query->selector, request, check);
    }
    vector_sort(&checks->checks, compare_results);
    return NULL;
}

void version_checks_deinit(struct version_checks *checks)
{
    vector_for_each(check, &checks->checks) {
        error_destroy(check->error);
        strbuf_deinit(&check->answer);
    }
    vector_deinit(&checks->checks);
    series_list_deinit(&checks->storage);
}

static void write_side(const struct version *version, struct json_writer *json)
{
    json_begin_object(json);
    json_add_text(json_key(json, "version"), version->name);
    json_add_int(json_key(json, "from"), version->from / SECOND);
    json_add_int(json_key(json, "to"), version->to / SECOND);
    json_end_object(json);
}

static void write_check(const struct version_check *check, struct json_writer *json)
{
    json_begin_object(json);
    json_add_text(json_key(json, "name"), check->service);
    json_add_text(json_key(json, "type"), check->type);
    write_side(&check->sides[SIDE_BASE], json_key(json, "base"));
    write_side(&check->sides[SIDE_NEW], json_key(json, "new"));
    if (check->began_later)
        json_add_bool(json_key(json, "began_later"), true);
    if (check->error)
        json_add_text(json_key(json, "error"), check->error->message);
    else /* without its newline */
        json_add_raw(json_key(json, "check"),
                     (struct span){check->answer.data, check->answer.length - 1});
    json_end_object(json);
}

void version_checks_write_json(const struct version_checks *checks, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    json_begin_array(json_key(&json, "services"));
    vector_for_each(check, &checks->checks)
        write_check(check, &json);
    json_end_array(&json);
    json_add_int(json_key(&json, "single_version"), (int64_t)checks->single_version);
    json_add_int(json_key(&json, "omitted"), (int64_t)checks->omitted);
    json_end_object(&json);
}

#include "analysis/check.h"

#include <math.h>

#include "analysis/changes.h"
#include "analysis/regressions.h"
#include "base/units.h"

#define DEFAULT_THRESHOLD 0.05
#define LESSER_PART 0.2 /* of the threshold: growth that a pass still mentions */
/* Sensitivity is stated for a function with this share of BASE. */
#define TYPICAL_SHARE 0.1
/* A longer route shows this many callers at each end. */
#define ROUTE_ENDS 3

/* The growth that noise hides in a typical function, as a share of BASE's total. */
static double sensitivity(const struct regressions *found)
{
    double whole = found->noise.total.of[SIDE_BASE];
    return noise_least_growth(&found->noise, TYPICAL_SHARE * whole) / whole;
}

/* Whether the total grew, but all that was named only kept its share of it. */
static bool is_uniform(const struct regressions *found)
{
    vector_for_each(regression, &found->list) {
        if (!noise_explains_share(&found->noise, regression->total))
            return false;
        for (size_t i = 0; i < regression->route_count; i++) {
            if (!noise_explains_share(&found->noise, regression->routes[i].total))
                return false;
        }
    }
    return found->list.count > 0;
}

static struct span name_of(const struct regressions *found, uint32_t frame)
{
    const struct profile *profile = &found->comparison->profile;
    return frame ? profile_string(profile, profile_frame(profile, frame)->name) : span_of("[all]");
}

static void write_regression_json(const struct regressions *found,
                                  const struct regression *regression, struct json_writer *json)
{
    json_begin_object(json);
    json_add_string(json_key(json, "name"), name_of(found, regression->frame));
    comparison_add_json(found->comparison, &found->noise, "self", regression->self, json);
    comparison_add_json(found->comparison, &found->noise, "total", regression->total, json);
    wait_totals_add_json(&regression->waits, &found->comparison->measure, json);
    json_begin_array(json_key(json, "routes"));
    for (size_t i = 0; i < regression->route_count; i++) {
        const struct growth_route *route = &regression->routes[i];
        json_begin_object(json);
        json_begin_array(json_key(json, "callers"));
        for (size_t step = route->length; step--;)
            json_add_string(json, name_of(found, route->callers[step]));
        json_end_array(json);
        comparison_add_json(found->comparison, &found->noise, "total", route->total, json);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void add_json_share(struct json_writer *json, const char *key, double share)
{
    struct short_text text;
    snprintf(text.text, sizeof(text.text), "%.6g", share);
    json_add_raw(json_key(json, key), span_of(text.text));
}

static void write_json(const struct regressions *found, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    comparison_add_json_header(found->comparison, &json);
    json_add_bool(json_key(&json, "passed"), !found->list.count);
    add_json_share(&json, "threshold", found->threshold);
    add_json_share(&json, "sensitivity", sensitivity(found));
    json_add_int(json_key(&json, "tested"), (int64_t)found->tested);
    json_add_bool(json_key(&json, "uniform"), is_uniform(found));
    json_add_bool(json_key(&json, "more"), found->has_more);
    json_begin_array(json_key(&json, "regressions"));
    vector_for_each(regression, &found->list)
        write_regression_json(found, regression, &json);
    json_end_array(&json);
    json_end_object(&json);
    strbuf_add_char(out, '\n');
}

static void write_route_text(const struct growth_route *route, struct change_table *changes)
{
    change_table_add(changes, route->total);
    table_add_note(&changes->table, "  under ");
    for (size_t step = route->length; step--;) {
        if (step + ROUTE_ENDS + 1 == route->length && step > ROUTE_ENDS) {
            table_add_note(&changes->table, "(%zu more)", step + 1 - ROUTE_ENDS);
            step = ROUTE_ENDS;
        } else {
            change_table_add_function(changes, route->callers[step]);
        }
        if (step)
            table_add_note(&changes->table, " > ");
    }
    strbuf_add_char(changes->table.out, '\n');
}

static void write_regressions_text(const struct regressions *found, struct change_table *changes)
{
    struct strbuf *out = changes->table.out;
    vector_for_each(regression, &found->list) {
        change_table_fit(changes, regression->total);
        for (size_t i = 0; i < regression->route_count; i++)
            change_table_fit(changes, regression->routes[i].total);
    }
    change_table_add_headings(changes, "base");
    table_add_text(&changes->table, STYLE_HEADING, span_of("function"));
    strbuf_add_char(out, '\n');
    vector_for_each(regression, &found->list) {
        change_table_add(changes, regression->total);
        table_add_name(&changes->table, STYLE_HEADING, name_of(found, regression->frame));
        if (regression->total.of[SIDE_BASE] <= 0)
            table_add_note(&changes->table, "  (new)");
        if (!regression->frame)
            table_add_note(&changes->table, "  (spread over many functions)");
        change_table_add_waits(changes, "  ", &regression->waits, WAITS_IN_A_ROW);
        strbuf_add_char(out, '\n');
        for (size_t i = 0; i < regression->route_count; i++)
            write_route_text(&regression->routes[i], changes);
    }
}

static void write_caveats(const struct regressions *found, const struct table *table)
{
    if (is_uniform(found)) {
        table_add_note(table, "note: no share of these changed beyond noise, so the whole run may "
                              "be slower or longer; normalizing by share leaves that out");
        strbuf_add_char(table->out, '\n');
    }
    if (sensitivity(found) > found->threshold) {
        table_add_note(table,
                       "note: too few samples to see a growth of %g%%: a function with %g%% of the "
                       "total has to grow by %.1f%% of the total; record longer or faster",
                       100 * found->threshold, 100 * TYPICAL_SHARE, 100 * sensitivity(found));
        strbuf_add_char(table->out, '\n');
    }
}

static void write_text(const struct regressions *found, enum rendering rendering,
                       struct strbuf *out)
{
    struct change_table changes =
        change_table_init(found->comparison, &found->noise, rendering, out);
    change_table_add_title(&changes);
    size_t count = found->list.count;
    table_add_text(&changes.table, count ? STYLE_GREW : STYLE_PLAIN,
                   span_of(count ? "failed" : "passed"));
    if (count)
        strbuf_printf(out, ": %zu%s function%s", count, found->has_more ? " or more" : "",
                      count > 1 ? "s" : "");
    else
        strbuf_add_text(out, ": no function");
    strbuf_printf(out, " grew by more than %g%% of BASE's total and by more than noise\n",
                  100 * found->threshold);
    if (count)
        write_regressions_text(found, &changes);
    change_table_add_notes(&changes);
    write_caveats(found, &changes.table);
}

static struct error *read_threshold(const struct analysis_request *request, double *threshold)
{
    *threshold = DEFAULT_THRESHOLD;
    const char *text = request->threshold;
    if (!text || !*text)
        return NULL;
    return error_wrap(parse_percentage(text, threshold), "threshold");
}

static struct error *check(const struct analysis_request *request)
{
    return read_threshold(request, &(double){0});
}

/* Whether it holds most of the largest regression, which names only a caller of it. */
static bool is_behind(const struct regression *lesser, const struct regressions *judged)
{
    vector_for_each(named, &judged->list) {
        if (named->frame == lesser->frame)
            return false;
    }
    return pair_growth(lesser->total) > pair_growth(judged->list.items[0].total) / 2;
}

/* So that a pass is not read as no change, nor a caller as the cause. */
static void note_lesser_growth(const struct regressions *judged, enum rendering rendering,
                               struct strbuf *out, struct check_verdict *verdict)
{
    const struct comparison *comparison = judged->comparison;
    CLEANUP(regressions_deinit) struct regressions found = {0};
    regressions_find(comparison, judged->threshold * LESSER_PART, &found);
    const struct regression *largest = NULL;
    vector_for_each(lesser, &found.list) {
        if (!largest && lesser->frame && (!judged->list.count || is_behind(lesser, judged)))
            largest = lesser;
    }
    if (!largest || is_uniform(&found))
        return;
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    name_add_short(&text, name_of(&found, largest->frame));
    strbuf_printf(
        &text, " %s",
        format_change_share(pair_growth(largest->total), comparison->total[0].of[SIDE_BASE]).text);
    snprintf(verdict->lesser, sizeof(verdict->lesser), "%s", text.data);
    table_add_note(&(struct table){out, rendering},
                   "note: under the threshold, but beyond noise: %s", text.data);
    strbuf_add_char(out, '\n');
}

/* The parts of a side that check_pair leaves out. */
struct unjudged {
    int64_t total, idle, unscheduled;
};

static struct error *measure_unjudged(const struct profile *profile, const char *type,
                                      struct unjudged *parts)
{
    size_t column;
    TRY(profile_find_type(profile, type, &column));
    struct pauses pauses = pauses_of(profile, column);
    *parts = (struct unjudged){profile_total(profile, column), pauses.idle,
                               pauses.waits.of[WAIT_RUN_QUEUE]};
    value_add(&parts->unscheduled, pauses.waits.of[WAIT_STOPPED]);
    return NULL;
}

static void note_unjudged(const struct unjudged *base, const struct unjudged *new,
                          struct comparison *comparison)
{
    if (base->idle || new->idle)
        comparison_add_note(
            comparison,
            "waiting for work is left out: %s of BASE and %s of NEW; all-waits judges it",
            share_format(base->idle, base->total).text, share_format(new->idle, new->total).text);
    if (base->unscheduled || new->unscheduled)
        comparison_add_note(comparison,
                            "waiting for a CPU is left out, as the machine's doing: %s of BASE and "
                            "%s of NEW",
                            share_format(base->unscheduled, base->total).text,
                            share_format(new->unscheduled, new->total).text);
}

struct error *check_pair(const struct analysis_request *request, const struct profile *base,
                         const struct profile *new, struct analysis_sides *sides)
{
    TRY(analysis_pair(request, base, new, sides));
    if (request->all_waits || !sides->comparison.waits)
        return NULL;
    CLEANUP(freep) char *type = xstrdup(sides->comparison.measure.type.data);
    const struct filter_request filter = {.ignore = "^\\[wait: (run queue|stopped)\\]$",
                                          .hide_idle = true};
    CLEANUP(analysis_sides_deinit) struct analysis_sides kept = {0};
    const struct profile *profiles[SIDE_COUNT] = {base, new};
    struct unjudged parts[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        const struct profile *filtered = &sides->storage[side];
        TRY(measure_unjudged(filtered->types.count ? filtered : profiles[side], type,
                             &parts[side]));
        /* A BASE that did nothing else stays whole, for the threshold to be a share of. */
        if (side == SIDE_NEW || parts[side].total - parts[side].idle > parts[side].unscheduled)
            TRY(filter_apply(&filter, profiles[side], &kept.storage[side], &profiles[side]));
    }
    analysis_sides_deinit(sides);
    *sides = (struct analysis_sides){0};
    TRY(analysis_pair(request, profiles[SIDE_BASE], profiles[SIDE_NEW], sides));
    sides->comparison.is_narrowed = parts[SIDE_NEW].total > 0;
    note_unjudged(&parts[SIDE_BASE], &parts[SIDE_NEW], &sides->comparison);
    return NULL;
}

struct error *check_judge(const struct analysis_request *request,
                          const struct comparison *comparison, struct strbuf *out,
                          struct check_verdict *verdict)
{
    double threshold;
    TRY(read_threshold(request, &threshold));
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (comparison->total[0].of[side] <= 0 && !(side == SIDE_NEW && comparison->is_narrowed))
            return error_create(
                ERROR_INPUT, "%s has no samples of the type \"%s\", so there is nothing to check",
                side_name(side), comparison->measure.type.data);
    }
    CLEANUP(regressions_deinit) struct regressions found = {0};
    regressions_find(comparison, threshold, &found);
    if (request->rendering == RENDER_JSON)
        write_json(&found, out);
    else
        write_text(&found, request->rendering, out);
    struct pair whole = comparison->total[0];
    verdict->failed = found.list.count > 0;
    if (request->rendering != RENDER_JSON && !is_uniform(&found))
        note_lesser_growth(&found, request->rendering, out, verdict);
    verdict->is_uniform = is_uniform(&found);
    verdict->lacks_samples = sensitivity(&found) > threshold;
    bool has_culprit = verdict->failed && !verdict->is_uniform;
    verdict->growth =
        pair_growth(has_culprit ? found.list.items[0].total : whole) / whole.of[SIDE_BASE];
    return NULL;
}

static struct error *compare(const struct analysis_request *request,
                             const struct comparison *comparison, struct strbuf *out, bool *failed)
{
    struct check_verdict verdict = {0};
    TRY(check_judge(request, comparison, out, &verdict));
    *failed = verdict.failed;
    return NULL;
}

const struct analysis check_analysis = {
    .name = "check",
    .parameters = (const struct parameter[]){CHECK_PARAMETERS(PARAMETER){0}},
    .check = check,
    .compare = compare,
    .pair = check_pair,
};

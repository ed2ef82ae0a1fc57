#include "analysis/timeline.h"

#include "profile/short_name.h"

#define TEXT_WIDTH 60
#define TEXT_LANES 20
#define JSON_WIDTH 500
#define JSON_LANES 64

/* Names are written once, in short, and referred to by their places. */
struct renderer {
    const struct lanes *lanes;
    const struct profile *profile;
    struct json_writer json;
    struct interner names;
};

static void renderer_deinit(struct renderer *renderer)
{
    interner_deinit(&renderer->names);
}

static void add_name(struct renderer *renderer, struct span name)
{
    json_add_int(&renderer->json, interner_add(&renderer->names, name));
}

static void add_short(struct json_writer *json, struct span name)
{
    CLEANUP(strbuf_deinit) struct strbuf shortened = {0};
    name_add_short(&shortened, name);
    json_add_string(json, strbuf_span(&shortened));
}

static void add_sums(struct json_writer *json, const struct activity_times *times)
{
    json_add_int(json_key(json, "running"), times->running);
    json_add_int(json_key(json, "waiting"), times->waiting);
}

static void begin_activity(struct json_writer *json, enum activity activity, int64_t total)
{
    json_begin_object(json);
    json_add_string(json_key(json, "name"), activity_name(activity));
    json_add_bool(json_key(json, "waits"), activity >= ACTIVITY_WAIT);
    json_add_int(json_key(json, "total"), total);
}

/* Sampled lengths can add up to more than a column, which is then shared out among them. */
static int64_t percent_of(const struct lanes *lanes, const struct lane_picture *picture,
                          enum activity activity, size_t column)
{
    int64_t own = picture->cells[activity][column];
    if (!own)
        return 0;
    __int128 sum = 0;
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        sum += picture->cells[i] ? picture->cells[i][column] : 0;
    __int128 whole = MAX(sum, lanes_edge(lanes, column + 1) - lanes_edge(lanes, column));
    return MAX((int64_t)(((__int128)own * 100 + whole / 2) / whole), 1);
}

static void add_activities(struct renderer *renderer, const struct lane_picture *picture)
{
    struct json_writer *json = &renderer->json;
    json_begin_array(json_key(json, "activities"));
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (!picture->times.of[activity])
            continue;
        begin_activity(json, activity, picture->times.of[activity]);
        json_begin_array(json_key(json, "percents"));
        for (size_t i = 0; i < renderer->lanes->width; i++)
            json_add_int(json, percent_of(renderer->lanes, picture, activity, i));
        json_end_array(json);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_badges(struct renderer *renderer, const badge_vector *badges)
{
    struct json_writer *json = &renderer->json;
    json_begin_array(json);
    vector_for_each(badge, badges) {
        json_begin_object(json);
        json_key(json, "name");
        add_name(renderer, badge->name);
        json_add_int(json_key(json, "from"), badge->begin);
        json_add_int(json_key(json, "to"), badge->end);
        json_add_int(json_key(json, "count"), badge->count);
        if (badge->is_mixed)
            json_add_bool(json_key(json, "mixed"), true);
        json_end_object(json);
    }
    json_end_array(json);
}

static void add_identity(struct renderer *renderer, const struct lane *lane)
{
    struct json_writer *json = &renderer->json;
    if (lane->pid.key && !lane->pid.text)
        json_add_int(json_key(json, "pid"), lane->pid.number);
    if (lane->tid.key && !lane->tid.text)
        json_add_int(json_key(json, "tid"), lane->tid.number);
    add_short(json_key(json, "process"), profile_string(renderer->profile, lane->process));
    add_short(json_key(json, "thread"), profile_string(renderer->profile, lane->thread));
    CLEANUP(strbuf_deinit) struct strbuf selector = {0};
    lane_add_selector(&renderer->lanes->timeline, lane, &selector);
    json_add_string(json_key(json, "where"), strbuf_span(&selector));
}

static void add_picture(struct renderer *renderer, const struct lane_picture *picture)
{
    struct json_writer *json = &renderer->json;
    json_begin_object(json);
    add_identity(renderer, picture->lane);
    add_sums(json, &picture->times);
    add_activities(renderer, picture);
    json_begin_array(json_key(json, "functions"));
    for (size_t i = 0; i < renderer->lanes->width; i++)
        add_name(renderer, profile_string(renderer->profile, picture->functions[i]));
    json_end_array(json);
    json_begin_array(json_key(json, "regions"));
    for (size_t i = 0; i < LANES_REGION_ROWS && picture->regions[i].count; i++)
        add_badges(renderer, &picture->regions[i]);
    json_end_array(json);
    json_add_int(json_key(json, "deeper_regions"), (int64_t)picture->deeper_regions);
    json_key(json, "markers");
    add_badges(renderer, &picture->instants);
    json_end_object(json);
}

static void add_longest(struct renderer *renderer, const char *key, const struct longest *longest)
{
    struct json_writer *json = &renderer->json;
    json_begin_array(json_key(json, key));
    for (const struct long_mark *each = longest->items; each < longest->items + longest->count;
         each++) {
        json_begin_object(json);
        add_short(json_key(json, "name"), each->mark.name);
        json_add_int(json_key(json, "from"), each->mark.begin);
        json_add_int(json_key(json, "to"), each->mark.end);
        if (each->function)
            add_short(json_key(json, "function"),
                      profile_string(renderer->profile, each->function));
        add_identity(renderer, each->lane);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_json(const struct lanes *lanes, struct strbuf *out)
{
    CLEANUP(renderer_deinit) struct renderer renderer = {lanes, lanes->timeline.profile, {out}};
    struct json_writer *json = &renderer.json;
    json_begin_object(json);
    json_add_int(json_key(json, "duration"), lanes->timeline.duration);
    json_add_int(json_key(json, "from"), lanes->range.from);
    json_add_int(json_key(json, "to"), lanes->range.to);
    json_add_int(json_key(json, "width"), (int64_t)lanes->width);
    json_add_int(json_key(json, "period"), lanes->timeline.period);
    json_add_int(json_key(json, "untimed"), (int64_t)lanes->timeline.untimed);
    add_sums(json, &lanes->times);
    json_begin_array(json_key(json, "activities"));
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++) {
        if (lanes->times.of[activity]) {
            begin_activity(json, activity, lanes->times.of[activity]);
            json_end_object(json);
        }
    }
    json_end_array(json);
    json_begin_array(json_key(json, "lanes"));
    vector_for_each(picture, &lanes->pictures)
        add_picture(&renderer, picture);
    json_end_array(json);
    json_begin_object(json_key(json, "omitted"));
    json_add_int(json_key(json, "lanes"), (int64_t)lanes->omitted);
    add_sums(json, &lanes->omitted_times);
    json_end_object(json);
    json_begin_object(json_key(json, "exiting"));
    add_sums(json, &lanes->exiting_times);
    json_end_object(json);
    json_begin_object(json_key(json, "longest"));
    add_longest(&renderer, "waits", &lanes->waits);
    add_longest(&renderer, "collections", &lanes->collections);
    add_longest(&renderer, "regions", &lanes->regions);
    json_end_object(json);
    json_begin_array(json_key(json, "names"));
    for (uint32_t id = 0; id < interner_count(&renderer.names); id++)
        add_short(json, interner_get(&renderer.names, id));
    json_end_array(json);
    json_end_object(json);
}

static struct error *read_options(const struct analysis_request *request,
                                  struct lanes_options *options)
{
    bool as_json = request->rendering == RENDER_JSON;
    int64_t width = as_json ? JSON_WIDTH : TEXT_WIDTH;
    if (request->width && *request->width)
        TRY(error_wrap(parse_integer(request->width, 1, LANES_MOST_WIDTH, &width), "width"));
    options->width = (size_t)width;
    TRY(time_range_parse(request->filter.during, &options->range));
    return analysis_limit(request, as_json ? JSON_LANES : TEXT_LANES, &options->limit);
}

static struct error *check(const struct analysis_request *request)
{
    return read_options(request, &(struct lanes_options){0});
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column UNUSED, struct strbuf *out)
{
    struct lanes_options options;
    TRY(read_options(request, &options));
    CLEANUP(lanes_deinit) struct lanes lanes = {0};
    TRY(lanes_build(profile, &options, &lanes));
    if (request->rendering == RENDER_JSON)
        write_json(&lanes, out);
    else
        timeline_add_text(&lanes, request->rendering, out);
    return NULL;
}

const struct analysis timeline_analysis = {
    .name = "timeline",
    .parameters = (const struct parameter[]){TIMELINE_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
    .shows_times = true,
};

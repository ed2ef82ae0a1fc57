#include "analysis/regressions.h"

/* A caller with this much of a function's growth stands out, whatever the threshold. */
#define DOMINANT_SHARE 0.75

/* By frame id, with the whole profile at 0. */
struct suspect {
    bool grew; /* judged on all of its samples */
    bool named;
    struct pair rest;   /* its total, without the samples that are set aside */
    double most_growth; /* at any one place in the tree */
    uint32_t depth;     /* of that place */
};

struct search {
    struct regressions *result;
    const struct comparison *comparison;
    const struct profile *profile;
    struct suspect *suspects;
    /* By stack id. */
    uint32_t *depths;
    uint32_t *owners; /* the deepest named function in the stack, or 0 */
    struct pair *rest;
};

static void search_deinit(struct search *search)
{
    free(search->suspects);
    free(search->depths);
    free(search->owners);
    free(search->rest);
}

static double least_growth(const struct regressions *result)
{
    /* The allowance keeps rounding from deciding a growth of just the threshold. */
    return (result->threshold + 1e-12) * result->comparison->total[0].of[SIDE_BASE];
}

static bool counts(const struct regressions *result, struct pair part)
{
    return pair_growth(part) > least_growth(result) && !noise_explains(&result->noise, part);
}

static void find_owners(struct search *search)
{
    for (uint32_t id = 1; id <= search->profile->stacks.count; id++) {
        struct stack stack = profile_stack(search->profile, id);
        search->owners[id] =
            search->suspects[stack.frame].named ? stack.frame : search->owners[stack.parent];
    }
}

/* Totals each function over the samples that have no named function in their stacks. */
static void measure_rest(struct search *search)
{
    const struct profile *profile = search->profile;
    find_owners(search);
    memset(search->rest, 0, (profile->stacks.count + 1) * sizeof(*search->rest));
    for (uint32_t id = 0; id <= profile->frames.count; id++) {
        struct suspect *suspect = &search->suspects[id];
        *suspect = (struct suspect){suspect->grew, suspect->named};
    }
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        if (search->owners[id])
            continue;
        struct stack stack = profile_stack(profile, id);
        struct pair *rest = &search->rest[id];
        pair_add(rest, search->comparison->own[id]);
        pair_add(&search->rest[stack.parent], *rest);
        struct suspect *suspect = &search->suspects[stack.frame];
        if (search->comparison->is_outermost[id])
            pair_add(&suspect->rest, *rest);
        /* A function that recurs may hold nearly as much further down, and is then that deep. */
        if (pair_growth(*rest) * DOMINANT_SHARE > suspect->most_growth) {
            suspect->most_growth = pair_growth(*rest);
            suspect->depth = search->depths[id];
        }
    }
    search->suspects[0].rest = search->rest[0];
}

/* Stacks that are cut short move between roots without costing any more. */
static bool is_testable(const struct profile *profile, uint32_t frame)
{
    return !frame ||
           !span_is(profile_string(profile, profile_frame(profile, frame)->name), MARKER_TRUNCATED);
}

static void test_functions(struct search *search)
{
    struct regressions *result = search->result;
    measure_rest(search);
    for (uint32_t id = 1; id <= search->profile->frames.count; id++) {
        const double *total = search->suspects[id].rest.of;
        result->tested += total[SIDE_BASE] + total[SIDE_NEW] > least_growth(result);
    }
    noise_allow_for(&result->noise, result->tested);
    for (uint32_t id = 0; id <= search->profile->frames.count; id++)
        search->suspects[id].grew =
            is_testable(search->profile, id) && counts(result, search->suspects[id].rest);
}

/* NULL if nothing is left to explain. */
static struct suspect *deepest_suspect(const struct search *search)
{
    struct suspect *deepest = NULL;
    for (uint32_t id = 0; id <= search->profile->frames.count; id++) {
        struct suspect *suspect = &search->suspects[id];
        if (suspect->grew && !suspect->named && (!deepest || suspect->depth > deepest->depth) &&
            counts(search->result, suspect->rest))
            deepest = suspect;
    }
    return deepest;
}

static void name_deepest(struct search *search)
{
    struct suspect *suspect;
    for (size_t named = 0; (suspect = deepest_suspect(search)); named++) {
        if (named == MAX_REGRESSIONS) {
            search->result->has_more = true;
            return;
        }
        suspect->named = true;
        if (suspect == search->suspects)
            return;
        measure_rest(search);
    }
}

/* A function may have been named before a callee that is shallower elsewhere, and explains it. */
static void acquit_callers(struct search *search)
{
    const struct profile *profile = search->profile;
    CLEANUP(freep) struct pair *owned = xcalloc(profile->frames.count + 1, sizeof(*owned));
    find_owners(search);
    for (uint32_t id = 1; id <= profile->stacks.count; id++)
        pair_add(&owned[search->owners[id]], search->comparison->own[id]);
    /* Together they own all that they were named for, so at least one stays. */
    for (uint32_t id = 1; id <= profile->frames.count; id++) {
        if (pair_growth(owned[id]) <= least_growth(search->result))
            search->suspects[id].named = false;
    }
}

/* One place of the function, and how far up its callers we have come. */
struct call_site {
    uint32_t place;
    struct stack caller; /* its frame is 0 past the root */
};

static int compare_callers(const void *left, const void *right)
{
    const struct call_site *a = left;
    const struct call_site *b = right;
    return a->caller.frame != b->caller.frame ? COMPARE(a->caller.frame, b->caller.frame)
                                              : COMPARE(a->place, b->place);
}

/* Keeps the largest routes, in order. */
static void add_route(struct regression *regression, const struct growth_route *route)
{
    size_t at = regression->route_count;
    regression->route_count = MIN(at + 1, MAX_ROUTES);
    for (; at && pair_growth(regression->routes[at - 1].total) < pair_growth(route->total); at--) {
        if (at < MAX_ROUTES)
            regression->routes[at] = regression->routes[at - 1];
    }
    if (at < MAX_ROUTES)
        regression->routes[at] = *route;
}

/* Extends the route by each caller that stands out, or ends it if none does. */
/* NOLINTNEXTLINE(misc-no-recursion): at most MAX_ROUTE_LENGTH deep */
static void follow_callers(const struct search *search, struct call_site *sites, size_t count,
                           const struct growth_route *route, struct regression *regression)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t parent = sites[i].caller.parent;
        sites[i].caller = parent ? profile_stack(search->profile, parent) : (struct stack){0};
    }
    qsort(sites, count, sizeof(*sites), compare_callers);
    bool extended = false;
    for (size_t first = 0, end = 0; first < count && route->length < MAX_ROUTE_LENGTH;
         first = end) {
        uint32_t caller = sites[first].caller.frame;
        struct pair total = {0};
        for (; end < count && sites[end].caller.frame == caller; end++)
            pair_add(&total, search->comparison->total[sites[end].place]);
        bool dominant = pair_growth(total) >= DOMINANT_SHARE * pair_growth(route->total);
        if (!caller || !(dominant || counts(search->result, total)))
            continue;
        struct growth_route longer = *route;
        longer.callers[longer.length++] = caller;
        longer.total = total;
        follow_callers(search, sites + first, end - first, &longer, regression);
        extended = true;
    }
    if (!extended && route->length)
        add_route(regression, route);
}

static struct wait_totals sum_waits(const struct comparison *comparison, uint32_t frame)
{
    const struct profile *profile = &comparison->profile;
    struct wait_totals totals = {0};
    if (!comparison->waits)
        return totals;
    CLEANUP(freep) bool *is_beneath = xcalloc(profile->stacks.count + 1, sizeof(*is_beneath));
    is_beneath[0] = !frame;
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        struct stack stack = profile_stack(profile, id);
        is_beneath[id] = is_beneath[stack.parent] || stack.frame == frame;
        if (is_beneath[id] && comparison->waits[id].waiter)
            value_add(&totals.of[comparison->waits[id].reason],
                      comparison_value(comparison, pair_growth(comparison->self[id])));
    }
    return totals;
}

static struct regression describe(const struct search *search, uint32_t frame)
{
    const struct comparison *comparison = search->comparison;
    struct regression regression = {frame, .waits = sum_waits(comparison, frame)};
    if (!frame) {
        regression.total = comparison->total[0];
        return regression;
    }
    CLEANUP(vector_deinit) VECTOR(struct call_site) sites = {0};
    for (uint32_t id = 1; id <= search->profile->stacks.count; id++) {
        struct stack stack = profile_stack(search->profile, id);
        if (stack.frame != frame)
            continue;
        pair_add(&regression.self, comparison->own[id]);
        if (comparison->is_outermost[id]) {
            pair_add(&regression.total, comparison->total[id]);
            vector_push(&sites, (struct call_site){id, stack});
        }
    }
    if (sites.count)
        follow_callers(search, sites.items, sites.count,
                       &(struct growth_route){.total = regression.total}, &regression);
    return regression;
}

static int compare_growths(const void *left, const void *right)
{
    const struct regression *a = left;
    const struct regression *b = right;
    int order = COMPARE(pair_growth(b->total), pair_growth(a->total));
    return order ? order : COMPARE(a->frame, b->frame);
}

void regressions_find(const struct comparison *comparison, double threshold,
                      struct regressions *regressions)
{
    const struct profile *profile = &comparison->profile;
    *regressions = (struct regressions){comparison, threshold, comparison->noise};
    CLEANUP(search_deinit)
    struct search search = {
        .result = regressions,
        .comparison = comparison,
        .profile = profile,
        .suspects = xcalloc(profile->frames.count + 1, sizeof(struct suspect)),
        .depths = xcalloc(profile->stacks.count + 1, sizeof(uint32_t)),
        .owners = xcalloc(profile->stacks.count + 1, sizeof(uint32_t)),
        .rest = xcalloc(profile->stacks.count + 1, sizeof(struct pair)),
    };
    for (uint32_t id = 1; id <= profile->stacks.count; id++)
        search.depths[id] = search.depths[profile_stack(profile, id).parent] + 1;
    test_functions(&search);
    name_deepest(&search);
    acquit_callers(&search);
    for (uint32_t id = 0; id <= profile->frames.count; id++) {
        if (search.suspects[id].named)
            vector_push(&regressions->list, describe(&search, id));
    }
    vector_sort(&regressions->list, compare_growths);
}

void regressions_deinit(struct regressions *regressions)
{
    vector_deinit(&regressions->list);
}

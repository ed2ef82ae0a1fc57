#include "formats/call_graph.h"

#include "base/units.h"

/* The work allowed, in pairs of a path and a line or call at its end. */
#define BASE_BUDGET 2000000 /* shared among the columns */
#define BUDGET_PER_ITEM 4
#define MAX_PATHS 65536 /* to one function */

/* Steps for draining cycles; the rest only lose their closing calls. */
#define CYCLE_BUDGET 50000000

#define NO_CALL UINT32_MAX

/* One way in which a function is reached. */
struct path {
    uint32_t stack; /* of its callers */
    uint32_t depth;
    uint32_t call; /* the last of them, or NO_CALL */
    uint32_t row;  /* in the costs of its list */
    double share;  /* of the whole profile, in the column where that is largest */
};

struct path_list {
    VECTOR(struct path) paths;
    i64_vector costs;
};

enum visit {
    VISIT_NOT_YET,
    VISIT_OPEN,
    VISIT_DONE,
};

struct node {
    u32_vector sites;
    u32_vector calls;   /* none that closes a cycle, once it is visited */
    u32_vector callers; /* the same calls, by callee */
    struct path_list reached;
    enum visit visit;
    size_t place; /* in the chain of open visits */
    size_t calls_done;
    bool is_called;   /* by another function */
    bool meets_cycle; /* it or a callee is in one, so its flows may not balance */
};

/* Costs here are magnitudes: a site's sign is put back when its samples are added. */
struct unfolding {
    const struct call_graph *graph;
    struct reader *reader;
    size_t width;
    struct node *nodes;
    u32_vector order; /* callees before their callers */
    int64_t *flows;   /* by call: what it passes down */
    int64_t *totals;  /* by column */
    size_t cycle_budget;
    size_t max_paths;
    bool cut_keeps_caller;
    size_t cycles, cuts;
    i64_vector shares; /* the result of split */
};

void call_graph_deinit(struct call_graph *graph)
{
    vector_deinit(&graph->sites);
    vector_deinit(&graph->site_costs);
    vector_deinit(&graph->calls);
    vector_deinit(&graph->call_costs);
}

static void path_list_deinit(struct path_list *list)
{
    vector_deinit(&list->paths);
    vector_deinit(&list->costs);
}

static void unfolding_deinit(struct unfolding *unfolding)
{
    for (size_t i = 0; i < unfolding->graph->functions; i++) {
        vector_deinit(&unfolding->nodes[i].sites);
        vector_deinit(&unfolding->nodes[i].calls);
        vector_deinit(&unfolding->nodes[i].callers);
        path_list_deinit(&unfolding->nodes[i].reached);
    }
    free(unfolding->nodes);
    free(unfolding->flows);
    free(unfolding->totals);
    vector_deinit(&unfolding->order);
    vector_deinit(&unfolding->shares);
}

static int64_t magnitude(int64_t cost)
{
    return (int64_t)MIN(value_magnitude(cost), (uint64_t)INT64_MAX);
}

static bool is_zero(const int64_t *row, size_t width)
{
    while (width && !row[width - 1])
        width--;
    return !width;
}

/* Takes the part of `*amount` that is due to `weight` out of `*weights`. The parts add up exactly.
 */
static int64_t take_share(int64_t *amount, int64_t weight, __int128 *weights)
{
    if (!weight || !*weights || !*amount)
        return 0;
    int64_t share = (int64_t)((__int128)*amount * weight / *weights);
    *amount -= share;
    *weights -= weight;
    return share;
}

static struct call_site site_of_call(const struct call_graph *graph, uint32_t call)
{
    return graph->sites.items[graph->calls.items[call].site];
}

static void link_nodes(struct unfolding *unfolding)
{
    const struct call_graph *graph = unfolding->graph;
    for (uint32_t i = 0; i < graph->sites.count; i++)
        vector_push(&unfolding->nodes[graph->sites.items[i].function].sites, i);
    for (uint32_t i = 0; i < graph->calls.count; i++) {
        uint32_t caller = site_of_call(graph, i).function;
        uint32_t callee = graph->calls.items[i].callee;
        vector_push(&unfolding->nodes[caller].calls, i);
        unfolding->nodes[callee].is_called |= callee != caller;
    }
    for (size_t i = 0; i < graph->call_costs.count; i++)
        unfolding->flows[i] = magnitude(graph->call_costs.items[i]);
}

static uint32_t *current_call(const struct unfolding *unfolding, uint32_t function)
{
    const struct node *node = &unfolding->nodes[function];
    return &node->calls.items[node->calls_done];
}

static int64_t *current_flow(const struct unfolding *unfolding, uint32_t function)
{
    return unfolding->flows + *current_call(unfolding, function) * unfolding->width;
}

/*
 * Cost that goes round a cycle is counted at every turn. Taking the lightest call's cost from every
 * call of the cycle frees that call, and changes nothing for the functions outside. The cycle is
 * the current calls of `chain` from `start` on. Returns the place of the function whose call is
 * free.
 */
static size_t drain_cycle(struct unfolding *unfolding, const u32_vector *chain, size_t start)
{
    size_t lightest = chain->count - 1;
    size_t work = (chain->count - start) * unfolding->width;
    if (work > unfolding->cycle_budget)
        return lightest;
    unfolding->cycle_budget -= work;
    for (size_t i = lightest; i-- > start;) {
        if (*current_flow(unfolding, chain->items[i]) <
            *current_flow(unfolding, chain->items[lightest]))
            lightest = i;
    }
    for (size_t column = 0; column < unfolding->width; column++) {
        int64_t drained = current_flow(unfolding, chain->items[lightest])[column];
        for (size_t i = start; i < chain->count; i++) {
            int64_t *flow = current_flow(unfolding, chain->items[i]) + column;
            *flow -= MIN(*flow, drained);
        }
    }
    return lightest;
}

/* Removes one call of the cycle, and backs `chain` up to the function that made it. */
static void break_cycle(struct unfolding *unfolding, u32_vector *chain, size_t start)
{
    size_t place = drain_cycle(unfolding, chain, start);
    for (; chain->count > place + 1; chain->count--)
        unfolding->nodes[vector_last(chain)].visit = VISIT_NOT_YET;
    uint32_t *call = current_call(unfolding, vector_last(chain));
    struct node *caller = &unfolding->nodes[vector_last(chain)];
    unfolding->nodes[unfolding->graph->calls.items[*call].callee].meets_cycle = true;
    *call = vector_last(&caller->calls);
    caller->calls.count--;
    unfolding->cycles++;
}

/* Depth first. */
static void visit_from(struct unfolding *unfolding, uint32_t root)
{
    CLEANUP(vector_deinit) u32_vector chain = {0};
    vector_push(&chain, root);
    while (chain.count) {
        uint32_t function = vector_last(&chain);
        struct node *node = &unfolding->nodes[function];
        node->visit = VISIT_OPEN;
        node->place = chain.count - 1;
        if (node->calls_done == node->calls.count) {
            node->visit = VISIT_DONE;
            vector_push(&unfolding->order, function);
            chain.count--;
            continue;
        }
        uint32_t call = *current_call(unfolding, function);
        uint32_t called = unfolding->graph->calls.items[call].callee;
        struct node *callee = &unfolding->nodes[called];
        if (callee->visit == VISIT_NOT_YET) {
            vector_push(&chain, called);
        } else if (callee->visit == VISIT_OPEN) {
            break_cycle(unfolding, &chain, callee->place);
        } else {
            vector_push(&callee->callers, call);
            node->calls_done++;
        }
    }
}

static void order_nodes(struct unfolding *unfolding)
{
    for (uint32_t i = 0; i < unfolding->graph->functions; i++) {
        if (!unfolding->nodes[i].is_called)
            visit_from(unfolding, i);
    }
    for (uint32_t i = 0; i < unfolding->graph->functions; i++) {
        if (unfolding->nodes[i].visit == VISIT_NOT_YET)
            visit_from(unfolding, i);
    }
}

static void add_path(struct path_list *list, struct path path, const int64_t *costs, size_t width)
{
    path.row = (uint32_t)list->paths.count;
    vector_push(&list->paths, path);
    vector_append(&list->costs, costs, width);
}

static struct path truncated_path(struct profile *profile)
{
    uint32_t marker = profile_add_marker(profile, MARKER_TRUNCATED);
    return (struct path){profile_add_stack(profile, 0, marker), 1, NO_CALL};
}

/* Shares a function's total among the calls to it. Returns what none of them accounts for. */
static int64_t find_flows_into(struct unfolding *unfolding, const struct node *node, size_t column)
{
    const struct call_graph *graph = unfolding->graph;
    size_t width = unfolding->width;
    int64_t total = 0;
    vector_for_each(site, &node->sites)
        total += magnitude(graph->site_costs.items[*site * width + column]);
    unfolding->totals[column] += total;
    vector_for_each(call, &node->calls)
        total += unfolding->flows[*call * width + column];

    __int128 stated = 0;
    vector_for_each(call, &node->callers)
        stated += unfolding->flows[*call * width + column];
    int64_t excess = total > stated && !node->meets_cycle ? total - (int64_t)stated : 0;
    total -= excess;
    vector_for_each(call, &node->callers) {
        int64_t *flow = &unfolding->flows[*call * width + column];
        *flow = take_share(&total, *flow, &stated);
    }
    return excess + total;
}

/* Makes what enters each function equal to what it spends, which the file's totals need not be. */
static void find_flows(struct unfolding *unfolding)
{
    CLEANUP(freep) int64_t *rest = xcalloc(unfolding->width, sizeof(*rest));
    vector_for_each(function, &unfolding->order) {
        struct node *node = &unfolding->nodes[*function];
        vector_for_each(call, &node->calls) {
            uint32_t callee = unfolding->graph->calls.items[*call].callee;
            node->meets_cycle |= unfolding->nodes[callee].meets_cycle;
        }
        for (size_t column = 0; column < unfolding->width; column++)
            rest[column] = find_flows_into(unfolding, node, column);
        if (is_zero(rest, unfolding->width))
            continue;
        struct path root = node->is_called ? truncated_path(unfolding->reader->profile)
                                           : (struct path){.call = NO_CALL};
        add_path(&node->reached, root, rest, unfolding->width);
    }
}

/* An upper bound on the work with the present limits. */
static double estimate_work(const struct unfolding *unfolding, size_t *paths)
{
    double work = 0;
    for (size_t i = unfolding->order.count; i--;) {
        const struct node *node = &unfolding->nodes[unfolding->order.items[i]];
        size_t count = node->reached.paths.count;
        vector_for_each(call, &node->callers)
            count += paths[site_of_call(unfolding->graph, *call).function];
        size_t stumps = 1 + (unfolding->cut_keeps_caller ? node->callers.count : 0);
        count = MIN(count, unfolding->max_paths + stumps);
        paths[unfolding->order.items[i]] = count;
        work += (double)count * (double)(node->sites.count + node->calls.count);
    }
    return work;
}

static void choose_limits(struct unfolding *unfolding)
{
    const struct call_graph *graph = unfolding->graph;
    size_t budget = BASE_BUDGET / MAX(unfolding->width, 4) * 4 +
                    BUDGET_PER_ITEM * (graph->sites.count + graph->calls.count);
    CLEANUP(freep) size_t *paths = xcalloc(graph->functions + 1, sizeof(*paths));
    unfolding->cut_keeps_caller = true;
    for (unfolding->max_paths = MAX_PATHS; estimate_work(unfolding, paths) > (double)budget;) {
        if (!unfolding->max_paths) {
            unfolding->cut_keeps_caller = false;
            return;
        }
        unfolding->max_paths /= 2;
    }
}

static int compare_paths(const void *left, const void *right)
{
    const struct path *a = left;
    const struct path *b = right;
    int order = COMPARE(b->share, a->share);
    return order ? order : COMPARE(a->row, b->row);
}

static void sort_heaviest_first(const struct unfolding *unfolding, struct path_list *list)
{
    vector_for_each(path, &list->paths) {
        for (size_t column = 0; column < unfolding->width; column++) {
            double share = (double)list->costs.items[path->row * unfolding->width + column] /
                           (double)MAX(unfolding->totals[column], 1);
            path->share = MAX(path->share, share);
        }
    }
    vector_sort(&list->paths, compare_paths);
}

/* Keeps the heaviest paths, and joins the others into stumps: [truncated] and the direct caller. */
static void cut_paths(struct unfolding *unfolding, struct path_list *list)
{
    struct profile *profile = unfolding->reader->profile;
    size_t width = unfolding->width;
    sort_heaviest_first(unfolding, list);
    struct path_list kept = {0};
    vector_reserve(&kept.costs, (unfolding->max_paths + 1) * width);
    CLEANUP(map_deinit) struct map stumps = {0}; /* by call: its row, plus 1 */
    vector_for_each(path, &list->paths) {
        const int64_t *costs = list->costs.items + path->row * width;
        if (kept.paths.count < unfolding->max_paths) {
            add_path(&kept, *path, costs, width);
            continue;
        }
        uint32_t call = unfolding->cut_keeps_caller ? path->call : NO_CALL;
        struct map_entry *entry = map_put(&stumps, call);
        if (entry->value) {
            for (size_t column = 0; column < width; column++)
                kept.costs.items[(entry->value - 1) * width + column] += costs[column];
            continue;
        }
        struct path stump = truncated_path(profile);
        if (call != NO_CALL) {
            uint32_t caller = site_of_call(unfolding->graph, call).frame;
            stump = (struct path){profile_add_stack(profile, stump.stack, caller), 2, call};
        }
        add_path(&kept, stump, costs, width);
        entry->value = kept.paths.count;
    }
    unfolding->cuts++;
    path_list_deinit(list);
    *list = kept;
}

/*
 * Shares a row of costs among the paths, by what each has left, and takes it from them. So however
 * the shares are rounded, each path ends up having spent exactly what it brought.
 */
static void split(struct unfolding *unfolding, struct path_list *list, const int64_t *row)
{
    size_t width = unfolding->width;
    vector_resize(&unfolding->shares, list->costs.count);
    for (size_t column = 0; column < width; column++) {
        int64_t amount = magnitude(row[column]);
        __int128 left = 0;
        for (size_t i = column; i < list->costs.count; i += width)
            left += list->costs.items[i];
        for (size_t i = column; i < list->costs.count; i += width) {
            int64_t share = take_share(&amount, list->costs.items[i], &left);
            list->costs.items[i] -= share;
            unfolding->shares.items[i] = row[column] < 0 ? -share : share;
        }
    }
}

/* Spends `row` at `frame` on every path: as samples, or else by passing it down `call`. */
static struct error *spend(struct unfolding *unfolding, struct path_list *list, const int64_t *row,
                           uint32_t frame, uint32_t call)
{
    struct profile *profile = unfolding->reader->profile;
    size_t width = unfolding->width;
    split(unfolding, list, row);
    vector_for_each(path, &list->paths) {
        const int64_t *shares = unfolding->shares.items + path->row * width;
        if (is_zero(shares, width))
            continue;
        TRY(reader_check_stack(unfolding->reader, path->depth + 1));
        uint32_t stack = profile_add_stack(profile, path->stack, frame);
        if (call != NO_CALL) {
            struct node *callee = &unfolding->nodes[unfolding->graph->calls.items[call].callee];
            add_path(&callee->reached, (struct path){stack, path->depth + 1, call}, shares, width);
            continue;
        }
        int64_t *values = profile_add_sample(profile, (struct sample){stack});
        for (size_t column = 0; column < width; column++)
            value_add(&values[column], shares[column]);
    }
    return NULL;
}

static struct error *unfold_node(struct unfolding *unfolding, struct node *node)
{
    const struct call_graph *graph = unfolding->graph;
    size_t uncut = 1 + (unfolding->cut_keeps_caller ? node->callers.count : 0);
    if (node->reached.paths.count > unfolding->max_paths + uncut)
        cut_paths(unfolding, &node->reached);
    vector_for_each(call, &node->calls) {
        TRY(spend(unfolding, &node->reached, unfolding->flows + *call * unfolding->width,
                  site_of_call(graph, *call).frame, *call));
    }
    vector_for_each(site, &node->sites) {
        TRY(spend(unfolding, &node->reached, graph->site_costs.items + *site * unfolding->width,
                  graph->sites.items[*site].frame, NO_CALL));
    }
    path_list_deinit(&node->reached);
    return NULL;
}

static void add_notes(const struct unfolding *unfolding)
{
    struct reader *reader = unfolding->reader;
    if (unfolding->graph->calls.count)
        reader_note(reader, "the file has a call graph and no stacks: self costs are exact, but "
                            "paths beyond one caller are apportioned, not observed");
    if (unfolding->cycles)
        reader_note(reader, "recursive calls left out, with their cost shown at outer calls: %s",
                    format_count((int64_t)unfolding->cycles).text);
    if (unfolding->cuts)
        reader_note(reader,
                    "functions with more than %s paths, the lightest of which start at %s: %s",
                    format_count((int64_t)unfolding->max_paths).text, MARKER_TRUNCATED,
                    format_count((int64_t)unfolding->cuts).text);
}

struct error *call_graph_unfold(const struct call_graph *graph, struct reader *reader)
{
    size_t width = reader->profile->types.count;
    CLEANUP(unfolding_deinit) struct unfolding unfolding = {graph, reader, width};
    unfolding.cycle_budget = CYCLE_BUDGET;
    unfolding.nodes = xcalloc(graph->functions + 1, sizeof(*unfolding.nodes));
    unfolding.flows = xcalloc(graph->call_costs.count + 1, sizeof(*unfolding.flows));
    unfolding.totals = xcalloc(width, sizeof(*unfolding.totals));
    link_nodes(&unfolding);
    order_nodes(&unfolding);
    find_flows(&unfolding);
    choose_limits(&unfolding);
    for (size_t i = unfolding.order.count; i--;)
        TRY(unfold_node(&unfolding, &unfolding.nodes[unfolding.order.items[i]]));
    add_notes(&unfolding);
    return NULL;
}

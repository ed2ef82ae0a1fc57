/* The querier's methods that answer from a merge of stacks. */
#include "analysis/span_choice.h"
#include "base/compress.h"
#include "formats/format.h"
#include "profile/call_tree.h"
#include "profile/merge.h"
#include "server/querier_call.h"
#include "server/rpc.h"

#define DEFAULT_MAX_NODES 8192

enum {
    RESPONSE_FLAME_GRAPH = 1,
    RESPONSE_PPROF = 5,
    GRAPH_NAMES = 1,
    GRAPH_LEVELS = 2,
    GRAPH_TOTAL = 3,
    GRAPH_MAX_SELF = 4,
};

static bool has_label(const struct profile *profile, struct sample sample, const char *key,
                      const text_vector *values)
{
    struct label_list labels = profile_labels(profile, sample.labels);
    for (size_t i = 0; i < labels.count; i++) {
        if (!span_is(profile_string(profile, labels.items[i].key), key))
            continue;
        vector_for_each(value, values) {
            if (span_id_equal(profile_string(profile, labels.items[i].text), span_of(*value)))
                return true;
        }
    }
    return false;
}

static bool is_selected(const struct call *call, const struct profile *profile,
                        struct sample sample, u32_vector *frames)
{
    /* Older clients call a span's id `profile_id`. */
    if (call->span_ids.count && !has_label(profile, sample, "span_id", &call->span_ids) &&
        !has_label(profile, sample, "profile_id", &call->span_ids))
        return false;
    if (call->trace_ids.count && !has_label(profile, sample, "trace_id", &call->trace_ids))
        return false;
    if (!call->call_site.count)
        return true;
    profile_stack_frames(profile, sample.stack, frames);
    if (frames->count < call->call_site.count)
        return false;
    for (size_t i = 0; i < call->call_site.count; i++) {
        uint32_t name = profile_frame(profile, frames->items[frames->count - 1 - i])->name;
        if (!span_is(profile_string(profile, name), call->call_site.items[i]))
            return false;
    }
    return true;
}

static struct error *load(const struct call *call, struct profile *result)
{
    if (!call->span_ids.count && !call->trace_ids.count && !call->call_site.count)
        return call_merge(call, result);
    CLEANUP(profile_deinit) struct profile all = {0};
    TRY(call_merge(call, &all));
    CLEANUP(vector_deinit) u32_vector frames = {0};
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(result, &all);
    profile_copy_header(&copier);
    for (size_t i = 0; i < all.samples.count; i++) {
        struct sample sample = all.samples.items[i];
        if (is_selected(call, &all, sample, &frames))
            value_add(profile_add_sample(result, profile_copy_sample(&copier, sample)),
                      *profile_values(&all, i));
    }
    return NULL;
}

struct level {
    struct strbuf bars; /* four varints each */
    int64_t end;        /* of the last bar */
    int64_t next;       /* where the next bar begins */
};

struct flame_graph {
    struct interner names; /* name N is at N - 1 in the message */
    VECTOR(struct level) levels;
    int64_t max_self;
};

static void flame_graph_deinit(struct flame_graph *graph)
{
    interner_deinit(&graph->names);
    vector_for_each(level, &graph->levels)
        strbuf_deinit(&level->bars);
    vector_deinit(&graph->levels);
}

/* Bars must come in pre-order. A bar's children begin after its self. */
static void add_bar(struct flame_graph *graph, size_t depth, struct span name, int64_t total,
                    int64_t self)
{
    if (graph->levels.count < depth + 2)
        vector_resize(&graph->levels, depth + 2);
    struct level *level = &graph->levels.items[depth];
    pb_add_varint(&level->bars, (uint64_t)(level->next - level->end));
    pb_add_varint(&level->bars, (uint64_t)total);
    pb_add_varint(&level->bars, (uint64_t)self);
    pb_add_varint(&level->bars, interner_add(&graph->names, name) - 1);
    level[1].next = level->next + self;
    level->end = level->next += total;
    graph->max_self = MAX(graph->max_self, self);
}

static void add_node(struct flame_graph *graph, size_t depth, struct span name,
                     const struct call_node *node)
{
    add_bar(graph, depth, name, node->total, node->self);
    if (node->pruned)
        add_bar(graph, depth + 1, span_of("other"), node->pruned, node->pruned);
}

/* Widths have to be positive, and to add up. */
static struct error *check_drawable(const struct profile *profile)
{
    int64_t total = 0;
    vector_for_each(value, &profile->values) {
        if (*value < 0 || __builtin_add_overflow(total, *value, &total))
            return error_create(ERROR_USAGE, "the profiles have values that are negative or too "
                                             "large, which a flame graph cannot show");
    }
    return NULL;
}

static struct error *add_flame_graph(const struct profile *profile, int64_t max_nodes,
                                     struct strbuf *out)
{
    TRY(check_drawable(profile));
    struct call_tree_options options = {.limit = max_nodes ? (size_t)MAX(max_nodes, 0)
                                                           : DEFAULT_MAX_NODES};
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(profile, &options, &tree));
    CLEANUP(flame_graph_deinit) struct flame_graph graph = {0};
    add_node(&graph, 0, span_of("total"), &tree.top);
    vector_for_each(node, &tree.nodes) {
        struct span name = node->frame
                               ? profile_string(profile, profile_frame(profile, node->frame)->name)
                               : span_of(MARKER_NO_STACK);
        add_node(&graph, node->depth + 1, name, node);
    }

    size_t start = pb_begin(out, RESPONSE_FLAME_GRAPH);
    vector_for_each(name, &graph.names.spans)
        rpc_add_string(out, GRAPH_NAMES, *name);
    /* The last level is only where children would have gone. */
    for (size_t i = 0; i + 1 < graph.levels.count; i++) {
        size_t level = pb_begin(out, GRAPH_LEVELS);
        pb_add_bytes(out, 1, strbuf_span(&graph.levels.items[i].bars));
        pb_end(out, level);
    }
    pb_add_number(out, GRAPH_TOTAL, (uint64_t)tree.total);
    pb_add_number(out, GRAPH_MAX_SELF, (uint64_t)graph.max_self);
    pb_end(out, start);
    return NULL;
}

struct error *querier_merge_profile(const struct call *call, struct strbuf *out)
{
    CLEANUP(profile_deinit) struct profile profile = {0};
    CLEANUP(strbuf_deinit) struct strbuf file = {0};
    TRY(load(call, &profile));
    TRY(format_write(&pprof_format, &profile, NULL, &file));
    return decompress(strbuf_span(&file), DEFAULT_INFLATED_SIZE, out);
}

struct error *querier_merge_stacks(const struct call *call, struct strbuf *out)
{
    if (call->format == CALL_FORMAT_PPROF) {
        CLEANUP(strbuf_deinit) struct strbuf pprof = {0};
        TRY(querier_merge_profile(call, &pprof));
        size_t start = pb_begin(out, RESPONSE_PPROF);
        pb_add_bytes(out, 1, strbuf_span(&pprof));
        pb_end(out, start);
        return NULL;
    }
    if (call->format && call->format != CALL_FORMAT_FLAME_GRAPH)
        return error_create(ERROR_UNSUPPORTED,
                            "of the formats, only the flame graph and pprof are implemented");
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(load(call, &profile));
    return add_flame_graph(&profile, call->limit, out);
}

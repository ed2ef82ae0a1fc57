#include "analysis/tree.h"

#include "analysis/table.h"
#include "profile/call_tree.h"

#define DEFAULT_LINES 40
#define DEFAULT_NODES 4096
/* A longer chain shows this many names at each end. */
#define CHAIN_ENDS 2
/* Deeper lines show their level as a number, or the output would grow as the depth squared. */
#define MAX_INDENT 32

/* Whether a node only passes its total on to the next. */
static bool continues_chain(const struct call_tree *tree, size_t i)
{
    const struct call_node *node = &tree->nodes.items[i];
    return i + 1 < tree->nodes.count && node[1].depth > node->depth && node[1].is_whole_parent;
}

static void write_chain(const struct call_tree *tree, size_t first, size_t last,
                        const struct table *table)
{
    size_t length = last - first + 1;
    for (size_t i = first; i <= last; i++) {
        if (i > first)
            table_add_note(table, " > ");
        if (i == first + CHAIN_ENDS && length > 2 * CHAIN_ENDS + 1) {
            table_add_note(table, "(%s more)",
                           format_count((int64_t)length - CHAIN_ENDS - CHAIN_ENDS).text);
            i = last - CHAIN_ENDS;
            continue;
        }
        const struct frame *frame = profile_frame(tree->profile, tree->nodes.items[i].frame);
        table_add_text(table, style_of_kind(frame->kind),
                       profile_string(tree->profile, frame->name));
    }
}

static void write_values(const struct call_node *node, size_t level, const struct table *table)
{
    table_add_value(table, node->total);
    table_add_share(table, node->total);
    table_add_value(table, node->self);
    strbuf_printf(table->out, "%*s", 2 * (int)MIN(level, MAX_INDENT), "");
    if (level > MAX_INDENT)
        table_add_note(table, "%zu: ", level);
}

static void end_line(const struct call_node *node, const struct table *table)
{
    if (node->pruned)
        table_add_note(table, "  (%s not shown)",
                       measure_format(&table->measure, node->pruned).text);
    strbuf_add_char(table->out, '\n');
}

static void write_top(const struct call_tree *tree, const struct table *table)
{
    write_values(&tree->top, 0, table);
    if (!tree->path.count)
        table_add_note(table, "all");
    vector_for_each(name, &tree->path) {
        if (name != tree->path.items)
            table_add_note(table, " > ");
        table_add_text(table, STYLE_PLAIN, profile_string(tree->profile, *name));
    }
    end_line(&tree->top, table);
}

static void write_text(const struct call_tree *tree, bool inverted, bool coloured,
                       struct strbuf *out)
{
    struct table table = {out, coloured, tree->measure, tree->total};
    table_fit(&table, tree->top.total);
    table_fit(&table, tree->top.self);
    vector_for_each(node, &tree->nodes) {
        table_fit(&table, node->total);
        table_fit(&table, node->self);
    }
    table_add_title(&table);
    strbuf_add_char(out, '\n');
    table_add_value_heading(&table, "total");
    table_add_share_heading(&table, "total%");
    table_add_value_heading(&table, inverted ? "root" : "self");
    table_add_text(&table, STYLE_HEADING,
                   span_of(inverted ? "function, then its callers" : "function"));
    strbuf_add_char(out, '\n');
    write_top(tree, &table);

    /* By depth: the indentation of a node there, which chains make less than its depth. */
    CLEANUP(vector_deinit) u32_vector levels = {0};
    vector_push(&levels, 1);
    for (size_t first = 0, last; first < tree->nodes.count; first = last + 1) {
        for (last = first; continues_chain(tree, last);)
            last++;
        const struct call_node *node = &tree->nodes.items[last];
        uint32_t level = levels.items[tree->nodes.items[first].depth];
        vector_resize(&levels, node->depth + 1);
        vector_push(&levels, level + 1);
        write_values(node, level, &table);
        write_chain(tree, first, last, &table);
        end_line(node, &table);
    }
}

static struct error *check(const struct analysis_request *request)
{
    return analysis_limit(request, 0, &(size_t){0});
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    bool as_text = request->rendering != RENDER_JSON;
    struct call_tree_options options = {
        .column = column,
        .path = request->path,
        .invert = request->invert,
        .largest_first = as_text,
        .free_chains = as_text,
    };
    TRY(analysis_limit(request, as_text ? DEFAULT_LINES : DEFAULT_NODES, &options.limit));
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(profile, &options, &tree));
    if (as_text)
        write_text(&tree, request->invert, request->rendering == RENDER_COLOURED_TEXT, out);
    else
        call_tree_write_json(&tree, out);
    return NULL;
}

const struct analysis tree_analysis = {
    .name = "tree",
    .parameters = (const struct parameter[]){TREE_PARAMETERS(PARAMETER){0}},
    .check = check,
    .run = run,
};

#include "analysis/tree_text.h"

/* A longer chain shows this many names at each end, or one if those would be too long. */
#define CHAIN_ENDS 2
#define CHAIN_BYTES 100
/* Deeper lines show their level as a number, or the output would grow as the depth squared. */
#define MAX_INDENT 32

/* One node, or a chain of them. */
struct line {
    const struct call_node *first;
    const struct call_node *last;
    uint32_t level; /* 0 below the top; chains make it less than the depth */
    bool has_next_sibling;
};

typedef VECTOR(struct line) line_vector;

static void list_lines(const struct call_tree *tree, line_vector *lines)
{
    CLEANUP(vector_deinit) u32_vector open = {0}; /* by level: the latest line there */
    const struct call_node *nodes = tree->nodes.items;
    for (size_t i = 0; i < tree->nodes.count; i++) {
        if (lines->count && nodes[i].depth > nodes[i - 1].depth && nodes[i].continues_chain) {
            vector_last(lines).last = &nodes[i];
            continue;
        }
        while (open.count && lines->items[vector_last(&open)].first->depth >= nodes[i].depth) {
            struct line *closed = &lines->items[open.items[--open.count]];
            closed->has_next_sibling = closed->first->depth == nodes[i].depth;
        }
        vector_push(lines, (struct line){&nodes[i], &nodes[i], (uint32_t)open.count});
        vector_push(&open, (uint32_t)lines->count - 1);
    }
}

static struct span name_of(const struct call_tree *tree, const struct call_node *node)
{
    return profile_string(tree->profile, profile_frame(tree->profile, node->frame)->name);
}

static void add_name(const struct call_tree *tree, const struct call_node *node,
                     const struct table *table)
{
    table_add_name(table, style_of_kind(profile_frame(tree->profile, node->frame)->kind),
                   name_of(tree, node));
    if (node->is_recursive)
        table_add_note(table, " (recursive)");
}

static size_t names_at_each_end(const struct call_tree *tree, const struct line *line)
{
    size_t bytes = 0;
    for (const struct call_node *node = line->first; node <= line->last; node++) {
        if (node - line->first <= CHAIN_ENDS || line->last - node < CHAIN_ENDS)
            bytes += name_of(tree, node).length;
    }
    return bytes > CHAIN_BYTES ? 1 : CHAIN_ENDS;
}

static void add_chain(const struct call_tree *tree, const struct line *line,
                      const struct table *table)
{
    size_t length = (size_t)(line->last - line->first) + 1;
    size_t ends = names_at_each_end(tree, line);
    for (size_t i = 0; i < length; i++) {
        if (i)
            table_add_note(table, tree->is_inverted ? " < " : " > ");
        if (i == ends && length > 2 * ends + 1) {
            table_add_note(table, "(%s more)", format_count((int64_t)(length - 2 * ends)).text);
            i = length - ends - 1;
        } else {
            add_name(tree, line->first + i, table);
        }
    }
}

/* An inverted tree's self is only where stacks happen to begin, so it has no column. */
static void add_values(const struct call_tree *tree, const struct line *line,
                       const struct table *table)
{
    table_add_value(table, line->first->total);
    table_add_share(table, line->first->total);
    if (!tree->is_inverted)
        table_add_value(table, line->last->self);
}

static void end_line(const struct line *line, const struct table *table)
{
    int64_t unseen = line->last->pruned;
    for (const struct call_node *node = line->first; node < line->last; node++) {
        value_add(&unseen, node->self);
        value_add(&unseen, node->pruned);
    }
    if (unseen)
        table_add_note(table, "  (%s not shown)", measure_format(&table->measure, unseen).text);
    strbuf_add_char(table->out, '\n');
}

static void add_top(const struct call_tree *tree, const struct table *table)
{
    struct line line = {&tree->top, &tree->top};
    add_values(tree, &line, table);
    for (size_t i = 0; i + 1 < tree->path.count; i++) {
        table_add_name(table, STYLE_PLAIN, profile_string(tree->profile, tree->path.items[i]));
        table_add_note(table, tree->is_inverted ? " < " : " > ");
    }
    if (tree->path.count)
        add_name(tree, &tree->top, table);
    else
        table_add_note(table, "all");
    end_line(&line, table);
}

/* `continues` says, by level, whether a later line will come there. */
static void add_guides(const struct line *line, bool *continues, const struct table *table)
{
    CLEANUP(strbuf_deinit) struct strbuf guides = {0};
    for (size_t level = 0; level < MIN(line->level, MAX_INDENT); level++)
        strbuf_add_text(&guides, continues[level] ? "│ " : "  ");
    if (line->level < MAX_INDENT) {
        continues[line->level] = line->has_next_sibling;
        strbuf_add_text(&guides, line->has_next_sibling ? "├ " : "└ ");
    } else {
        strbuf_printf(&guides, "%u: ", line->level + 1);
    }
    table_add_text(table, STYLE_FAINT, strbuf_span(&guides));
}

void tree_text_fit(const struct call_tree *tree, struct table *table)
{
    table_fit(table, tree->top.total);
    table_fit(table, tree->top.self);
    vector_for_each(node, &tree->nodes) {
        table_fit(table, node->total);
        table_fit(table, node->self);
    }
}

void tree_text_add(const struct call_tree *tree, const char *heading, const struct table *table)
{
    table_add_value_heading(table, "total");
    table_add_share_heading(table, "total%");
    if (!tree->is_inverted)
        table_add_value_heading(table, "self");
    table_add_text(table, STYLE_HEADING, span_of(heading));
    strbuf_add_char(table->out, '\n');
    add_top(tree, table);

    CLEANUP(vector_deinit) line_vector lines = {0};
    list_lines(tree, &lines);
    bool continues[MAX_INDENT] = {0};
    vector_for_each(line, &lines) {
        add_values(tree, line, table);
        add_guides(line, continues, table);
        add_chain(tree, line, table);
        end_line(line, table);
    }
}

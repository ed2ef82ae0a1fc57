#include "analysis/tree.h"

#include "analysis/tree_text.h"

#define DEFAULT_LINES 40
#define DEFAULT_NODES 4096

struct error *tree_read_options(const struct analysis_request *request,
                                struct call_tree_options *options)
{
    options->largest_first = options->free_chains = request->rendering != RENDER_JSON;
    const char *recursion = request->recursion;
    if (recursion && *recursion) {
        options->fold_recursion = strcmp(recursion, "fold") == 0;
        if (!options->fold_recursion && strcmp(recursion, "keep") != 0)
            return error_create(ERROR_USAGE, "recursion: \"%s\" is not fold or keep", recursion);
    }
    return analysis_limit(request, options->limit, &options->limit);
}

static void write_text(const struct call_tree *tree, enum rendering rendering, struct strbuf *out)
{
    struct table table = {out, rendering, tree->measure, tree->total};
    tree_text_fit(tree, &table);
    table_add_title(&table);
    struct pauses pauses = pauses_of(tree->profile, tree->column);
    table_add_waits(&table, " ", &pauses.waits, WAIT_REASON_COUNT);
    if (tree->is_merged) {
        strbuf_add_text(out, "; from every call of ");
        table_add_name(&table, STYLE_PLAIN, profile_string(tree->profile, tree->path.items[0]));
    }
    strbuf_add_char(out, '\n');
    tree_text_add(tree, tree->is_inverted ? "function, then its callers" : "function", &table);
}

static struct error *check(const struct analysis_request *request)
{
    return tree_read_options(request, &(struct call_tree_options){0});
}

static struct error *run(const struct analysis_request *request, const struct profile *profile,
                         size_t column, struct strbuf *out)
{
    /* JSON is what a flame graph draws and zooms by, so it has the stacks as they are. */
    bool as_text = request->rendering != RENDER_JSON;
    struct call_tree_options options = {
        .column = column,
        .path = request->path,
        .path_match = as_text ? NAME_OR_PART : NAME_WHOLE,
        .limit = as_text ? DEFAULT_LINES : DEFAULT_NODES,
        .invert = request->invert,
        .fold_recursion = as_text,
    };
    TRY(tree_read_options(request, &options));
    /* Leaves in order of name would be a haystack. */
    options.largest_first |= request->invert;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(profile, &options, &tree));
    if (as_text)
        write_text(&tree, request->rendering, out);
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

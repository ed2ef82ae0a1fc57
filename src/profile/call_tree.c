#include "profile/call_tree.h"

#include "base/text.h"

/* `weight` is the sum of the values' magnitudes: unlike `value`, it never grows down the tree. */
struct amount {
    int64_t value;
    int64_t weight;
};

/* A node is a bundle of strands: the stacks whose leaf frames it merges, and their shares. */
struct strand {
    uint32_t stack;
    struct amount amount;
};

typedef VECTOR(struct strand) strand_vector;

struct branch {
    struct call_node node;
    struct span name;
    int64_t weight;
    strand_vector strands;           /* until it is expanded */
    uint32_t first_child, end_child; /* children are adjacent, and sorted by name */
    bool kept;
};

/* By stack id. The links are made only for stacks that have weight. */
struct stack_summary {
    struct amount self;
    struct amount total;
    uint32_t first_child;
    uint32_t next_sibling;
};

struct builder {
    const struct profile *profile;
    bool invert;
    struct stack_summary *stacks;
    uint32_t *branch_of_name; /* by string id; stale unless among the newest children */
    VECTOR(struct branch) branches;
    u32_vector heap; /* branches whose parents are kept, the heaviest on top */
};

static void builder_deinit(struct builder *builder)
{
    vector_for_each(branch, &builder->branches)
        vector_deinit(&branch->strands);
    vector_deinit(&builder->branches);
    vector_deinit(&builder->heap);
    free(builder->stacks);
    free(builder->branch_of_name);
}

static void amount_add(struct amount *sum, struct amount amount)
{
    value_add(&sum->value, amount.value);
    value_add(&sum->weight, amount.weight);
}

static void summarise_stacks(struct builder *builder, size_t column)
{
    const struct profile *profile = builder->profile;
    struct stack_summary *stacks = xcalloc(profile->stacks.count + 1, sizeof(*stacks));
    builder->stacks = stacks;
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t value = profile_values(profile, i)[column];
        struct amount amount = {value, (int64_t)MIN(value_magnitude(value), INT64_MAX)};
        amount_add(&stacks[profile->samples.items[i].stack].self, amount);
    }
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        amount_add(&stacks[id].total, stacks[id].self);
        if (!stacks[id].total.weight)
            continue;
        struct stack_summary *parent = &stacks[profile_stack(profile, id).parent];
        amount_add(&parent->total, stacks[id].total);
        stacks[id].next_sibling = parent->first_child;
        parent->first_child = id;
    }
    amount_add(&stacks[0].total, stacks[0].self);
}

/* Adds a strand to the branch of its name among those from `first` on, which may be a new one. */
static void add_strand(struct builder *builder, uint32_t first, struct strand strand)
{
    const struct profile *profile = builder->profile;
    uint32_t name = profile_frame(profile, profile_stack(profile, strand.stack).frame)->name;
    uint32_t *index = &builder->branch_of_name[name];
    if (*index < first) {
        *index = (uint32_t)builder->branches.count;
        vector_push(&builder->branches, (struct branch){.name = profile_string(profile, name)});
    }
    struct branch *branch = &builder->branches.items[*index];
    value_add(&branch->node.total, strand.amount.value);
    value_add(&branch->weight, strand.amount.weight);
    vector_push(&branch->strands, strand);
}

static void follow_callees(struct builder *builder, uint32_t first, const strand_vector *strands,
                           int64_t *self)
{
    const struct stack_summary *stacks = builder->stacks;
    vector_for_each(strand, strands) {
        value_add(self, stacks[strand->stack].self.value);
        for (uint32_t id = stacks[strand->stack].first_child; id; id = stacks[id].next_sibling)
            add_strand(builder, first, (struct strand){id, stacks[id].total});
    }
}

static void follow_callers(struct builder *builder, uint32_t first, const strand_vector *strands,
                           int64_t *self)
{
    vector_for_each(strand, strands) {
        uint32_t caller = profile_stack(builder->profile, strand->stack).parent;
        if (caller)
            add_strand(builder, first, (struct strand){caller, strand->amount});
        else
            value_add(self, strand->amount.value);
    }
}

static void follow_leaves(struct builder *builder, uint32_t first, int64_t *self)
{
    *self = builder->stacks[0].self.value;
    for (uint32_t id = 1; id <= builder->profile->stacks.count; id++) {
        if (builder->stacks[id].self.weight)
            add_strand(builder, first, (struct strand){id, builder->stacks[id].self});
    }
}

static uint32_t heaviest_frame(const struct profile *profile, const strand_vector *strands)
{
    struct strand heaviest = {0};
    vector_for_each(strand, strands) {
        if (strand->amount.weight > heaviest.amount.weight)
            heaviest = *strand;
    }
    return heaviest.stack ? profile_stack(profile, heaviest.stack).frame : 0;
}

static int compare_names(const void *left, const void *right)
{
    return span_compare(((const struct branch *)left)->name, ((const struct branch *)right)->name);
}

/* Keeps a branch, and makes its children. */
static void expand(struct builder *builder, uint32_t index)
{
    CLEANUP(vector_deinit) strand_vector strands = builder->branches.items[index].strands;
    builder->branches.items[index].strands = (strand_vector){0};
    uint32_t first = (uint32_t)builder->branches.count;
    int64_t self = 0;
    if (!builder->invert)
        follow_callees(builder, first, &strands, &self);
    else if (index)
        follow_callers(builder, first, &strands, &self);
    else
        follow_leaves(builder, first, &self);
    struct branch *branches = builder->branches.items;
    qsort(branches + first, builder->branches.count - first, sizeof(*branches), compare_names);
    struct branch *branch = &branches[index];
    branch->node.frame = heaviest_frame(builder->profile, &strands);
    branch->node.self = self;
    branch->first_child = first;
    branch->end_child = (uint32_t)builder->branches.count;
    branch->kept = true;
    if (branch->end_child == first + 1)
        branches[first].node.is_whole_parent = !self;
}

/* Ties go to the older branch, so the result depends on names and values alone. */
static bool goes_before(const struct builder *builder, uint32_t a, uint32_t b)
{
    const struct branch *branches = builder->branches.items;
    return branches[a].weight != branches[b].weight ? branches[a].weight > branches[b].weight
                                                    : a < b;
}

static void heap_push(struct builder *builder, uint32_t index)
{
    size_t at = builder->heap.count;
    vector_push(&builder->heap, index);
    uint32_t *heap = builder->heap.items;
    for (; at && goes_before(builder, index, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = index;
}

static uint32_t heap_pop(struct builder *builder)
{
    uint32_t *heap = builder->heap.items;
    uint32_t top = heap[0];
    size_t count = --builder->heap.count;
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = child * 2 + 1) {
        child += child + 1 < count && goes_before(builder, heap[child + 1], heap[child]);
        if (!goes_before(builder, heap[child], heap[count]))
            break;
        heap[at] = heap[child];
    }
    heap[at] = heap[count];
    return top;
}

static void keep_largest(struct builder *builder, uint32_t top,
                         const struct call_tree_options *options)
{
    size_t allowed = options->limit ? options->limit : SIZE_MAX;
    uint32_t index = top;
    size_t text = 0;
    for (size_t kept = 0; kept < CALL_TREE_MAX_NODES && text < CALL_TREE_MAX_TEXT; kept++) {
        const struct branch *branches = builder->branches.items;
        uint32_t child = branches[index].first_child;
        uint32_t end = branches[index].end_child;
        if (options->free_chains && index != top && child < end &&
            branches[child].node.is_whole_parent) {
            index = child;
        } else {
            for (; child < end; child++)
                heap_push(builder, child);
            if (!builder->heap.count || !allowed--)
                break;
            index = heap_pop(builder);
        }
        expand(builder, index);
        const struct branch *branch = &builder->branches.items[index];
        uint32_t module = profile_frame(builder->profile, branch->node.frame)->module;
        text += branch->name.length + profile_string(builder->profile, module).length;
    }
}

static void take_path_name(const char **path, struct strbuf *name)
{
    const char *at = *path;
    strbuf_set_length(name, 0);
    for (; *at && *at != ';'; at++) {
        at += at[0] == '\\' && (at[1] == ';' || at[1] == '\\');
        strbuf_add_char(name, *at);
    }
    *path = at + (*at == ';');
}

/* A path may come back from JSON, where a name that was not UTF-8 has been repaired. */
static const struct branch *find_child(const struct builder *builder, const struct branch *parent,
                                       struct span name)
{
    const struct branch *children = builder->branches.items + parent->first_child;
    size_t count = parent->end_child - parent->first_child;
    const struct branch *found =
        bsearch(&(struct branch){.name = name}, children, count, sizeof(*children), compare_names);
    CLEANUP(strbuf_deinit) struct strbuf repaired = {0};
    for (size_t i = 0; !found && i < count; i++) {
        strbuf_set_length(&repaired, 0);
        utf8_add_repaired(&repaired, children[i].name);
        if (span_equal(strbuf_span(&repaired), name))
            found = &children[i];
    }
    return found;
}

static struct error *descend(struct builder *builder, const char *path, u32_vector *names,
                             uint32_t *top)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    while (path && *path) {
        take_path_name(&path, &name);
        const struct branch *branches = builder->branches.items;
        const struct branch *parent = &branches[*top];
        const struct branch *child = find_child(builder, parent, strbuf_span(&name));
        if (!child && !*top)
            return error_create(ERROR_NOT_FOUND, "no stack %s with \"%s\"",
                                builder->invert ? "ends" : "starts", strbuf_text(&name));
        if (!child)
            return error_create(ERROR_NOT_FOUND, "no \"%s\" comes after \"%s\" on that path",
                                strbuf_text(&name), parent->name.data);
        *top = (uint32_t)(child - branches);
        expand(builder, *top);
        uint32_t frame = builder->branches.items[*top].node.frame;
        vector_push(names, profile_frame(builder->profile, frame)->name);
    }
    return NULL;
}

static int compare_weights(const void *left, const void *right)
{
    int order =
        COMPARE(((const struct branch *)right)->weight, ((const struct branch *)left)->weight);
    return order ? order : compare_names(left, right);
}

static void list_nodes(struct builder *builder, uint32_t top, bool largest_first,
                       struct call_tree *tree)
{
    struct branch *branches = builder->branches.items;
    CLEANUP(vector_deinit) u32_vector pending = {0};
    vector_push(&pending, top);
    while (pending.count) {
        uint32_t index = pending.items[--pending.count];
        struct branch *branch = &branches[index];
        if (largest_first)
            qsort(branches + branch->first_child, branch->end_child - branch->first_child,
                  sizeof(*branches), compare_weights);
        for (uint32_t child = branch->end_child; child-- > branch->first_child;) {
            branches[child].node.depth = index == top ? 0 : branch->node.depth + 1;
            if (branches[child].kept)
                vector_push(&pending, child);
            else
                value_add(&branch->node.pruned, branches[child].node.total);
        }
        if (index == top)
            tree->top = branch->node;
        else
            vector_push(&tree->nodes, branch->node);
    }
}

struct error *call_tree_build(const struct profile *profile,
                              const struct call_tree_options *options, struct call_tree *tree)
{
    CLEANUP(builder_deinit) struct builder builder = {profile, options->invert};
    builder.branch_of_name = xcalloc(interner_count(&profile->strings), sizeof(uint32_t));
    summarise_stacks(&builder, options->column);
    tree->profile = profile;
    tree->measure = measure_of(profile, options->column);
    tree->total = builder.stacks[0].total.value;

    struct branch root = {.node.total = tree->total};
    vector_push(&root.strands, (struct strand){0});
    vector_push(&builder.branches, root);
    uint32_t top = 0;
    expand(&builder, top);
    TRY(descend(&builder, options->path, &tree->path, &top));
    keep_largest(&builder, top, options);
    list_nodes(&builder, top, options->largest_first, tree);
    return NULL;
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->path);
    vector_deinit(&tree->nodes);
}

static void write_node(const struct call_tree *tree, const struct call_node *node,
                       struct json_writer *json)
{
    const struct frame *frame = profile_frame(tree->profile, node->frame);
    json_begin_object(json);
    json_add_string(json_key(json, "name"), profile_string(tree->profile, frame->name));
    json_add_int(json_key(json, "depth"), node->depth);
    measure_add_json(&tree->measure, "total", node->total, json);
    measure_add_json(&tree->measure, "self", node->self, json);
    measure_add_json(&tree->measure, "pruned", node->pruned, json);
    json_add_text(json_key(json, "kind"), frame_kind_name(frame->kind));
    json_add_string(json_key(json, "module"), profile_string(tree->profile, frame->module));
    json_add_bool(json_key(json, "inlined"), frame->inlined);
    json_end_object(json);
}

void call_tree_write_json(const struct call_tree *tree, struct strbuf *out)
{
    struct json_writer json = {out};
    json_begin_object(&json);
    measure_add_json_header(&tree->measure, tree->total, &json);
    json_begin_array(json_key(&json, "path"));
    vector_for_each(name, &tree->path)
        json_add_string(&json, profile_string(tree->profile, *name));
    json_end_array(&json);
    measure_add_json(&tree->measure, "value", tree->top.total, &json);
    measure_add_json(&tree->measure, "self", tree->top.self, &json);
    measure_add_json(&tree->measure, "pruned", tree->top.pruned, &json);
    json_begin_array(json_key(&json, "nodes"));
    vector_for_each(node, &tree->nodes)
        write_node(tree, node, &json);
    json_end_array(&json);
    json_end_object(&json);
}

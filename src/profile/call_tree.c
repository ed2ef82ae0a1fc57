#include "profile/call_tree.h"

/* Cycles of up to this many functions are folded. */
#define MAX_CYCLE 8
#define CHAIN_SLACK_DIVISOR 200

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
    int64_t chain_weight;            /* of the first node of its chain */
    strand_vector strands;           /* until it is expanded */
    uint32_t first_child, end_child; /* children are adjacent, and sorted by name */
    uint32_t chained_sibling;        /* whose chain breaks if this one is kept; or 0 */
    bool kept;
};

/* By stack id. The links are made only for stacks that have weight. */
struct stack_summary {
    struct amount self;
    struct amount total;
    uint32_t parent;   /* once recursion is folded */
    uint32_t stand_in; /* the stack that it is folded into, or itself */
    uint32_t first_child;
    uint32_t next_sibling;
    bool is_used; /* by a sample with a value, before folding */
    bool is_recursive;
};

struct builder {
    const struct profile *profile;
    const struct call_tree_options *options;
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

static uint32_t name_at(const struct profile *profile, uint32_t stack)
{
    return profile_frame(profile, profile_stack(profile, stack).frame)->name;
}

/* If a stack ends in the same run of names twice, makes the first run stand in for it. */
static void fold_cycle(struct builder *builder, uint32_t id)
{
    uint32_t path[2 * MAX_CYCLE];
    uint32_t names[2 * MAX_CYCLE];
    size_t depth = 0;
    for (; id && depth < ARRAY_SIZE(path); id = builder->stacks[id].parent) {
        path[depth] = id;
        names[depth++] = name_at(builder->profile, id);
        size_t run = depth / 2;
        if (depth % 2 || memcmp(names, names + run, run * sizeof(*names)) != 0)
            continue;
        builder->stacks[path[0]].stand_in = path[run];
        for (size_t i = run; i < depth; i++)
            builder->stacks[path[i]].is_recursive = true;
        return;
    }
}

static void link_parents(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct stack_summary *stacks = builder->stacks;
    bool folds = builder->options->fold_recursion;
    for (size_t i = 0; folds && i < profile->samples.count; i++) {
        uint32_t id = profile->samples.items[i].stack;
        if (!profile_values(profile, i)[builder->options->column])
            continue;
        for (; id && !stacks[id].is_used; id = profile_stack(profile, id).parent)
            stacks[id].is_used = true;
    }
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        stacks[id].parent = stacks[profile_stack(profile, id).parent].stand_in;
        stacks[id].stand_in = id;
        if (stacks[id].is_used)
            fold_cycle(builder, id);
    }
}

static void summarise_stacks(struct builder *builder)
{
    const struct profile *profile = builder->profile;
    struct stack_summary *stacks = xcalloc(profile->stacks.count + 1, sizeof(*stacks));
    builder->stacks = stacks;
    link_parents(builder);
    for (size_t i = 0; i < profile->samples.count; i++) {
        int64_t value = profile_values(profile, i)[builder->options->column];
        struct amount amount = {value, (int64_t)MIN(value_magnitude(value), INT64_MAX)};
        amount_add(&stacks[stacks[profile->samples.items[i].stack].stand_in].self, amount);
    }
    for (uint32_t id = (uint32_t)profile->stacks.count; id; id--) {
        amount_add(&stacks[id].total, stacks[id].self);
        if (!stacks[id].total.weight)
            continue;
        struct stack_summary *parent = &stacks[stacks[id].parent];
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
    uint32_t name = name_at(profile, strand.stack);
    uint32_t *index = &builder->branch_of_name[name];
    if (*index < first) {
        *index = (uint32_t)builder->branches.count;
        vector_push(&builder->branches, (struct branch){.name = profile_string(profile, name)});
    }
    struct branch *branch = &builder->branches.items[*index];
    value_add(&branch->node.total, strand.amount.value);
    value_add(&branch->weight, strand.amount.weight);
    branch->node.is_recursive |= builder->stacks[strand.stack].is_recursive;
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
        uint32_t caller = builder->stacks[strand->stack].parent;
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
    if (!builder->options->invert)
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
}

/* Marks and returns the child that continues a branch's chain, or 0. */
static uint32_t continue_chain(struct builder *builder, uint32_t index)
{
    struct branch *branches = builder->branches.items;
    const struct branch *branch = &branches[index];
    int64_t whole = branch->node.continues_chain ? branch->chain_weight : branch->weight;
    int64_t slack = builder->options->limit ? whole / CHAIN_SLACK_DIVISOR : 0;
    /* Sums stop at the end of the range, where a part can look like the whole. */
    for (uint32_t child = branch->first_child; child < branch->end_child && whole < INT64_MAX;
         child++) {
        if (branches[child].weight >= whole - slack) {
            branches[child].node.continues_chain = true;
            branches[child].chain_weight = whole;
            return child;
        }
    }
    return 0;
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

/* The next branch to keep, or 0 if none is left or allowed. */
static uint32_t take_heaviest(struct builder *builder, size_t *allowed)
{
    if (!builder->heap.count)
        return 0;
    uint32_t index = heap_pop(builder);
    struct branch *branches = builder->branches.items;
    struct call_node *sibling = &branches[branches[index].chained_sibling].node;
    size_t cost = 1 + sibling->continues_chain;
    if (cost > *allowed)
        return 0;
    *allowed -= cost;
    sibling->continues_chain = false;
    return index;
}

static void keep_largest(struct builder *builder, uint32_t top)
{
    const struct call_tree_options *options = builder->options;
    size_t allowed = options->limit ? options->limit : SIZE_MAX;
    uint32_t index = top;
    size_t text = 0;
    for (size_t kept = 0; kept < CALL_TREE_MAX_NODES && text < CALL_TREE_MAX_TEXT; kept++) {
        uint32_t next = options->free_chains && index != top ? continue_chain(builder, index) : 0;
        struct branch *branches = builder->branches.items;
        for (uint32_t child = branches[index].first_child; child < branches[index].end_child;
             child++) {
            if (child != next) {
                branches[child].chained_sibling = next;
                heap_push(builder, child);
            }
        }
        index = next ? next : take_heaviest(builder, &allowed);
        if (!index)
            break;
        expand(builder, index);
        const struct branch *branch = &builder->branches.items[index];
        uint32_t module = profile_frame(builder->profile, branch->node.frame)->module;
        text += branch->name.length + profile_string(builder->profile, module).length;
    }
}

void call_path_add(struct strbuf *path, struct span name)
{
    if (path->length)
        strbuf_add_char(path, ';');
    for (size_t i = 0; i < name.length; i++) {
        if (name.data[i] == ';' || name.data[i] == '\\')
            strbuf_add_char(path, '\\');
        strbuf_add_char(path, name.data[i]);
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

/* The child of exactly that name, or 0. */
static uint32_t find_child(const struct builder *builder, uint32_t parent, struct span name)
{
    const struct branch *branches = builder->branches.items;
    uint32_t first = branches[parent].first_child;
    const struct branch *found =
        bsearch(&(struct branch){.name = name}, branches + first,
                branches[parent].end_child - first, sizeof(*branches), compare_names);
    return found ? (uint32_t)(found - branches) : 0;
}

/* Makes and expands a branch, with no parent, of the outermost calls of a function. */
static uint32_t merge_calls(struct builder *builder, uint32_t name)
{
    const struct profile *profile = builder->profile;
    const struct stack_summary *stacks = builder->stacks;
    uint32_t index = (uint32_t)builder->branches.count;
    vector_push(&builder->branches, (struct branch){.name = profile_string(profile, name)});
    builder->branch_of_name[name] = index;
    CLEANUP(freep) bool *is_within = xcalloc(profile->stacks.count + 1, sizeof(*is_within));
    uint32_t any_frame = 0;
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        is_within[id] = is_within[stacks[id].parent];
        if (is_within[id] || name_at(profile, id) != name)
            continue;
        is_within[id] = true;
        any_frame = profile_stack(profile, id).frame;
        if (stacks[id].total.weight)
            add_strand(builder, index, (struct strand){id, stacks[id].total});
    }
    expand(builder, index);
    struct call_node *node = &builder->branches.items[index].node;
    node->frame = node->frame ? node->frame : any_frame; /* it may have no value of this type */
    return index;
}

static struct error *take_first_step(struct builder *builder, struct span wanted,
                                     struct call_tree *tree, uint32_t *top)
{
    uint32_t name;
    TRY(function_find(builder->profile, builder->options->column, wanted,
                      builder->options->path_match, &name));
    *top = find_child(builder, 0, profile_string(builder->profile, name));
    tree->is_merged = !*top;
    if (tree->is_merged)
        *top = merge_calls(builder, name);
    else
        expand(builder, *top);
    return NULL;
}

static struct error *take_step(struct builder *builder, struct span wanted, uint32_t *top)
{
    const struct branch *branches = builder->branches.items;
    const struct branch *parent = &branches[*top];
    CLEANUP(vector_deinit) name_choice_vector choices = {0};
    for (uint32_t i = parent->first_child; i < parent->end_child; i++)
        vector_push(&choices, (struct name_choice){branches[i].name, i, branches[i].weight});
    TRY(error_wrap(name_choose(&choices, wanted, builder->options->path_match, top),
                   "after \"%s\" on that path", parent->name.data));
    expand(builder, *top);
    return NULL;
}

static struct error *descend(struct builder *builder, struct call_tree *tree, uint32_t *top)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    for (const char *path = builder->options->path; path && *path;) {
        take_path_name(&path, &name);
        const struct branch *here = &builder->branches.items[*top];
        /* A path may spell out a recursion that was folded. */
        if (here->node.is_recursive && name_is(here->name, strbuf_span(&name)))
            continue;
        TRY(*top ? take_step(builder, strbuf_span(&name), top)
                 : take_first_step(builder, strbuf_span(&name), tree, top));
        uint32_t frame = builder->branches.items[*top].node.frame;
        vector_push(&tree->path, profile_frame(builder->profile, frame)->name);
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
    CLEANUP(builder_deinit) struct builder builder = {profile, options};
    builder.branch_of_name = xcalloc(interner_count(&profile->strings), sizeof(uint32_t));
    summarise_stacks(&builder);
    tree->is_inverted = options->invert;
    tree->profile = profile;
    tree->column = options->column;
    tree->measure = measure_of(profile, options->column);
    tree->total = builder.stacks[0].total.value;

    struct branch root = {.node.total = tree->total};
    vector_push(&root.strands, (struct strand){0});
    vector_push(&builder.branches, root);
    uint32_t top = 0;
    if (options->function) {
        top = merge_calls(&builder, options->function);
        vector_push(&tree->path, options->function);
        tree->is_merged = true;
    } else {
        expand(&builder, top);
        TRY(descend(&builder, tree, &top));
    }
    keep_largest(&builder, top);
    list_nodes(&builder, top, options->largest_first, tree);
    return NULL;
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->path);
    vector_deinit(&tree->nodes);
}

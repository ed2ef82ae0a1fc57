#include "analysis/excerpt.h"

#include "profile/call_tree.h"
#include "profile/merge.h"

static uint32_t name_at(const struct profile *profile, uint32_t stack)
{
    return profile_frame(profile, profile_stack(profile, stack).frame)->name;
}

/* Whether the names are those of the stack's leaf, its caller, and so on. */
static bool leads_outwards(const struct profile *profile, uint32_t stack, const u32_vector *names)
{
    vector_for_each(name, names) {
        if (!stack || name_at(profile, stack) != *name)
            return false;
        stack = profile_stack(profile, stack).parent;
    }
    return true;
}

/* By stack id: whether its samples count towards the top of the tree, which has a path. */
static bool *find_stacks_under(const struct call_tree *tree)
{
    const struct profile *profile = tree->profile;
    const u32_vector *path = &tree->path;
    const size_t astray = SIZE_MAX;
    bool *is_under = xcalloc(profile->stacks.count + 1, sizeof(*is_under));
    CLEANUP(freep) size_t *followed = xcalloc(profile->stacks.count + 1, sizeof(*followed));
    for (uint32_t id = 1; id <= profile->stacks.count; id++) {
        size_t steps = followed[profile_stack(profile, id).parent];
        if (tree->is_inverted && !tree->is_merged)
            steps = 0; /* only the leaf counts */
        if (steps < path->count) {
            if (name_at(profile, id) != path->items[steps])
                steps = tree->is_merged && !steps ? 0 : astray;
            else if (tree->is_inverted)
                steps = leads_outwards(profile, id, path) ? path->count : astray;
            else
                steps++;
        }
        followed[id] = steps;
        is_under[id] = steps == path->count;
    }
    return is_under;
}

static struct error *keep_under(const struct profile *from, const struct call_tree_options *options,
                                struct profile *into)
{
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    TRY(call_tree_build(from, options, &tree));
    CLEANUP(freep) bool *is_under = find_stacks_under(&tree);
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(into, from);
    profile_copy_header(&copier);
    for (size_t i = 0; i < from->samples.count; i++) {
        struct sample sample = from->samples.items[i];
        if (is_under[sample.stack])
            memcpy(profile_add_sample(into, profile_copy_sample(&copier, sample)),
                   profile_values(from, i), from->types.count * sizeof(int64_t));
    }
    return NULL;
}

struct error *excerpt_write(const struct analysis_request *request, const struct format *format,
                            const struct profile *profile, struct strbuf *out)
{
    CLEANUP(profile_deinit) struct profile with_function = {0};
    if (request->function && *request->function) {
        struct call_tree_options calls = {.limit = 1};
        TRY(profile_find_type(profile, request->type, &calls.column));
        TRY(function_find(profile, calls.column, span_of(request->function), NAME_WHOLE,
                          &calls.function));
        TRY(keep_under(profile, &calls, &with_function));
        profile = &with_function;
    }
    CLEANUP(profile_deinit) struct profile under_path = {0};
    if (request->path && *request->path && !format_find_picture(format->name, NULL)) {
        struct call_tree_options zoom = {
            .path = request->path, .limit = 1, .invert = request->invert};
        TRY(profile_find_type(profile, request->type, &zoom.column));
        TRY(keep_under(profile, &zoom, &under_path));
        profile = &under_path;
    }
    struct write_options options = {request->type, request->title, request->path, request->invert};
    return format_write(format, profile, &options, out);
}

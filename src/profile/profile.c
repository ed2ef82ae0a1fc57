#include "profile/profile.h"

#include "base/strbuf.h"

_Static_assert(sizeof(struct frame) == 28 && sizeof(struct label) == 24 &&
                   sizeof(struct sample) == 16,
               "these are compared as bytes, so they must have no padding");

const char *frame_kind_name(enum frame_kind kind)
{
    static const char *const names[FRAME_KIND_COUNT] = {
        [FRAME_UNKNOWN] = "unknown", [FRAME_NATIVE] = "native", [FRAME_KERNEL] = "kernel",
        [FRAME_JIT] = "jit",         [FRAME_MARKER] = "marker", [FRAME_PYTHON] = "python",
        [FRAME_RUBY] = "ruby",       [FRAME_PHP] = "php",       [FRAME_JAVASCRIPT] = "javascript",
        [FRAME_JAVA] = "java",       [FRAME_DOTNET] = "dotnet",
    };
    return names[kind < FRAME_KIND_COUNT ? kind : FRAME_UNKNOWN];
}

void profile_deinit(struct profile *profile)
{
    interner_deinit(&profile->strings);
    interner_deinit(&profile->label_sets);
    vector_deinit(&profile->frames);
    vector_deinit(&profile->stacks);
    vector_deinit(&profile->types);
    vector_deinit(&profile->samples);
    vector_deinit(&profile->values);
    vector_deinit(&profile->comments);
    id_index_deinit(&profile->frame_index);
    id_index_deinit(&profile->stack_index);
    id_index_deinit(&profile->sample_index);
    *profile = (struct profile){0};
}

static size_t index_size(const struct id_index *index)
{
    return index->capacity * sizeof(struct id_slot);
}

static size_t interner_size(const struct interner *interner)
{
    return interner->arena.size + interner->spans.capacity * sizeof(struct span) +
           index_size(&interner->index);
}

size_t profile_size(const struct profile *profile)
{
    return interner_size(&profile->strings) + interner_size(&profile->label_sets) +
           profile->frames.capacity * sizeof(struct frame) + index_size(&profile->frame_index) +
           profile->stacks.capacity * sizeof(struct stack) + index_size(&profile->stack_index) +
           profile->samples.capacity * sizeof(struct sample) + index_size(&profile->sample_index) +
           profile->values.capacity * sizeof(int64_t) +
           profile->types.capacity * sizeof(struct sample_type) +
           profile->comments.capacity * sizeof(uint32_t);
}

static uint32_t add_frame(struct profile *profile, struct frame frame, uint64_t hash)
{
    struct id_index *index = &profile->frame_index;
    struct id_probe probe = id_index_probe(index, hash);
    for (uint32_t id; id_index_next(index, &probe, &id);) {
        if (memcmp(profile_frame(profile, id), &frame, sizeof(frame)) == 0)
            return id;
    }
    vector_push(&profile->frames, frame);
    id_index_add(index, &probe, (uint32_t)profile->frames.count);
    return (uint32_t)profile->frames.count;
}

uint32_t profile_add_frame(struct profile *profile, struct frame frame)
{
    return add_frame(profile, frame, hash_bytes(&frame, sizeof(frame)));
}

void profile_add_frames(struct profile *profile, const struct frame *frames, size_t count,
                        uint32_t *ids)
{
    for (size_t first = 0; first < count; first += ID_INDEX_BATCH) {
        size_t end = MIN(count, first + ID_INDEX_BATCH);
        uint64_t hashes[ID_INDEX_BATCH];
        for (size_t i = first; i < end; i++) {
            hashes[i - first] = hash_bytes(&frames[i], sizeof(frames[i]));
            id_index_prefetch(&profile->frame_index, hashes[i - first]);
        }
        for (size_t i = first; i < end; i++) {
            uint32_t likely = id_index_guess(&profile->frame_index, hashes[i - first]);
            if (likely)
                __builtin_prefetch(profile_frame(profile, likely));
        }
        for (size_t i = first; i < end; i++)
            ids[i] = add_frame(profile, frames[i], hashes[i - first]);
    }
}

uint32_t profile_add_marker(struct profile *profile, const char *name)
{
    struct frame frame = {.name = profile_add_text(profile, name), .kind = FRAME_MARKER};
    return profile_add_frame(profile, frame);
}

uint32_t profile_add_stack(struct profile *profile, uint32_t parent, uint32_t frame)
{
    /*
     * A new call path is added a frame at a time, so most stacks come right after their parents.
     * Those are found by looking there, and only the rest need the index.
     */
    if (parent == profile->stacks.count)
        vector_push(&profile->stacks, (struct stack){parent, frame});
    struct stack next = profile_stack(profile, parent + 1);
    if (next.parent == parent && next.frame == frame)
        return parent + 1;

    struct id_index *index = &profile->stack_index;
    struct id_probe probe = id_index_probe(index, hash_u64((uint64_t)parent << 32 | frame));
    for (uint32_t id; id_index_next(index, &probe, &id);) {
        struct stack stack = profile_stack(profile, id);
        if (stack.parent == parent && stack.frame == frame)
            return id;
    }
    vector_push(&profile->stacks, (struct stack){parent, frame});
    id_index_add(index, &probe, (uint32_t)profile->stacks.count);
    return (uint32_t)profile->stacks.count;
}

void profile_stack_frames(const struct profile *profile, uint32_t stack, u32_vector *frames)
{
    frames->count = 0;
    for (; stack; stack = profile_stack(profile, stack).parent)
        vector_push(frames, profile_stack(profile, stack).frame);
}

static int compare_labels(const void *left, const void *right)
{
    const struct label *a = left;
    const struct label *b = right;
    return a->key != b->key ? COMPARE(a->key, b->key) : memcmp(a, b, sizeof(*a));
}

uint32_t profile_add_labels(struct profile *profile, struct label *labels, size_t count)
{
    if (count > 1)
        qsort(labels, count, sizeof(*labels), compare_labels);
    struct span bytes = {(const char *)labels, count * sizeof(*labels)};
    return interner_add(&profile->label_sets, bytes);
}

struct label_list profile_labels(const struct profile *profile, uint32_t id)
{
    if (!id)
        return (struct label_list){0};
    struct span bytes = interner_get(&profile->label_sets, id);
    return (struct label_list){(const void *)bytes.data, bytes.length / sizeof(struct label)};
}

size_t profile_add_type(struct profile *profile, struct span name, struct span unit)
{
    struct sample_type type = {0};
    type.name = profile_add_string(profile, name);
    type.unit = profile_add_string(profile, unit);
    size_t width = profile->types.count;
    for (size_t i = 0; i < width; i++) {
        if (profile->types.items[i].name == type.name && profile->types.items[i].unit == type.unit)
            return i;
    }
    vector_push(&profile->types, type);
    /* Widen the rows in place, the last first. */
    vector_resize(&profile->values, profile->samples.count * (width + 1));
    for (size_t i = profile->samples.count; i--;) {
        int64_t *row = profile->values.items + i * (width + 1);
        memmove(row, profile->values.items + i * width, width * sizeof(*row));
        row[width] = 0;
    }
    return width;
}

void profile_keep_type(struct profile *profile, size_t column)
{
    for (size_t i = 0; i < profile->samples.count; i++)
        profile->values.items[i] = profile_values(profile, i)[column];
    profile->values.count = profile->samples.count;
    profile->types.items[0] = profile->types.items[column];
    profile->types.count = 1;
    profile->default_type = profile->types.items[0].name;
}

struct error *profile_find_type(const struct profile *profile, const char *name, size_t *column)
{
    if (!profile->types.count)
        return error_create(ERROR_NOT_FOUND, "the profile has no sample types");
    bool wants_default = !name || !*name;
    const char *wanted = wants_default ? profile_text(profile, profile->default_type) : name;
    CLEANUP(strbuf_deinit) struct strbuf known = {0};
    for (size_t i = 0; i < profile->types.count; i++) {
        const char *candidate = profile_text(profile, profile->types.items[i].name);
        bool last = i + 1 == profile->types.count;
        if ((*wanted && strcmp(candidate, wanted) == 0) || (wants_default && last)) {
            *column = i;
            return NULL;
        }
        strbuf_printf(&known, "%s%s", i ? ", " : "", candidate);
    }
    return error_create(ERROR_NOT_FOUND, "the profile has no type \"%s\"; it has %s", wanted,
                        strbuf_text(&known));
}

int64_t *profile_add_sample(struct profile *profile, struct sample sample)
{
    size_t width = profile->types.count;
    struct id_index *index = &profile->sample_index;
    struct id_probe probe = id_index_probe(index, hash_bytes(&sample, sizeof(sample)));
    for (uint32_t id; id_index_next(index, &probe, &id);) {
        if (memcmp(&profile->samples.items[id], &sample, sizeof(sample)) == 0)
            return profile->values.items + id * width;
    }
    id_index_add(index, &probe, (uint32_t)profile->samples.count);
    vector_push(&profile->samples, sample);
    vector_reserve(&profile->values, width);
    vector_resize(&profile->values, profile->values.count + width);
    return profile->values.items + profile->values.count - width;
}

int64_t profile_total(const struct profile *profile, size_t column)
{
    int64_t total = 0;
    for (size_t i = 0; i < profile->samples.count; i++)
        value_add(&total, profile_values(profile, i)[column]);
    return total;
}

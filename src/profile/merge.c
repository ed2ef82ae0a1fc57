#include "profile/merge.h"

#include "profile/measure.h"
#include "profile/recorded.h"

struct profile_copier profile_copier_init(struct profile *into, const struct profile *from)
{
    struct profile_copier copier = {
        .into = into,
        .from = from,
        .strings = xcalloc(interner_count(&from->strings), sizeof(uint32_t)),
        .frames = xcalloc(from->frames.count + 1, sizeof(uint32_t)),
        .stacks = xcalloc(from->stacks.count + 1, sizeof(uint32_t)),
        .label_sets = xcalloc(interner_count(&from->label_sets), sizeof(uint32_t)),
    };
    copier.stacks[0] = 1;
    return copier;
}

void profile_copier_deinit(struct profile_copier *copier)
{
    free(copier->strings);
    free(copier->frames);
    free(copier->stacks);
    free(copier->label_sets);
    vector_deinit(&copier->pending);
    vector_deinit(&copier->labels);
}

static uint32_t copy_string(struct profile_copier *copier, uint32_t id)
{
    if (!copier->strings[id])
        copier->strings[id] =
            profile_add_string(copier->into, profile_string(copier->from, id)) + 1;
    return copier->strings[id] - 1;
}

static struct frame translate_frame(struct profile_copier *copier, uint32_t id)
{
    struct frame frame = *profile_frame(copier->from, id);
    frame.name = copy_string(copier, frame.name);
    frame.file = copy_string(copier, frame.file);
    frame.module = copy_string(copier, frame.module);
    frame.build_id = copy_string(copier, frame.build_id);
    return frame;
}

static uint32_t copy_frame(struct profile_copier *copier, uint32_t id)
{
    if (!copier->frames[id])
        copier->frames[id] = profile_add_frame(copier->into, translate_frame(copier, id)) + 1;
    return copier->frames[id] - 1;
}

/* Notes an id that has no copy yet, once. Its place in `copies` is to be overwritten. */
static void want(uint32_t *copies, uint32_t id, u32_vector *wanted)
{
    if (!copies[id]) {
        copies[id] = 1;
        vector_push(wanted, id);
    }
}

static void copy_frame_strings(struct profile_copier *copier, const u32_vector *frames)
{
    CLEANUP(vector_deinit) u32_vector wanted = {0};
    vector_for_each(id, frames) {
        want(copier->strings, profile_frame(copier->from, *id)->name, &wanted);
        want(copier->strings, profile_frame(copier->from, *id)->file, &wanted);
    }
    CLEANUP(freep) struct span *texts = xcalloc(wanted.count, sizeof(*texts));
    CLEANUP(freep) uint32_t *copies = xcalloc(wanted.count, sizeof(*copies));
    for (size_t i = 0; i < wanted.count; i++)
        texts[i] = profile_string(copier->from, wanted.items[i]);
    interner_add_many(&copier->into->strings, texts, wanted.count, copies);
    for (size_t i = 0; i < wanted.count; i++)
        copier->strings[wanted.items[i]] = copies[i] + 1;
}

void profile_copy_frames(struct profile_copier *copier, const u32_vector *stacks)
{
    const struct profile *from = copier->from;
    CLEANUP(vector_deinit) u32_vector wanted = {0};
    CLEANUP(freep) bool *visited = xcalloc(from->stacks.count + 1, sizeof(*visited));
    vector_for_each(stack, stacks) {
        for (uint32_t id = *stack; id && !visited[id]; id = profile_stack(from, id).parent) {
            visited[id] = true;
            want(copier->frames, profile_stack(from, id).frame, &wanted);
        }
    }
    copy_frame_strings(copier, &wanted);
    CLEANUP(freep) struct frame *frames = xcalloc(wanted.count, sizeof(*frames));
    CLEANUP(freep) uint32_t *copies = xcalloc(wanted.count, sizeof(*copies));
    for (size_t i = 0; i < wanted.count; i++)
        frames[i] = translate_frame(copier, wanted.items[i]);
    profile_add_frames(copier->into, frames, wanted.count, copies);
    for (size_t i = 0; i < wanted.count; i++)
        copier->frames[wanted.items[i]] = copies[i] + 1;
}

static uint32_t copy_stack(struct profile_copier *copier, uint32_t id)
{
    for (; !copier->stacks[id]; id = profile_stack(copier->from, id).parent)
        vector_push(&copier->pending, id);
    uint32_t copy = copier->stacks[id] - 1;
    while (copier->pending.count) {
        id = copier->pending.items[--copier->pending.count];
        uint32_t frame = profile_stack(copier->from, id).frame;
        if (!copier->hidden || !copier->hidden[frame])
            copy = profile_add_stack(copier->into, copy, copy_frame(copier, frame));
        copier->stacks[id] = copy + 1;
    }
    return copy;
}

static uint32_t copy_labels(struct profile_copier *copier, uint32_t id)
{
    if (!copier->label_sets[id]) {
        struct label_list labels = profile_labels(copier->from, id);
        copier->labels.count = 0;
        vector_append(&copier->labels, labels.items, labels.count);
        vector_for_each(label, &copier->labels) {
            label->key = copy_string(copier, label->key);
            label->text = copy_string(copier, label->text);
            label->unit = copy_string(copier, label->unit);
        }
        copier->label_sets[id] =
            profile_add_labels(copier->into, copier->labels.items, labels.count) + 1;
    }
    return copier->label_sets[id] - 1;
}

struct sample profile_copy_sample(struct profile_copier *copier, struct sample sample)
{
    sample.stack = copy_stack(copier, sample.stack);
    sample.labels = copy_labels(copier, sample.labels);
    return sample;
}

static void copy_comments(struct profile_copier *copier)
{
    CLEANUP(map_deinit) struct map present = {0};
    vector_for_each(comment, &copier->into->comments)
        map_put(&present, *comment);
    vector_for_each(comment, &copier->from->comments) {
        uint32_t copy = copy_string(copier, *comment);
        if (!map_find(&present, copy))
            vector_push(&copier->into->comments, copy);
    }
}

static void copy_types_if_none(struct profile *into, const struct profile *from)
{
    if (into->types.count)
        return;
    into->format = from->format;
    vector_for_each(type, &from->types) {
        size_t column = profile_add_type(into, profile_string(from, type->name),
                                         profile_string(from, type->unit));
        into->types.items[column].grain = type->grain;
    }
}

void profile_copy_header(struct profile_copier *copier)
{
    struct profile *into = copier->into;
    const struct profile *from = copier->from;
    if (into->format && from->format && strcmp(into->format, from->format) != 0)
        into->format = "mixed";
    copy_types_if_none(into, from);
    if (!into->default_type)
        into->default_type = copy_string(copier, from->default_type);
    if (from->start && (!into->start || from->start < into->start))
        into->start = from->start;
    value_add(&into->duration, from->duration);
    if (from->period > into->period || (!into->period && !into->period_type.name)) {
        into->period = from->period;
        into->period_type.name = copy_string(copier, from->period_type.name);
        into->period_type.unit = copy_string(copier, from->period_type.unit);
    }
    copy_comments(copier);
}

static void describe_types(const struct profile *profile, struct strbuf *out)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        struct measure measure = measure_of(profile, i);
        strbuf_printf(out, "%s%s/%.*s", i ? ", " : "", measure.type.data, (int)measure.unit.length,
                      measure.unit.data);
    }
}

static struct error *unlike_types(const struct profile *into, const struct profile *from)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    describe_types(from, &text);
    strbuf_add_text(&text, " with one of ");
    describe_types(into, &text);
    return error_create(ERROR_INPUT, "cannot merge a profile of %s: their types or units differ",
                        strbuf_text(&text));
}

/* A recording has these types only if its program used them, so to lack one is to have 0 of it. */
static bool may_lack(const struct profile *profile, struct span type)
{
    for (size_t i = 0; i < profile->types.count; i++) {
        if (span_equal(measure_of(profile, i).type, type))
            return false;
    }
    return span_is(type, TYPE_MARKERS) || span_is(type, TYPE_REGIONS);
}

/* Finds, for each column of `from`, a column of `into` of its own; or the one after its last. */
static bool match_columns(const struct profile *into, const struct profile *from,
                          struct mapped_column *columns)
{
    size_t width = into->types.count;
    CLEANUP(freep) bool *taken = xcalloc(width + 1, sizeof(*taken));
    for (size_t i = 0; i < from->types.count; i++) {
        struct measure wanted = measure_of(from, i);
        size_t column = 0;
        while (column < width &&
               (taken[column] || !span_equal(measure_of(into, column).type, wanted.type) ||
                !span_equal(measure_of(into, column).unit, wanted.unit)))
            column++;
        if (column == width && !may_lack(into, wanted.type))
            return false;
        taken[column] = true;
        columns[i].column = column;
    }
    for (size_t column = 0; column < width; column++) {
        if (!taken[column] && !may_lack(from, measure_of(into, column).type))
            return false;
    }
    return true;
}

struct error *column_map_init(struct profile *into, const struct profile *from,
                              struct column_map *map)
{
    *map = (struct column_map){xcalloc(from->types.count, sizeof(*map->items)), from->types.count};
    copy_types_if_none(into, from);
    if (map->count && !match_columns(into, from, map->items))
        return unlike_types(into, from);
    size_t width = into->types.count;
    for (size_t i = 0; i < map->count; i++) {
        if (map->items[i].column == width)
            map->items[i].column =
                profile_add_type(into, measure_of(from, i).type, measure_of(from, i).unit);
        int64_t *grain = &into->types.items[map->items[i].column].grain;
        *grain = MAX(*grain, from->types.items[i].grain);
        if (measure_of(from, i).in_millionths)
            profile_use_millionths(into, map->items[i].column);
        else
            map->items[i].needs_scaling = measure_of(into, map->items[i].column).in_millionths;
    }
    return NULL;
}

void column_map_deinit(struct column_map *map)
{
    free(MOVE(map->items));
}

void column_map_add(const struct column_map *map, const int64_t *values, struct sample sample,
                    struct profile *into)
{
    int64_t *sums = profile_add_sample(into, sample);
    for (size_t i = 0; i < map->count; i++)
        value_add(&sums[map->items[i].column],
                  map->items[i].needs_scaling ? value_to_millionths(values[i]) : values[i]);
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
    CLEANUP(column_map_deinit) struct column_map columns = {0};
    TRY(column_map_init(into, from, &columns));
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(into, from);
    profile_copy_header(&copier);
    for (size_t i = 0; i < from->samples.count; i++)
        column_map_add(&columns, profile_values(from, i),
                       profile_copy_sample(&copier, from->samples.items[i]), into);
    return NULL;
}

#include "store/memory/kept.h"

#include "profile/merge.h"
#include "profile/timeline.h"
#include "store/memory/kept_timeline.h"
#include "store/span_ids.h"

static void take_tables(const struct checked_upload *upload, struct profile *tables)
{
    if (upload->given_up) {
        *tables = *upload->given_up;
        *upload->given_up = (struct profile){0};
    } else {
        /* Only unlike types can fail it, and an empty profile has none. */
        error_destroy(profile_merge(tables, upload->profile));
    }
}

static void drop_times(struct profile *profile)
{
    CLEANUP(profile_deinit)
    struct profile timeline = {.samples = profile->samples, .values = profile->values};
    profile->samples = (__typeof__(profile->samples)){0};
    profile->values = (i64_vector){0};
    id_index_deinit(&profile->sample_index);
    const int64_t *value = timeline.values.items;
    vector_for_each(sample, &timeline.samples) {
        int64_t *sums = profile_add_sample(profile, (struct sample){sample->stack, sample->labels});
        for (size_t i = 0; i < profile->types.count; i++)
            value_add(&sums[i], *value++);
    }
}

static bool has_ids(const struct profile *profile)
{
    for (uint32_t id = 1; id < interner_count(&profile->label_sets); id++) {
        struct label_list labels = profile_labels(profile, id);
        for (size_t i = 0; i < labels.count; i++) {
            if (is_span_id_key(profile_string(profile, labels.items[i].key)))
                return true;
        }
    }
    return false;
}

/* Leaves out the samples that have no value in that column. Returns the total. */
static int64_t take_values(const struct profile *tables, const struct column *column,
                           struct profile *profile)
{
    size_t count = 0;
    for (size_t i = 0; i < tables->samples.count; i++)
        count += profile_values(tables, i)[column->source] != 0;
    bool has_all = count == tables->samples.count;
    if (has_all)
        profile->samples = tables->samples;
    else
        vector_reserve(&profile->samples, count);
    vector_reserve(&profile->values, count);
    int64_t total = 0;
    for (size_t i = 0; i < tables->samples.count; i++) {
        int64_t value = profile_values(tables, i)[column->source];
        if (!value)
            continue;
        value = value_multiply(value, column->factor);
        vector_push(&profile->values, value);
        value_add(&total, value);
        if (!has_all)
            vector_push(&profile->samples, tables->samples.items[i]);
    }
    return total;
}

static bool has_own_samples(const struct kept_column *column)
{
    return column->profile.samples.items != column->upload->tables.samples.items;
}

static void fill_column(const struct column *source, int64_t time, int64_t duration,
                        struct kept_column *column)
{
    const struct profile *tables = &column->upload->tables;
    column->type = profile_text(tables, column->sample_type.name);
    column->unit = profile_text(tables, column->sample_type.unit);
    column->profile = (struct profile){
        .strings = tables->strings,
        .label_sets = tables->label_sets,
        .frames = tables->frames,
        .stacks = tables->stacks,
        .types = {&column->sample_type, 1},
        .start = time,
        .duration = duration,
        .period_type = source->period ? column->sample_type : (struct sample_type){0},
        .period = source->period,
    };
    int64_t total = take_values(tables, source, &column->profile);
    column->digest = digest_of_one(time, total, duration, source->period);
}

static const char *keep_text(struct kept_upload *kept, const char *text)
{
    return arena_copy(&kept->texts, text, strlen(text));
}

static void keep_names(const struct checked_upload *upload, struct kept_upload *kept)
{
    vector_for_each(label, &upload->labels) {
        const char *key = keep_text(kept, label->key);
        vector_push(&kept->labels, (struct series_label){key, keep_text(kept, label->value)});
    }
    kept->default_type.service =
        series_label_value(kept->labels.items, kept->labels.count, LABEL_SERVICE);
    const char *type = columns_default_type(upload->profile);
    kept->default_type.type = type ? keep_text(kept, type) : NULL;
}

static size_t size_of(const struct kept_upload *kept)
{
    size_t size = sizeof(*kept) + profile_size(&kept->tables) + profile_size(&kept->timeline) +
                  kept->texts.size + kept->labels.capacity * sizeof(struct series_label) +
                  kept->columns.capacity * sizeof(struct kept_column);
    vector_for_each(column, &kept->columns) {
        size += column->profile.values.capacity * sizeof(int64_t);
        if (has_own_samples(column))
            size += column->profile.samples.capacity * sizeof(struct sample);
    }
    return size;
}

struct kept_upload *kept_upload_create(const struct checked_upload *upload)
{
    struct kept_upload *kept = xcalloc(1, sizeof(*kept));
    struct profile *tables = &kept->tables;
    int64_t duration = MAX(upload->profile->duration, 0);
    keep_names(upload, kept);
    kept_timeline_take(upload, &kept->timeline);
    kept->default_type.has_times = kept->timeline.samples.count;
    take_tables(upload, tables);
    if (profile_has_times(tables))
        drop_times(tables);
    kept->has_ids = has_ids(tables);
    /* These serve only to add more. */
    id_index_deinit(&tables->frame_index);
    id_index_deinit(&tables->stack_index);
    id_index_deinit(&tables->sample_index);

    /* Every string must be there before the first column shares them. */
    vector_for_each(source, &upload->columns) {
        struct kept_column column = {kept};
        column.sample_type.name = profile_add_text(tables, source->type);
        column.sample_type.unit = profile_add_text(tables, source->unit);
        vector_push(&kept->columns, column);
    }
    for (size_t i = 0; i < kept->columns.count; i++)
        fill_column(&upload->columns.items[i], upload->time, duration, &kept->columns.items[i]);
    vector_deinit(&tables->values);
    kept->size = size_of(kept);
    return kept;
}

void kept_upload_destroy(struct kept_upload *kept)
{
    vector_for_each(column, &kept->columns) {
        if (has_own_samples(column))
            vector_deinit(&column->profile.samples);
        vector_deinit(&column->profile.values);
    }
    vector_deinit(&kept->columns);
    profile_deinit(&kept->tables);
    profile_deinit(&kept->timeline);
    vector_deinit(&kept->labels);
    arena_deinit(&kept->texts);
    free(kept);
}

#include "store/memory/kept_timeline.h"

#include "profile/merge.h"
#include "profile/timeline.h"

static void convert_columns(const column_vector *columns, struct profile *profile)
{
    i64_vector values = {0};
    vector_reserve(&values, profile->samples.count * columns->count);
    for (size_t i = 0; i < profile->samples.count; i++) {
        vector_for_each(column, columns)
            vector_push(&values,
                        value_multiply(profile_values(profile, i)[column->source], column->factor));
    }
    vector_deinit(&profile->values);
    profile->values = values;
    profile->types.count = 0;
    vector_for_each(column, columns) {
        struct sample_type type = {profile_add_text(profile, column->type)};
        type.unit = profile_add_text(profile, column->unit);
        type.grain = column->period;
        vector_push(&profile->types, type);
    }
}

void kept_timeline_take(const struct checked_upload *upload, struct profile *timeline)
{
    if (upload->timeline && profile_has_times(upload->timeline)) {
        *timeline = *upload->timeline;
        *upload->timeline = (struct profile){0};
    } else if (profile_has_times(upload->profile)) {
        /* Only unlike types can fail it, and an empty profile has none. */
        error_destroy(profile_merge(timeline, upload->profile));
    } else {
        return;
    }
    CLEANUP(vector_deinit) column_vector columns = {0};
    CLEANUP(error_destroyp) struct error *unfit = columns_choose(timeline, &columns);
    if (unfit)
        profile_deinit(timeline);
    else
        convert_columns(&columns, timeline);
    /* These serve only to add more. */
    id_index_deinit(&timeline->frame_index);
    id_index_deinit(&timeline->stack_index);
    id_index_deinit(&timeline->sample_index);
}

bool kept_timeline_lend(const struct profile *timeline, const char *type, struct store_loan *loan)
{
    size_t column;
    CLEANUP(error_destroyp) struct error *missing = profile_find_type(timeline, type, &column);
    if (missing)
        return false;
    *loan = (struct store_loan){*timeline, .is_lent = true};
    loan->profile.default_type = timeline->types.items[column].name;
    return true;
}

#include "server/delta.h"

#include "profile/merge.h"
#include "store/columns.h"

static bool is_amount(const struct profile *profile, size_t column)
{
    return !type_is_level(profile_text(profile, profile->types.items[column].name));
}

static bool have_same_types(const struct profile *a, const struct profile *b)
{
    if (a->types.count != b->types.count)
        return false;
    for (size_t i = 0; i < a->types.count; i++) {
        if (!span_equal(profile_string(a, a->types.items[i].name),
                        profile_string(b, b->types.items[i].name)))
            return false;
    }
    return true;
}

static void copy_columns(const struct profile *from, bool with_amounts, struct profile *into)
{
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(into, from);
    for (size_t column = 0; column < from->types.count; column++) {
        if (!with_amounts && is_amount(from, column))
            continue;
        struct sample_type type = from->types.items[column];
        size_t place = profile_add_type(into, profile_string(from, type.name),
                                        profile_string(from, type.unit));
        for (size_t i = 0; i < from->samples.count; i++) {
            struct sample sample = profile_copy_sample(&copier, from->samples.items[i]);
            value_add(&profile_add_sample(into, sample)[place], profile_values(from, i)[column]);
        }
    }
}

/* False, with the work half done, if an amount fell. */
static bool subtract_amounts(const struct profile *previous, struct profile *delta)
{
    CLEANUP(profile_copier_deinit)
    struct profile_copier copier = profile_copier_init(delta, previous);
    for (size_t column = 0; column < delta->types.count; column++) {
        if (!is_amount(previous, column))
            continue;
        for (size_t i = 0; i < previous->samples.count; i++) {
            struct sample sample = profile_copy_sample(&copier, previous->samples.items[i]);
            int64_t *value = &profile_add_sample(delta, sample)[column];
            if (__builtin_sub_overflow(*value, profile_values(previous, i)[column], value) ||
                *value < 0)
                return false;
        }
    }
    return true;
}

void delta_build(const struct profile *previous, const struct profile *current,
                 struct profile *delta)
{
    bool has_baseline = have_same_types(previous, current);
    copy_columns(current, has_baseline, delta);
    if (has_baseline && !subtract_amounts(previous, delta)) {
        profile_deinit(delta);
        copy_columns(current, true, delta);
    }
}

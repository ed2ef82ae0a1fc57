#include "query/counters.h"

#include "analysis/ratios.h"
#include "profile/merge.h"

static int64_t count_profiles(const struct series_list *list, const char *type)
{
    int64_t count = 0;
    vector_for_each(series, &list->series)
        count += strcmp(series->type, type) == 0 ? series->profiles : 0;
    return count;
}

/* A type that only some of the profiles have would skew its ratios, and is left out. */
static struct error *list_companions(struct store *store, const struct store_query *query,
                                     struct profile *types)
{
    struct store_query any = *query;
    any.type = NULL;
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(store, &any, &list));
    CLEANUP(interner_deinit) struct interner seen = {0};
    int64_t wanted = count_profiles(&list, query->type);
    vector_for_each(series, &list.series) {
        uint32_t id;
        if (!type_is_event(span_of(series->type)) ||
            interner_find(&seen, span_of(series->type), &id))
            continue;
        interner_add(&seen, span_of(series->type));
        if (count_profiles(&list, series->type) == wanted && types->types.count < STORE_MAX_TYPES)
            profile_add_type(types, span_of(series->type), span_of(series->unit));
    }
    return NULL;
}

static void add_type(const struct profile *from, struct profile *into)
{
    struct sample_type type = from->types.items[0];
    size_t column =
        profile_add_type(into, profile_string(from, type.name), profile_string(from, type.unit));
    CLEANUP(profile_copier_deinit) struct profile_copier copier = profile_copier_init(into, from);
    if (!column)
        profile_copy_header(&copier);
    into->types.items[column].grain = type.grain ? type.grain : from->period;
    for (size_t i = 0; i < from->samples.count; i++) {
        struct sample sample = profile_copy_sample(&copier, from->samples.items[i]);
        value_add(&profile_add_sample(into, sample)[column], *profile_values(from, i));
    }
}

static bool is_in_ratio(const struct ratios *ratios, size_t column)
{
    for (size_t i = 0; i < ratios->count; i++) {
        if (ratios->items[i].over == column || ratios->items[i].under == column)
            return true;
    }
    return false;
}

struct error *counters_add_to_loan(struct store *store, const struct store_query *query,
                                   struct store_loan *loan)
{
    /* A timeline comes with all its types. */
    if (!type_is_event(span_of(query->type)) || loan->profile.types.count > 1)
        return NULL;
    CLEANUP(profile_deinit) struct profile types = {0};
    TRY(list_companions(store, query, &types));
    struct ratios ratios = ratios_find(&types);
    if (!ratios.count)
        return NULL;
    CLEANUP(profile_deinit) struct profile all = {0};
    add_type(&loan->profile, &all);
    all.default_type = all.types.items[0].name;
    for (size_t i = 0; i < types.types.count; i++) {
        struct store_query other = *query;
        other.type = profile_text(&types, types.types.items[i].name);
        if (!is_in_ratio(&ratios, i) || strcmp(other.type, query->type) == 0)
            continue;
        CLEANUP(store_loan_deinit) struct store_loan part = {0};
        TRY(store_borrow(store, &other, &part));
        add_type(&part.profile, &all);
    }
    store_loan_deinit(loan);
    loan->profile = all;
    all = (struct profile){0};
    return NULL;
}

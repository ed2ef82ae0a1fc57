#include "mcp/samples.h"

#include "profile/merge.h"

void samples_deinit(struct samples *samples)
{
    profile_deinit(&samples->storage);
    store_loan_deinit(&samples->loan);
    scope_deinit(&samples->scope);
}

struct error *samples_load(struct call *call, const char *role, struct samples *samples)
{
    TRY(call_introduce(call, role, &samples->scope));
    return store_borrow(call->question.store, &samples->scope.query, &samples->loan);
}

struct error *samples_filter(struct call *call, struct samples *samples, size_t count)
{
    struct filter_request filter = {0};
    TRY(scope_read_filter(&call->question, &filter));
    bool has_samples = false;
    for (size_t i = 0; i < count; i++) {
        TRY(filter_check_ids(&filter, &samples[i].loan.profile, NULL));
        TRY(filter_apply(&filter, &samples[i].loan.profile, &samples[i].storage,
                         &samples[i].filtered));
        /* A timeline is lent with all its types, and the tools take the first. */
        size_t column = 0;
        if (filter_needs_times(&filter)) {
            TRY(profile_find_type(samples[i].filtered, NULL, &column));
            if (samples[i].filtered != &samples[i].storage)
                TRY(profile_merge(&samples[i].storage, samples[i].filtered));
            profile_keep_type(&samples[i].storage, column);
            samples[i].filtered = &samples[i].storage;
        }
        has_samples |= samples[i].filtered->samples.count > 0;
    }
    if (has_samples)
        return NULL;
    const struct profile *whole = &samples[count - 1].loan.profile;
    if (!whole->samples.count && !filter.where)
        return error_create(ERROR_NOT_FOUND,
                            "these profiles have no samples, so the programs were idle; try a "
                            "longer range, or type=wall for what they waited for");
    CLEANUP(freep) char *cause = filter_explain_emptiness(&filter, whole);
    return error_create(ERROR_NOT_FOUND,
                        "%s. list_labels has the values for where; labels of series, such as host, "
                        "go in query; and top with match finds functions",
                        cause);
}

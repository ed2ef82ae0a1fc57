#include "store/rates.h"

#include "base/clock.h"
#include "store/columns.h"

void rates_complete_request(struct analysis_request *request)
{
    if (!request->type || !*request->type)
        request->type = TYPE_CPU;
    if (!request->normalize || !*request->normalize)
        request->normalize = normalization_name(NORMALIZE_RATE);
    request->rate_basis = type_is_level(request->type) ? "replica" : "second and replica";
}

int64_t replica_rate_divisor(const char *type, int64_t duration)
{
    return type_is_level(type) ? SECOND : duration;
}

struct error *store_merge_side(struct store *store, const struct store_query *query,
                               struct profile *result)
{
    CLEANUP(series_list_deinit) struct series_list list = {0};
    TRY(store_list(store, query, &list));
    TRY(store_merge(store, query, result));
    int64_t sum = 0;
    bool is_known = true;
    vector_for_each(series, &list.series) {
        int64_t divisor = replica_rate_divisor(series->type, series->duration);
        is_known &= divisor > 0;
        value_add(&sum, divisor);
    }
    result->duration = is_known ? sum : 0;
    return NULL;
}

#include "store/rates.h"

#include <math.h>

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

int64_t series_rate_divisor(const struct series_list *list)
{
    int64_t sum = 0;
    vector_for_each(series, &list->series) {
        int64_t divisor = replica_rate_divisor(series->type, series->duration);
        if (divisor <= 0)
            return 0;
        value_add(&sum, series->weight < 1 ? llround((double)divisor * series->weight) : divisor);
    }
    return sum;
}

#include "formats/weights.h"

#include <math.h>

#include "profile/measure.h"

void weights_deinit(struct weights *weights)
{
    for (size_t i = 0; i < WEIGHTS_MAX_COLUMNS; i++)
        vector_deinit(&weights->columns[i]);
}

void weights_add(struct weights *weights, struct profile *profile, struct sample sample,
                 size_t column, long double weight)
{
    const int64_t *row = profile_add_sample(profile, sample);
    size_t index = (size_t)(row - profile->values.items) / profile->types.count;
    if (index >= weights->columns[column].count)
        vector_resize(&weights->columns[column], index + 1);
    weights->columns[column].items[index] += weight;
}

static bool needs_millionths(const struct weights *weights, size_t column)
{
    bool has_fractions = false;
    long double total = 0;
    vector_for_each(sum, &weights->columns[column]) {
        has_fractions |= roundl(*sum * MILLION) != roundl(*sum) * MILLION;
        total += fabsl(*sum);
    }
    return has_fractions && total * MILLION < INT64_MAX;
}

void weights_store(const struct weights *weights, struct reader *reader)
{
    struct profile *profile = reader->profile;
    size_t vanished = 0;
    for (size_t column = 0; column < profile->types.count; column++) {
        bool in_millionths = needs_millionths(weights, column);
        if (in_millionths)
            profile_use_millionths(profile, column);
        for (size_t i = 0; i < weights->columns[column].count; i++) {
            long double sum = weights->columns[column].items[i];
            long double rounded = roundl(in_millionths ? sum * MILLION : sum);
            vanished += sum != 0 && rounded == 0;
            profile->values.items[i * profile->types.count + column] =
                (int64_t)fmaxl(fminl(rounded, INT64_MAX), INT64_MIN);
        }
    }
    if (vanished)
        reader_note(reader, "stacks whose weight is too small to keep, and counts as 0: %zu",
                    vanished);
}

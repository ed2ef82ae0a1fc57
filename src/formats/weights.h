/*
 * Sums for formats whose weights may be fractions. They are rounded once, at the end, so that many
 * tiny weights still add up. A long double holds every int64_t exactly, on x86-64 and on arm64.
 * `{0}` is empty.
 */
#pragma once

#include "formats/reader.h"

#define WEIGHTS_MAX_COLUMNS 7

struct weights {
    VECTOR(long double) columns[WEIGHTS_MAX_COLUMNS]; /* each by sample */
};

void weights_deinit(struct weights *weights);
void weights_add(struct weights *weights, struct profile *profile, struct sample sample,
                 size_t column, long double weight);
/* Sets the profile's values. A column that has fractions is put in millionths, if it then fits. */
void weights_store(const struct weights *weights, struct reader *reader);

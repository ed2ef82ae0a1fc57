/*
 * What makes stored profiles comparable. The rate of an amount is per second and replica: its sum
 * over the time that all its series were recorded for. The rate of a level is per replica.
 */
#pragma once

#include "analysis/analysis.h"
#include "store/store.h"

/* Gives a comparison in which a selector takes part its defaults: `cpu`, by rate. */
void rates_complete_request(struct analysis_request *request);

/*
 * What one replica, recorded for that long, adds to a side's `duration`, which is what a comparison
 * by rate divides by.
 */
int64_t replica_rate_divisor(const char *type, int64_t duration);

/* The weighted sum of those; or 0 if a series does not say how long it was recorded for. */
int64_t series_rate_divisor(const struct series_list *list);

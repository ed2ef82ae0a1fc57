/*
 * Levels add across series and average over time, so the answer is the mean over time of the sum.
 * A series that was there for only part of that time, as on either side of a deploy, counts in
 * part.
 *
 * A series is there from its first profile until one of its intervals after its last. If it comes
 * within one and a half intervals of either end of the selection it is there up to that end, so
 * steady series count in full, whatever their phases. Its weight is that time over the time in
 * which any series of its type was there. If no series has profiles at two times, all weigh 1.
 */
#pragma once

#include "store/store.h"

/* What turns the series' plain sums into a level's means; 1 for an amount. */
int64_t series_divisor(const struct series *series);

/*
 * Sets the weight of each level among these series, and the values of its points, which are
 * weighed in the same way within their steps. The store does this for all that a query selects; do
 * it again for a part of a list to get what a query for that part would give.
 */
void levels_weigh(struct series *items, size_t count);

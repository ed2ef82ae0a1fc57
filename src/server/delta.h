/* From profiles that count since their program began to what was added between two of them. */
#pragma once

#include "profile/profile.h"

/*
 * Gives `delta`, which must be empty, the levels of `current` and how much its amounts grew since
 * `previous`. If any fell, the program was restarted, and they count in full. With a `previous`
 * that is empty, or has other types, amounts are left out: nobody knows when they happened.
 */
void delta_build(const struct profile *previous, const struct profile *current,
                 struct profile *delta);

/* Profiles for tests, and a way to compare them. */
#pragma once

#include "base/strbuf.h"
#include "profile/profile.h"

/* Adds "a;b;c" with that value in the first column, which is samples/count if there is none. */
void add_named_stack(struct profile *profile, const char *names, int64_t value);
/* One stack, `depth` deep, that cycles through three names, with a sample of 1 at its leaf. */
void add_deep_stack(struct profile *profile, size_t depth);
/* Uses every part of the model. All seeds give the same two types, and draw on the same names. */
void fill_at_random(struct profile *profile, uint64_t seed);
/* Fails unless both mean the same, whatever their ids and orders. */
void assert_same_profile(const struct profile *a, const struct profile *b);

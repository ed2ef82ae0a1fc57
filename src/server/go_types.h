/* One naming for Go's sample types, however they arrive. */
#pragma once

#include "profile/profile.h"

/*
 * Gives the types of a profile of that kind, such as "mutex", the names that /ingest is given. Go's
 * own names do not tell a mutex profile from a block profile.
 */
void name_go_types(struct span kind, struct profile *profile);

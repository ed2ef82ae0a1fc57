/* Formats that are not read, but whose lines end in numbers and could pass for folded stacks. */
#pragma once

#include "base/span.h"

/* What the file is and what to do with it, or NULL if it is none of them. */
const char *describe_lookalike(struct span bytes);

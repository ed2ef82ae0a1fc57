/* The text rendering of the server's listings, made from their JSON. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/*
 * Appends the array in `answer` as a table with a column for each member of its objects, or as a
 * plain list if it holds strings. An object's "points" become rows of their own. No rows append
 * nothing.
 */
MUST_USE struct error *listing_render(struct span answer, struct strbuf *out);

/* The part of a profile that one view of it shows, as a file. */
#pragma once

#include "analysis/analysis.h"
#include "formats/format.h"

/* clang-format off */
#define EXCERPT_PARAMETERS(X) \
    X("function", function, TEXT, "NAME", "Keep the samples with exactly this function") \
    X("path", path, TEXT, "A;B", "Keep the samples under this path of the flame graph") \
    X("invert", invert, SWITCH, NULL, "Draw leaves at the top, and read --path from the leaf")
/* clang-format on */

/*
 * Appends the file, by those parameters and the request's type and title. `profile` is already
 * filtered. A picture starts at the path; other formats keep their samples' whole stacks. A name
 * that the profile does not have is ERROR_NOT_FOUND.
 */
MUST_USE struct error *excerpt_write(const struct analysis_request *request,
                                     const struct format *format, const struct profile *profile,
                                     struct strbuf *out);

/* One function's values by source line; with the text, if the request has `reads_source`. */
#pragma once

#include "analysis/subject.h"

#define LINES_PARAMETERS(X) SUBJECT_PARAMETERS(X)

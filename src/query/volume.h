/* How many series, profiles and samples each label accounts for. */
#pragma once

#include "query/question.h"

/* Appends one JSON object. */
MUST_USE struct error *volume_answer(const struct question *question, struct strbuf *out);

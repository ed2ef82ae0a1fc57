/* The questions about all services at once. Each appends one JSON object. */
#pragma once

#include "query/question.h"

MUST_USE struct error *overview_answer(const struct question *question, struct strbuf *out);
MUST_USE struct error *versions_answer(const struct question *question, struct strbuf *out);
MUST_USE struct error *regressions_answer(const struct question *question, struct strbuf *out);

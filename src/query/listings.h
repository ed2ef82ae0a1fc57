/* What a store holds. Each appends one JSON object; docs/querying.md has their parameters. */
#pragma once

#include "query/question.h"

MUST_USE struct error *services_answer(const struct question *question, struct strbuf *out);
MUST_USE struct error *types_answer(const struct question *question, struct strbuf *out);
MUST_USE struct error *labels_answer(const struct question *question, struct strbuf *out);

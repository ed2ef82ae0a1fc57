/* The routes that put a question to the store. */
#pragma once

#include "server/http.h"

/* Whether handle_question answers there: it is an analysis or a listing, under /api/v1/. */
bool is_question_path(const char *path);

MUST_USE struct error *handle_question(const struct request *request, struct response *response);
MUST_USE struct error *handle_export(const struct request *request, struct response *response);

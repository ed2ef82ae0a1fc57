/*
 * The labels of a process. A list of them is laid out as an environment is: KEY=VALUE, and a NUL
 * after each.
 */
#pragma once

#include "base/strbuf.h"

#define PROCESS_SERVICE "service"
#define PROCESS_VERSION "version"
#define PROCESS_LANGUAGE "language"

/* The value ends at its first NUL. */
void labels_add(struct strbuf *list, const char *key, struct span value);
/* Cuts the first label off `rest`. False at the end. */
bool labels_next(struct span *rest, struct span *key, struct span *value);
/* The first value of that key; its `data` is NULL if there is none. */
struct span labels_find(struct span list, const char *key);
/* Keeps the first value of each key, and sorts them, so that equal sets are equal bytes. */
void labels_normalise(struct strbuf *list);

/* A call tree as lines of text, for `tree` and `sandwich`. */
#pragma once

#include "analysis/table.h"
#include "profile/call_tree.h"

/* Calls table_fit for all that tree_text_add will show. */
void tree_text_fit(const struct call_tree *tree, struct table *table);
/*
 * Adds the headings, with `heading` over the names, and then a line for each node or chain. Build
 * the tree with `largest_first` and `free_chains`.
 */
void tree_text_add(const struct call_tree *tree, const char *heading, const struct table *table);

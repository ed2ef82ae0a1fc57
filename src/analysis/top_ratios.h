/* The columns that `top` gains from ratios.h. With no ratios, each of these writes nothing. */
#pragma once

#include "analysis/top.h"

/* Adds them to a top of one of perf's events, whose rows may be in any order. */
void top_add_ratios(struct top *top);

void top_ratios_add_json(const struct top *top, struct json_writer *json);
void top_ratios_add_row_json(const struct top *top, const struct top_row *row,
                             struct json_writer *json);

void top_ratios_add_headings(const struct top *top, const struct table *table);
void top_ratios_add_cells(const struct top *top, const struct top_row *row,
                          const struct table *table);
void top_ratios_add_legend(const struct top *top, const struct table *table);

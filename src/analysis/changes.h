/* The text that diff and check share: a title, and columns for how an amount changed. */
#pragma once

#include "analysis/table.h"
#include "profile/comparison.h"

struct change_table {
    struct table table;
    const struct comparison *comparison;
    const struct noise *noise;
    bool has_noise; /* a change has been marked as noise */
};

struct change_table change_table_init(const struct comparison *comparison,
                                      const struct noise *noise, enum rendering rendering,
                                      struct strbuf *out);
/* Call it for each part, before adding any. */
void change_table_fit(struct change_table *changes, struct pair part);

/* A whole line. */
void change_table_add_title(const struct change_table *changes);
/* Four columns: BASE, NEW, the change, and that as a share of BASE's total, with `~` for noise. */
void change_table_add_headings(const struct change_table *changes, const char *first);
void change_table_add(struct change_table *changes, struct pair part);
void change_table_add_function(const struct change_table *changes, uint32_t frame);
/* As table_add_waits, for changes. */
void change_table_add_waits(const struct change_table *changes, const char *before,
                            const struct wait_totals *waits, size_t most);
/* A line for each of the comparison's notes, and one that explains `~` if it was used. */
void change_table_add_notes(const struct change_table *changes);

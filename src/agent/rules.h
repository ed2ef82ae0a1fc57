/*
 * Which processes are profiled: those that match an include, or all if there is none; less those
 * that match an exclude. For one thread at a time.
 */
#pragma once

#include "analysis/selector.h"

typedef VECTOR(struct selector) selector_vector;

/* `{0}` admits everything. */
struct rules {
    selector_vector includes, excludes;
    bool has_failed; /* a pattern was too costly, which has been said */
};

/* Faults are ERROR_USAGE. Deinit it even then. */
MUST_USE struct error *rules_parse(const text_vector *includes, const text_vector *excludes,
                                   struct rules *rules);
void rules_deinit(struct rules *rules);

bool rules_mention(const struct rules *rules, const char *key);
/*
 * Whether they exclude what has those labels (recorder/labels.h), whatever the values of the keys
 * in `unknown`, which ends in NULL. The first value of a key counts. Where `labels` lacks KEY,
 * "pod.KEY" stands in.
 */
bool rules_exclude(struct rules *rules, struct span labels, const char *const *unknown);

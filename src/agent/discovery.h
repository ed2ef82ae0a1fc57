/* Names the service of each process, labels it, and applies the rules: the recorder's judge. */
#pragma once

#include "agent/kubernetes.h"
#include "recorder/recorder.h"

struct discovery;

/* All are borrowed, and may be left zero. */
struct discovery_options {
    const char *cgroup; /* see cgroup_find */
    text_vector includes, excludes;
    struct kubernetes_options kubernetes; /* used if it has a `node` */
};

/*
 * Sets the members of `recording` that find labels; its `given_labels` must be there already. It
 * must outlast the recorder.
 */
MUST_USE struct error *discovery_create(const struct discovery_options *options,
                                        struct recorder_options *recording,
                                        struct discovery **discovery);
void discovery_destroy(struct discovery *discovery);
DEFINE_POINTER_CLEANUP(struct discovery, discovery_destroy)

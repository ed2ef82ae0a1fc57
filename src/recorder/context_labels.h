/* Turns what a sampler read of a thread's context (capture/context.h) into sample labels. */
#pragma once

#include "base/strbuf.h"
#include "capture/context.h"

/* Put before a key of the program's that would be taken for one of ours. */
#define FOREIGN_PREFIX "app."
/* The outermost span in this process, as Pyroscope calls it. */
#define SAMPLE_ROOT_SPAN_ID "profile_id"

/* `{0}` is an empty one, and it may be used again and again. */
struct context_labels {
    struct strbuf list;  /* as in labels.h; equal sets are equal bytes */
    size_t plain_length; /* of its first part, which leaves out the ids */
    bool is_invalid;     /* so the list is empty */
    bool is_cut;         /* something was left out, or shortened */
    bool lacks_key;      /* an attribute was left out, since `keys` does not reach it */
};

void context_labels_deinit(struct context_labels *labels);
/* Removes all but ids whose keys match one of the shell's `patterns`, each ended by a NUL. */
void context_labels_drop(struct context_labels *labels, struct span patterns);
/* `bytes` are foreign. `keys` are the names of a record's attributes, each ended by a NUL. */
void context_labels_decode(struct context_labels *labels, const struct context_head *head,
                           struct span bytes, struct span keys);

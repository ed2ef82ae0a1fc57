/*
 * Gives samples the labels of what their threads were working for: tells the sampler where each
 * process keeps that, and follows its process context. All of this needs the recorder's lock.
 */
#pragma once

#include "capture/snapshot.h"
#include "recorder/context_labels.h"
#include "recorder/process_context.h"

struct module;
struct process;
struct process_table;
struct recorder_counts;
struct tally;

/* Of one process, until it execs. `{0}` is one of which nothing is known. */
struct context_state {
    bool may_have_setup; /* it has mapped a module that has a place */
    struct context_setup setup;
    int64_t told_at; /* when the sampler last heard of it */
    uint64_t unseen; /* samples from before then; not counted until it shows a context */
    bool has_shown;

    struct process_context published;
    bool has_news;         /* its facts have changed; whoever acts on that clears it */
    int64_t watched_since; /* its birth, or when its setup last changed; 0 until it is needed */
    int64_t looked_at, next_look;
    uint32_t vain_looks; /* for a key that its threads use */
};

/* `{0}` is a new one, without a limit. */
struct context_labeller {
    size_t allowance, spent; /* bytes that sets of labels may take of one tally */
    struct context_labels labels;
    struct strbuf dropped; /* for context_labels_drop */
};

/* Sets the module's `context` and `is_musl`. */
void contexts_recognise(struct module *module);
/* Call it for each module that a process maps; or NULL. */
void contexts_notice(struct context_state *state, const struct module *module);
/* Call it once mappings have been added. */
void contexts_locate(struct process_table *table, struct process *process);
void contexts_inherit(struct process_table *table, const struct process *parent,
                      struct process *child);
void contexts_forget(struct process_table *table, struct process *process);
/*
 * Reads its process context, if that is due at `time`. Nothing tells us when one is published, so
 * we look whenever the process has doubled its age, and at least every five minutes.
 */
void contexts_follow(struct process_table *table, struct process *process, int64_t time);

/* `max_memory` is as in struct recorder_options. */
struct context_labeller context_labeller_of(size_t max_memory);
void context_labeller_deinit(struct context_labeller *labeller);
/* Leaves out the labels whose keys match one of these patterns, which commas part. */
void context_labeller_drop(struct context_labeller *labeller, struct span patterns);
/* The `labels` of the snapshot's task. Past the allowance, new ids are left out, and then all. */
uint32_t context_labeller_run(struct context_labeller *labeller, struct process_table *table,
                              struct process *process, const struct snapshot *snapshot,
                              struct tally *tally, struct recorder_counts *counts);

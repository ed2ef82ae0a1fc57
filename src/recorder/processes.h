/*
 * What we know of each target process, kept up to date by the sampler's events.
 *
 * Where events are missing (they overflowed, or the kernel stopped them) a process's mappings are
 * read from /proc: when a snapshot shows that they have changed, and otherwise now and then, since
 * one library may take the place of another of the same size.
 */
#pragma once

#include "capture/sampler.h"
#include "recorder/cohorts.h"
#include "recorder/contexts.h"
#include "recorder/identity.h"
#include "recorder/jit_names.h"
#include "recorder/modules.h"
#include "runtimes/runtime.h"

struct process {
    uint32_t pid, parent;
    int64_t started; /* since the epoch; 0 unless we saw it fork */
    bool sampled;
    bool awaiting_exec; /* still running our own code */
    bool silent;        /* see PROCESS_SILENT */
    bool polled;        /* we know of it only through /proc */
    bool stale;         /* its mappings must be read before they are used */
    bool shelved;       /* excluded, so its mappings are not followed */
    struct identity identity;
    bool may_have_ended;
    bool gone; /* at the last sweep */

    /* These last until it execs. */
    char *name;
    struct cohort *cohort; /* NULL until its labels are looked up; it counts as a user */
    /* `from` is 0 if it began before we watched; `to` is when it was last known to be there. */
    struct presence presence;
    int64_t plain_time; /* CPU time, counted until it is sure of its language */
    struct address_space space;
    uint64_t image;        /* see struct snapshot; 0 until one has shown it */
    uint64_t polled_pages; /* its `code_pages` when it was last polled */
    int64_t next_poll;
    int32_t goroutine_slot;
    struct context_state context;
    struct runtime_process runtime; /* its `build` is NULL if it has none */
    struct jit_names *jit;          /* NULL until it runs generated code */
    bool has_shim;                  /* then listener.c searches it for channels */
    uint32_t searches;
    int64_t next_search;
};

struct process_table {
    int proc;                /* borrowed */
    struct sampler *sampler; /* borrowed; may be NULL */
    struct map processes;
    struct module_cache modules;
    uint64_t event_losses;
    uint32_t last_token;
    int64_t compiler_begun_at; /* when a process last loaded a runtime that generates code */
};

void process_join_cohort(struct process *process, struct cohort *cohort);
/* Does nothing if it has none. */
void process_leave_cohort(struct process *process);

void process_table_init(struct process_table *table, int proc);
void process_table_deinit(struct process_table *table);

/* Adds a process that runs our own code until it execs, and so needs no mappings till then. */
void process_table_expect_exec(struct process_table *table, uint32_t pid, uint32_t parent);
/* Lets go of its files. Once `shelved` is cleared, they are found again from /proc. */
void process_table_shelve(struct process_table *table, struct process *process);
struct process *process_table_add_shelved(struct process_table *table, uint32_t pid);
void process_table_apply(struct process_table *table, const struct process_event *event);
/* Or NULL. Valid until the next event, snapshot or sweep. */
struct process *process_table_find(const struct process_table *table, uint32_t pid);
/* The snapshot's process, with the mappings that the snapshot needs as far as they can be had. */
struct process *process_table_resolve(struct process_table *table, const struct snapshot *snapshot);
/* Tells each cohort of its members, at the end of a window. */
void process_table_note_presence(struct process_table *table, int64_t now);
/* Frees all that can be worked out again. See module_cache_forget for `retired`. */
void process_table_forget(struct process_table *table, arena_vector *retired);
/* Forgets the processes that had already gone at the last sweep, whose samples are all in. */
void process_table_sweep(struct process_table *table);

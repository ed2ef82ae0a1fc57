/*
 * Decides what a process's labels are, and whether it is profiled at all. It works from facts, a
 * list as in labels.h: those of `find_labels`, its own from `find_script` and `locate`, and the
 * recorder's below. Every call is under the recorder's lock, so none may wait for a network.
 */
#pragma once

#include "base/clock.h"
#include "base/strbuf.h"

#define FACT_PROGRAM "program"
#define FACT_SCRIPT "script"
#define FACT_BUILD "build"   /* the build id of a program that is no interpreter */
#define FACT_UNREAD "unread" /* its files have not been opened, so FACT_BUILD is not known */
/* PROCESS_LANGUAGE is a fact too, once it is sure. */

/* How long samples may wait for a ruling. */
#define RULING_PATIENCE (30 * SECOND)

enum ruling {
    RULING_KEEP,
    RULING_WAIT, /* keep its samples aside, and ask again at the end of each window */
    RULING_EXCLUDE,
};

struct judge {
    bool may_exclude;
    /*
     * Appends FACT_SCRIPT for an interpreter. `file` is the name of its executable, or empty. `pid`
     * is 0 if it no longer runs that program.
     */
    void (*find_script)(int proc, uint32_t pid, const char *program, const char *file,
                        struct strbuf *facts);
    /* Appends the facts of a place. `cgroups`, and our `own`, are as in /proc/PID/cgroup. */
    void (*locate)(struct judge *judge, int proc, struct span cgroups, struct span own,
                   struct strbuf *place);
    /* Whether every process there is excluded, whatever it is. */
    bool (*excludes_place)(struct judge *judge, struct span place);
    /* Appends `labels` for RULING_KEEP. */
    enum ruling (*decide)(struct judge *judge, struct span facts, bool may_wait,
                          struct strbuf *labels);
    /* It changes when an earlier ruling may no longer hold. */
    uint64_t (*revision)(struct judge *judge);
};

/*
 * Turns running processes into profiles.
 *
 * A thread of its own unwinds snapshots as they arrive, and only counts addresses. Names are found
 * in recorder_take, on the caller's thread, so that reading debug information never makes the
 * sampler's ring overflow. Call these functions from one thread.
 */
#pragma once

#include "base/strbuf.h"
#include "capture/sampler.h"
#include "profile/profile.h"
#include "recorder/gauges.h"
#include "recorder/judge.h"
#include "recorder/shim_counts.h"

struct recorder;

#define MAX_TIMED_SAMPLES 10000000

struct recorder_options {
    const char *sampler;     /* see sampler_create */
    int64_t frequency;       /* samples a second of CPU time */
    bool children;           /* follow the present and future descendants of targets */
    bool everything;         /* every process in our PID namespace is a target */
    bool label_ids;          /* label samples with `pid` and `tid` as well as with names */
    bool interpreter_frames; /* keep the native frames that are only a runtime's machinery */
    bool timeline;           /* keep the time of each sample, up to MAX_TIMED_SAMPLES */
    bool listens;            /* to the libraries in targets, as for markers; see listener.h */
    struct gauges gauges;
    text_vector dropped_labels; /* borrowed; each is for context_labeller_drop */
    bool is_thrifty;            /* it runs for good, so its cost matters most; see haste.h */
    size_t max_memory; /* caches are emptied to keep the whole process below it; 0 for no limit */

    /*
     * If set, samples are kept apart by the labels of their processes; see labels.h and cohorts.h.
     * It is asked about a process when that is first sampled, on any thread. It appends what it
     * finds, or returns false if it can no longer tell, whereupon it is asked about the parent.
     * The recorder adds `language`, and the program's name if there is no `service`.
     */
    bool (*find_labels)(void *context, int proc, uint32_t pid, struct strbuf *labels);
    void *labels_context;
    struct span given_labels;    /* borrowed; these override all others */
    struct judge *judge;         /* borrowed; if set, what `find_labels` finds are only its facts */
    struct cgroup_filter cgroup; /* spares the sampler what the judge would exclude */

    /*
     * If set, only the snapshots that it admits are counted. One is complete if its stack is whole
     * and has all its interpreter's frames. It runs on any thread, and may not call the recorder.
     */
    bool (*admit)(void *context, const struct snapshot *snapshot, bool is_complete);
    void *admit_context;
};

/* In samples, unless said. */
struct recorder_counts {
    uint64_t samples; /* of every gauge */
    uint64_t untimed; /* of a timeline that was full */
    uint64_t truncated;
    uint64_t lost;
    uint64_t native_only;     /* of an interpreter whose own frames were not read */
    uint64_t unnamed;         /* have a frame without a symbol; counted by recorder_take */
    uint64_t unlabelled;      /* of processes whose set of labels there was no room for */
    uint64_t processes;       /* how many were sampled */
    uint64_t unfollowed;      /* processes that the sampler had no room for */
    uint64_t untracked_waits; /* of threads that it had no room for */
    uint64_t event_losses;    /* times that process events overflowed */
    int64_t kernel_time;      /* nanoseconds spent in BPF programs */
    size_t kernel_bytes; /* of BPF maps, beyond our resident memory; not since the start, but now */
    uint64_t evictions;  /* caches that were emptied for want of memory */
    struct shim_counts shims;

    uint64_t with_context;     /* have labels from their thread's context, or from Go's */
    uint64_t contexts_cut;     /* have only some of those */
    uint64_t contexts_invalid; /* had one that was half-written, or withdrawn */
    uint64_t contexts_missed;  /* came before the sampler knew where to look */
};

struct service_profile {
    struct strbuf labels; /* empty unless `find_labels` is set */
    struct profile profile;
};

typedef VECTOR(struct service_profile) service_profile_vector;

void service_profiles_deinit(service_profile_vector *profiles);

/* Takes no samples until recorder_start. */
MUST_USE struct error *recorder_create(const struct recorder_options *options,
                                       struct recorder **recorder);
void recorder_destroy(struct recorder *recorder);
DEFINE_POINTER_CLEANUP(struct recorder, recorder_destroy)

/* Says whether `pid` is a process whose code we may read. */
MUST_USE struct error *recorder_check_process(uint32_t pid);
/* Adds a running process. */
MUST_USE struct error *recorder_add(struct recorder *recorder, uint32_t pid);
/* Adds a child of ours that is about to exec. What it does before that is not recorded. */
MUST_USE struct error *recorder_add_command(struct recorder *recorder, uint32_t pid);
bool recorder_has_targets(struct recorder *recorder);

void recorder_start(struct recorder *recorder);
void recorder_stop(struct recorder *recorder);
/* Changes the CPU time between samples. Each is weighted by its own, so totals stay true. */
void recorder_set_period(struct recorder *recorder, int64_t period);
/* Counts one sample of a target's thread, if that is off the CPU; started or not. */
MUST_USE struct error *recorder_snapshot_blocked(struct recorder *recorder, uint32_t pid,
                                                 uint32_t tid, enum blocked_outcome *outcome);

/*
 * Appends what was sampled since the start, or the last call. Without labels, that is exactly one
 * profile. With them, it is one for each set that had a process, even an idle one; a profile whose
 * language is in doubt may come at a later call, unless we have stopped. Their types are those of
 * profile/recorded.h.
 */
void recorder_take(struct recorder *recorder, service_profile_vector *profiles);
/* Whether memory is so short that the next take will empty caches, and should come now. */
bool recorder_is_short_of_memory(const struct recorder *recorder);
/* Since it was created. Any thread may call it. */
struct recorder_counts recorder_counts(struct recorder *recorder);

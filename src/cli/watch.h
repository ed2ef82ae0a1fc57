/* Profiling continuously, as `agent` and `up` both do: their flags, and their main loop. */
#pragma once

#include "agent/outbox.h"
#include "base/prometheus.h"
#include "cli/discovery_options.h"
#include "cli/sampling.h"

#define WATCH_HELP                                                                      \
    "Profiles the command and its descendants, and ends after it; without one, every\n" \
    "process in its PID namespace. Sampling needs the rights of `smolder record`.\n"    \
    "\n" DISCOVERY_HELP

struct watch_settings {
    int64_t frequency;
    int64_t upload_interval;
    const char *service;
    double max_overhead;
    int64_t max_memory; /* 0 for the default */
    struct sampling_settings sampling;
    struct discovery_options discovery;
};

extern const struct option_spec watch_options[];

/* The option groups for a struct watch_settings at that offset. */
/* clang-format off */
#define WATCH_OPTION_GROUPS(offset) \
    {watch_options, (offset)}, {sampling_options, (offset) + offsetof(struct watch_settings, sampling)}, \
    {discovery_flags, (offset) + offsetof(struct watch_settings, discovery)}
/* clang-format on */

/* Where the profiles go. */
struct destination {
    struct outbox_options outbox;
    const char *folder; /* that it writes in; or NULL */
    bool serves;        /* there is a server in this process */
    /*
     * Runs once the command has been forked, and before it starts. `metrics` has no function if
     * there is no agent.
     */
    struct error *(*open)(void *context, struct metrics_source metrics);
    /* Runs while `metrics` may still be used, whether or not `open` has run. */
    void (*close)(void *context);
    void *context;
};

/* Runs until the command ends; without one, until a signal. `status` is the command's. */
MUST_USE struct error *watch_run(const struct watch_settings *settings, const text_vector *command,
                                 const struct destination *destination, int *status);

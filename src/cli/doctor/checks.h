/* The checks of `smolder doctor`, in the order in which they run. */
#pragma once

#include "cli/doctor/machine.h"
#include "cli/doctor/trial.h"
#include "client/client.h"

/* Tries each sampler on a child of ours, and sets `findings->sampler`. */
void check_samplers(const struct machine *machine, struct findings *findings);
/* Call it after that. */
void check_events(struct findings *findings);
/* The C library's debug symbols. */
void check_libc(const struct machine *machine, struct findings *findings);
void check_server(const struct machine *machine, const struct client *client,
                  struct findings *findings);

/*
 * Tries the samplers that work on that process, and replaces `findings->sampler`. Leaves the trial
 * of that one in `trial`. False if the process cannot even be looked at.
 */
bool check_attaching(const struct machine *machine, uint32_t pid, struct findings *findings,
                     struct trial *trial);
/* The process's runtime, symbols and unwind tables. */
void check_binaries(const struct machine *machine, uint32_t pid, const struct trial *trial,
                    struct findings *findings);

/* The highest rate that the kernel allows, up to the default. */
int64_t trial_frequency(const struct machine *machine);

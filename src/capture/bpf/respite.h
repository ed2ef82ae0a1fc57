/*
 * A thread that has any perf event, as the side band's watches are, pays for it at every switch:
 * more than it pays for the sampling of its waits. So while targets switch very often and start no
 * programs, the watches are taken off, and mappings are read from /proc. A fork or an exec puts
 * them back, and makes the next respite wait longer.
 */
#pragma once

#include "capture/bpf/sideband.h"

struct sampler_bpf;

/* `{0}` is a new one. */
struct respite {
    bool is_on;
    unsigned interruptions;
    uint64_t switches, starts; /* the program's counts, at `reviewed_at` */
    int64_t reviewed_at;
    int64_t calm_since; /* when a program was last seen to have started */
};

/* Call it after each drain. */
void respite_review(struct respite *respite, struct sampler_bpf *program, struct sideband *sideband,
                    const struct sampler_options *options);

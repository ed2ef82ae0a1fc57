/* Passes on what losses.bpf.h has counted. */
#pragma once

#include "capture/bpf/wire.h"
#include "capture/sampler.h"

struct sampler_bpf;

/* `{0}` is a new one. */
struct losses {
    struct wire_loss reported[GAUGE_COUNT];
};

/* Tells the sink of those since the last call. Each lost tick weighs `period`. */
void losses_report(struct losses *losses, const struct sampler_bpf *program, int64_t period,
                   const struct sampler_sink *sink);

/* What the agent says of itself to Prometheus. docs/agent.md lists the metrics. */
#pragma once

#include "agent/outbox.h"

struct agent_figures {
    struct recorder_counts recorded;
    struct outbox_counts sent;
    double whole_share; /* of the stacks in the last interval that had any */

    int64_t cpu;
    double watched_cpus;
    double overhead, max_overhead;
    double frequency; /* 0 once sampling has stopped */
    size_t memory, max_memory;
};

void agent_figures_write(const struct agent_figures *figures, struct strbuf *out);

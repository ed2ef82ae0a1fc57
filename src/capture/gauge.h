/* What a sample measures. BPF programs include this too. */
#pragma once

enum {
    MAX_EVENTS = 8,
};

enum gauge {
    GAUGE_CPU,    /* nanoseconds on a CPU */
    GAUGE_WAIT,   /* nanoseconds off it */
    GAUGE_REGION, /* this and the next come from the program itself, never from a sampler */
    GAUGE_MARKER,
    GAUGE_EVENT, /* plus an index into the perf events that were asked for */
    GAUGE_COUNT = GAUGE_EVENT + MAX_EVENTS,
};

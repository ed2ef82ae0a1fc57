/* Writes Prometheus's text format. Names and help are ours, and need no escaping. */
#pragma once

#include "base/strbuf.h"

#define PROMETHEUS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* Appends whole families when it is asked, on any thread. */
struct metrics_source {
    void (*write)(void *context, struct strbuf *out);
    void *context;
};

/* The head of a family, whose samples the caller appends. */
void prometheus_add_family(struct strbuf *out, const char *name, const char *type,
                           const char *help);
/* A family of one sample. It is a counter if its name ends in "_total", and else a gauge. */
void prometheus_add(struct strbuf *out, const char *name, const char *help, double value);
/* The usual metrics of this process. `start` is since the epoch. */
void prometheus_add_process(struct strbuf *out, int64_t start);

/* A listener for a process that has metrics, but no server: /metrics and /healthz, to anyone. */
#pragma once

#include "base/error.h"
#include "base/prometheus.h"

struct exporter;

/* Answers on a thread of its own. Takes over `listener` even if it fails. */
MUST_USE struct error *exporter_create(int listener, struct metrics_source source,
                                       struct exporter **exporter);
void exporter_destroy(struct exporter *exporter);
DEFINE_POINTER_CLEANUP(struct exporter, exporter_destroy)

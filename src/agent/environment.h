/* The labels that a process declares in its environment: `service`, `version` and `env`. */
#pragma once

#include "base/strbuf.h"

/*
 * Appends them as a list of recorder/labels.h. `environment` is laid out as /proc/PID/environ.
 * Nothing else of it is kept.
 */
void environment_add_labels(struct span environment, struct strbuf *labels);
/* The same for a process. False if its environment can no longer be read. */
bool environment_find_labels(int proc, uint32_t pid, struct strbuf *labels);

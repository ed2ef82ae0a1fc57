/* perf_event_open, and the CPUs to call it for. */
#pragma once

#include <linux/perf_event.h>

#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(int) fd_vector;

/* Closes them all, and leaves the vector empty. */
void fd_vector_deinit(fd_vector *fds);

/* A close-on-exec descriptor, or -1 with errno set. Fills in the attributes' size and clock. */
int perf_event_open(struct perf_event_attr attributes, int tid, uint32_t cpu);
MUST_USE struct error *list_online_cpus(u32_vector *cpus);
/* Reads a list such as "0-3,8". */
MUST_USE struct error *parse_cpu_list(const char *text, u32_vector *cpus);

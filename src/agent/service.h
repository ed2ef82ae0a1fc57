/* Which service a process belongs to. */
#pragma once

#include "base/span.h"

/*
 * The service that an environment declares, which the caller frees, or NULL. `environment` is laid
 * out as /proc/PID/environ. Nothing else of it is kept.
 */
char *service_from_environment(struct span environment);
/* As recorder_options.find_service. */
bool service_find(int proc, uint32_t pid, char **service);

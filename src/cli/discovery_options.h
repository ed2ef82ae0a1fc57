/* The flags of `agent` and `up` that choose and name processes. */
#pragma once

#include "agent/discovery.h"
#include "cli/options.h"

#define DISCOVERY_HELP                                                                   \
    "A process's service is its SMOLDER_SERVICE or OTEL_SERVICE_NAME; or else its\n"     \
    "Kubernetes workload, container, systemd unit, script or program. Its version is\n"  \
    "its SMOLDER_VERSION, its pod's version label, its image's tag or, if it is\n"       \
    "compiled, its build id. Its env is its SMOLDER_ENV. OTEL_RESOURCE_ATTRIBUTES can\n" \
    "give all three. The kernel's threads are the service \"kernel\".\n"                 \
    "\n"                                                                                 \
    "Rules are selectors over service, version, env, host, language, namespace, pod,\n"  \
    "container, program, script and a pod's labels, as in\n"                             \
    "--include namespace=shop --exclude app=db."

/* For a struct discovery_options. */
extern const struct option_spec discovery_flags[];

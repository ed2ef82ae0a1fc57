/* What the paths of a process's cgroups say of it. */
#pragma once

#include "base/strbuf.h"

#define CONTAINER_ID_LENGTH 64

/* Facts, as in recorder/judge.h. */
#define FACT_UNIT "unit"                 /* the name for a systemd service */
#define FACT_CONTAINER_ID "container_id" /* all of it */
#define FACT_POD_UID "pod_uid"

/*
 * `cgroups` and `own`, which are ours, are laid out as /proc/PID/cgroup. A unit or a container that
 * we are in ourselves tells nothing apart, and is passed over; but not a pod, nor the unit that
 * `runs_us` as its main process.
 */
void place_parse(struct span cgroups, struct span own, bool runs_us, struct strbuf *facts);

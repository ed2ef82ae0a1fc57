/* Control groups, v1 and v2, as their file systems show them. */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct cgroup {
    uint32_t hierarchy; /* its number in /proc/PID/cgroup; 0 is v2 */
    uint64_t id;        /* the inode of its folder */
    char *path;         /* as /proc/PID/cgroup spells it to us */
};

/*
 * `name` is a folder of a cgroup file system, or a path as /proc/PID/cgroup spells it, which is
 * looked for in v2 first. Faults are ERROR_USAGE.
 */
MUST_USE struct error *cgroup_find(const char *name, struct cgroup *cgroup);
void cgroup_deinit(struct cgroup *cgroup);

/* A line of /proc/PID/cgroup. */
struct cgroup_line {
    struct span hierarchy, controllers, path;
};

/* Cuts the first off `rest`. False at the end. */
bool cgroup_next_line(struct span *rest, struct cgroup_line *line);
/* Whether those lines put a process elsewhere than in the cgroup or beneath it. */
bool cgroup_is_outside(const struct cgroup *cgroup, struct span lines);

/*
 * How many CPUs the cgroup of that name may use; or ours, for NULL. It is the least of the quotas
 * up its tree, its cpuset, and the CPUs that are online. It reads several files each time.
 */
double cgroup_cpus(const char *name);
/* The same, for the lines of a /proc/PID/cgroup and a mountinfo. INFINITY if nothing limits it. */
double cgroup_limit_cpus(struct span lines, struct span mountinfo);

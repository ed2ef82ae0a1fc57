/*
 * Finds a process's /tmp/perf-PID.map, in its own namespaces, even after the process has gone.
 * The file must be the process's user's or root's, and no older than the process: an earlier
 * process with the same id may have left one.
 */
#pragma once

#include "binary/perf_map.h"

/* For one thread at a time. */
struct jit_names {
    size_t users;
    int root;
    uint32_t inner_pid, user;
    int64_t started; /* since the epoch */
    struct perf_map *map;
    int64_t updated; /* when the file was last looked at */
    int64_t epoch;   /* added to such a time, gives it since the epoch */
    bool failed;     /* and that has been said */
};

/* With one user. `started` may be 0 if the process is still there to ask. */
struct jit_names *jit_names_create(int proc, uint32_t pid, int64_t started);
/* Destroys it with the last user. Accepts NULL. */
void jit_names_release(struct jit_names *names);

/*
 * The name of the code at `address`, valid as long as `names`, or NULL. It first catches up with
 * the file, unless it has done so since `time`. The name is empty if other code may have been there
 * at that time.
 */
const char *jit_names_find(struct jit_names *names, uint64_t address, int64_t time);

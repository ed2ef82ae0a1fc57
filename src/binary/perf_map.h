/* The names that a JIT compiler gives its code in /tmp/perf-PID.map. For one thread at a time. */
#pragma once

#include "base/error.h"

struct perf_map;

/* Takes `fd`, a regular file, and reads nothing yet. */
struct perf_map *perf_map_create(int fd);
void perf_map_destroy(struct perf_map *map);
/* Reads the whole lines that were added since the last call. Bad lines are skipped. */
MUST_USE struct error *perf_map_update(struct perf_map *map);
/*
 * The name of the code at `address`, valid as long as the map, or NULL. The file has no times, so
 * where code was replaced the latest line wins.
 */
const char *perf_map_find(const struct perf_map *map, uint64_t address);
/*
 * Whether that line may have replaced another since `time`, which is since the epoch, and later
 * than the update before the last.
 */
bool perf_map_may_be_newer(const struct perf_map *map, uint64_t address, int64_t time);

/* The little that we keep of a node's pods, read from the API server's JSON. Not thread-safe. */
#pragma once

#include "base/clock.h"
#include "base/json_reader.h"
#include "base/map.h"
#include "base/vector.h"

#define MAX_POD_BYTES MiB(4) /* of all the pods together */
#define MAX_POD_CONTAINERS 256U
/* A pod's processes may outlast its deletion, and their samples outlast them. */
#define DELETED_POD_TIME (300 * SECOND)

#define FACT_WORKLOAD "workload"
/* Begins the fact for each of the pod's labels. */
#define FACT_POD_LABEL "pod."

struct pod_container {
    char *name, *tag;     /* the tag may be empty */
    char *id, *former_id; /* NULL until it has run, and run again */
};

struct pod {
    char *uid;           /* as its cgroup has it */
    struct strbuf facts; /* see recorder/judge.h */
    VECTOR(struct pod_container) containers;
    size_t bytes;
    uint64_t listing; /* the table's, when it was last seen */
    int64_t deleted;  /* monotonic; or 0 */
};

/* `{0}` is an empty one. */
struct pod_table {
    struct map by_uid;
    size_t bytes;
    uint64_t listing;  /* add one before reading a list of all the pods */
    uint64_t revision; /* grows when the facts of a known pod change */
    uint64_t refused;  /* times that there was no room */
};

void pod_table_deinit(struct pod_table *table);

/* Reads one Pod. Its resourceVersion replaces `version`. A fault is left in `json`. */
void pod_table_read(struct pod_table *table, struct json_reader *json, bool is_deleted, int64_t now,
                    struct strbuf *version);
/* After a list of all the pods: those that it lacked were deleted. */
void pod_table_end_listing(struct pod_table *table, int64_t now);
/* Forgets those that were deleted long enough ago. */
void pod_table_trim(struct pod_table *table, int64_t now);

/*
 * Appends what is known of a container, and says whether that is all. Any but one of `uid`, the
 * container's `id` and its `name` may be empty.
 */
bool pod_table_describe(const struct pod_table *table, struct span uid, struct span id,
                        struct span name, struct strbuf *facts);

/*
 * Perf events, by the names that perf has for them:
 *
 *     page-faults   LLC-load-misses   r01c2   cycles:u   cycles/period=100000/
 *     mem-loads     cpu/mem-loads/    cpu/event=0xd1,umask=0x20/u
 *
 * Those of the second line are a PMU's own, which sysfs describes.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "capture/gauge.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

enum {
    EVENT_NAME_SIZE = 96,
    PMU_NAME_SIZE = 48,
};

struct event_spec {
    char name[EVENT_NAME_SIZE]; /* as it was given, without its period */
    char pmu[PMU_NAME_SIZE];    /* its folder in sysfs; or empty */
    uint32_t type;
    uint64_t config[3];
    uint64_t period; /* 0 if it is ours to choose */
    bool excludes_user, excludes_kernel;
};

/* `{0}` is an empty one. */
struct event_specs {
    struct event_spec items[MAX_EVENTS];
    size_t count;
};

/* Adds a list with commas between the events. `pmus` is PMU_FOLDER. Faults are ERROR_USAGE. */
MUST_USE struct error *event_specs_parse(struct span list, const char *pmus,
                                         struct event_specs *specs);

/* Whether the kernel tells of each one as it happens, rather than a counter of every so many. */
bool event_is_software(const struct event_spec *spec);

/* Appends the usual names, as "a, b", of the software or of the other events that `works` takes. */
void event_list_usual(bool software, bool (*works)(const struct event_spec *spec),
                      struct strbuf *names);

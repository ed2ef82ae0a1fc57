/* The rights that we hold and the settings that confine us, which explain why a trial failed. */
#pragma once

#include "base/capabilities.h"
#include "cli/doctor/findings.h"

/* The value of a setting that this kernel does not have. */
#define NO_SETTING INT64_MIN

enum container {
    CONTAINER_NONE,
    CONTAINER_DOCKER,
    CONTAINER_PODMAN,
    CONTAINER_KUBERNETES,
    CONTAINER_OTHER,
};

struct machine {
    int proc;           /* borrowed */
    uint64_t effective; /* capabilities; none if they count only in a user namespace */
    uint64_t bounding;
    bool in_user_namespace;
    bool has_seccomp_filter;
    bool no_new_privileges;
    enum container container;
    char *program; /* our path, quoted for a shell */
    char *retry;   /* the command to run once the rights are there */
};

/* `pid` is the process in question, or 0. */
void machine_init(struct machine *machine, int proc, uint32_t pid);
void machine_deinit(struct machine *machine);

/* `name` is under /proc/sys/kernel. */
int64_t machine_setting(const struct machine *machine, const char *name);

static inline bool machine_holds(const struct machine *machine, int capability)
{
    return machine->effective & CAPABILITY(capability);
}

enum call_outcome {
    CALL_REACHES_KERNEL,
    CALL_FILTERED,
    CALL_MISSING, /* the kernel was built without it */
};

/* Makes the system call in a child, which a filter may kill. Every argument is invalid. */
enum call_outcome machine_try_call(const struct machine *machine, long number);

/* Says which of the capabilities we lack, and how to get them from where we stand. */
void machine_explain_capabilities(const struct machine *machine, uint64_t wanted,
                                  struct finding *finding);
/* Says how to get out from under a seccomp filter that refuses `calls`. */
void machine_explain_filter(const struct machine *machine, const char *calls,
                            struct finding *finding);

/* Adds what we are, and which processes we can see and read. */
void machine_check(const struct machine *machine, struct findings *findings);
/* Whether /proc hides other users' processes from us. */
bool machine_hides_processes(const struct machine *machine);

#include "agent/privileges.h"

#include <libgen.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/capabilities.h"

/* A runtime's walker is loaded when a process first needs it. */
#define TO_LOAD_WALKERS (CAPABILITY(CAP_BPF) | CAPABILITY(CAP_PERFMON))
#define TO_READ_PROCESSES                                           \
    (CAPABILITY(CAP_SYS_PTRACE) | CAPABILITY(CAP_DAC_READ_SEARCH) | \
     CAPABILITY(CAP_CHECKPOINT_RESTORE))

/* Judged by the nearest folder that exists. */
static bool is_anothers(const char *folder)
{
    CLEANUP(freep) char *copy = xstrdup(folder);
    struct stat status;
    for (char *path = copy; stat(path, &status) != 0; path = dirname(path)) {
        if (strlen(path) < 2)
            return false;
    }
    return status.st_uid != geteuid();
}

uint64_t privileges_to_keep(uint64_t held, const struct privilege_needs *needs)
{
    uint64_t kept = TO_LOAD_WALKERS | TO_READ_PROCESSES;
    /* These two also do the work of lesser ones, which a container may have been refused. */
    if ((held & TO_LOAD_WALKERS) != TO_LOAD_WALKERS)
        kept |= CAPABILITY(CAP_SYS_ADMIN);
    if (!(held & CAPABILITY(CAP_DAC_READ_SEARCH)))
        kept |= CAPABILITY(CAP_DAC_OVERRIDE);
    if (needs->folder && is_anothers(needs->folder))
        kept |= CAPABILITY(CAP_DAC_OVERRIDE) | CAPABILITY(CAP_CHOWN);
    /* The command may become another user, and must still get its signals. */
    if (needs->runs_command)
        kept |= CAPABILITY(CAP_KILL);
    if (needs->serves)
        kept |= CAPABILITY(CAP_NET_BIND_SERVICE);
    return kept & held;
}

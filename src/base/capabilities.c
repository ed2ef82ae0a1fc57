#include "base/capabilities.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool has_plan;
static uint64_t planned;

struct sets {
    struct __user_cap_header_struct header;
    struct __user_cap_data_struct words[_LINUX_CAPABILITY_U32S_3];
};

static struct sets read_sets(void)
{
    struct sets sets = {{_LINUX_CAPABILITY_VERSION_3}};
    syscall(SYS_capget, &sets.header, sets.words);
    return sets;
}

uint64_t capabilities_effective(void)
{
    struct sets sets = read_sets();
    return (uint64_t)sets.words[1].effective << 32 | sets.words[0].effective;
}

void capabilities_plan(uint64_t kept)
{
    has_plan = true;
    planned = kept;
}

struct error *capabilities_drop(void)
{
    if (!has_plan)
        return NULL;
    struct sets sets = read_sets();
    for (size_t i = 0; i < ARRAY_SIZE(sets.words); i++) {
        uint32_t kept = (uint32_t)(planned >> 32 * i);
        /* The ambient set is emptied along with the inheritable one. */
        sets.words[i] = (struct __user_cap_data_struct){sets.words[i].effective & kept,
                                                        sets.words[i].permitted & kept, 0};
    }
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_capset, &sets.header, sets.words) != 0)
        return error_from_errno(errno, "cannot give up capabilities");
    return NULL;
}

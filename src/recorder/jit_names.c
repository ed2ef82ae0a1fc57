#include "recorder/jit_names.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/remarks.h"
#include "base/safe_open.h"
#include "capture/procfs.h"

/* File times are coarser than the clock. */
#define CLOCK_SLACK (50 * MILLISECOND)

static bool is_its_own(const struct jit_names *names, const struct stat *file)
{
    __int128 written = (__int128)file->st_mtim.tv_sec * SECOND + file->st_mtim.tv_nsec;
    return (!file->st_uid || file->st_uid == names->user) &&
           written + CLOCK_SLACK >= names->started;
}

static void try_open(struct jit_names *names)
{
    char path[32];
    snprintf(path, sizeof(path), "/tmp/perf-%u.map", names->inner_pid);
    int fd = open_regular_file(names->root, path);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && is_its_own(names, &status))
        names->map = perf_map_create(fd);
    else
        closep(&fd);
}

struct jit_names *jit_names_create(int proc, uint32_t pid, int64_t started)
{
    struct process_status status = {.inner_pid = pid, .user = geteuid()};
    error_destroy(procfs_status(proc, pid, &status));
    struct jit_names *names = xmalloc(sizeof(*names));
    *names = (struct jit_names){
        .users = 1,
        .root = procfs_open_root(proc, pid),
        .inner_pid = status.inner_pid,
        .user = status.user,
        .started = started ? started : procfs_start_time(proc, pid),
    };
    return names;
}

void jit_names_release(struct jit_names *names)
{
    if (!names || --names->users)
        return;
    if (names->map)
        perf_map_destroy(names->map);
    closep(&names->root);
    free(names);
}

static void update(struct jit_names *names)
{
    names->updated = clock_monotonic();
    names->epoch = clock_wall() - names->updated;
    if (!names->map)
        try_open(names);
    if (!names->map || names->failed)
        return;
    CLEANUP(error_destroyp) struct error *error = perf_map_update(names->map);
    names->failed = error;
    if (error)
        remark("/tmp/perf-%u.map: %s", names->inner_pid, error->message);
}

const char *jit_names_find(struct jit_names *names, uint64_t address, int64_t time)
{
    if (time > names->updated)
        update(names);
    if (!names->map)
        return NULL;
    bool is_in_doubt = perf_map_may_be_newer(names->map, address, names->epoch + time);
    return is_in_doubt ? "" : perf_map_find(names->map, address);
}

#include "capture/shim/search.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "capture/procfs.h"
#include "capture/shim/channel.h"

enum {
    MAX_DESCRIPTORS = 16384,
};

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH" */
static bool parse_line(struct span line, struct found_channel *found)
{
    struct span fields[5];
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (!span_split(&line, ' ', &fields[i]))
            return false;
    }
    while (line.length && *line.data == ' ')
        line = (struct span){line.data + 1, line.length - 1};
    if (!span_starts_with(line, "/memfd:" SHIM_FILE_PREFIX))
        return false;
    char *end;
    found->start = strtoull(fields[0].data, &end, 16);
    found->end = strtoull(end + 1, NULL, 16);
    found->inode = strtoull(fields[4].data, NULL, 10);
    return true;
}

size_t shim_search(int proc, uint32_t pid, struct found_channel *found)
{
    CLEANUP(strbuf_deinit) struct strbuf maps = {0};
    error_destroy(procfs_read(proc, pid, "maps", &maps));
    struct span rest = strbuf_span(&maps);
    size_t count = 0;
    for (struct span line; count < SHIM_MAX_CHANNELS && span_split(&rest, '\n', &line);)
        count += parse_line(line, &found[count]);
    return count;
}

static int open_if_same(int folder, const char *name, uint64_t inode)
{
    struct statx status;
    if (statx(folder, name, AT_STATX_DONT_SYNC, STATX_INO, &status) != 0 || status.stx_ino != inode)
        return -1;
    int fd = openat(folder, name, O_PATH | O_CLOEXEC);
    if (fd >= 0 && !fd_is_memfd(fd))
        closep(&fd);
    return fd;
}

int shim_search_open(int proc, uint32_t pid, const struct found_channel *found)
{
    char name[80];
    snprintf(name, sizeof(name), "%u/map_files/%" PRIx64 "-%" PRIx64, pid, found->start,
             found->end);
    int fd = open_if_same(proc, name, found->inode);
    if (fd >= 0)
        return fd;
    snprintf(name, sizeof(name), "%u/fd", pid);
    int folder = openat(proc, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = folder < 0 ? NULL : fdopendir(folder);
    if (!listing) {
        closep(&folder);
        return -1;
    }
    const struct dirent *entry;
    for (int i = 0; fd < 0 && i < MAX_DESCRIPTORS && (entry = readdir(listing)); i++)
        fd = open_if_same(folder, entry->d_name, found->inode);
    closedir(listing);
    return fd;
}

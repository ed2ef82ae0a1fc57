#include "cli/doctor/packages.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>

#include "base/file.h"
#include "base/safe_open.h"

#define DPKG_LISTS "var/lib/dpkg/info"

static const struct {
    const char *id, *url;
} servers[] = {
    {"debian", "https://debuginfod.debian.net"},
    {"ubuntu", "https://debuginfod.ubuntu.com"},
    {"fedora", "https://debuginfod.fedoraproject.org"},
    {"arch", "https://debuginfod.archlinux.org"},
};

static void read_beneath(int root, const char *path, struct strbuf *text)
{
    strbuf_set_length(text, 0);
    CLEANUP(closep) int fd = open_regular_file(root, path);
    if (fd >= 0)
        error_destroy(fd_read_all(fd, MiB(16), text));
}

const char *distribution_debuginfod(int root)
{
    CLEANUP(strbuf_deinit) struct strbuf release = {0};
    read_beneath(root, "/etc/os-release", &release);
    for (struct span line, rest = strbuf_span(&release); span_split(&rest, '\n', &line);) {
        if (!span_starts_with(line, "ID="))
            continue;
        for (size_t i = 0; i < ARRAY_SIZE(servers); i++) {
            if (span_is((struct span){line.data + 3, line.length - 3}, servers[i].id))
                return servers[i].url;
        }
    }
    return NULL;
}

/* A few packages have their symbols in the main archive, under an older kind of name. */
static char *debug_package_of(const char *package)
{
    if (strcmp(package, "libc6") == 0 || strcmp(package, "libc-bin") == 0)
        return xstrdup("libc6-dbg");
    if (fnmatch("python3.[0-9]*", package, 0) == 0 || fnmatch("libpython3.[0-9]*", package, 0) == 0)
        return xasprintf("%.*s-dbg", (int)strcspn(package, "-"), package);
    if (fnmatch("openjdk-[0-9]*-j*", package, 0) == 0)
        return xasprintf("%.*s-dbg", (int)(strstr(package, "-j") - package), package);
    return xasprintf("%s-dbgsym", package);
}

/* dpkg may know a file of /usr/lib as one of /lib, which is a link to it. */
static struct span without_usr(struct span path)
{
    size_t skipped = span_starts_with(path, "/usr/") ? strlen("/usr") : 0;
    return (struct span){path.data + skipped, path.length - skipped};
}

static void search_list(struct span list, const char *package, const text_vector *paths,
                        char **packages)
{
    for (struct span line; span_split(&list, '\n', &line);) {
        for (size_t i = 0; i < paths->count; i++) {
            if (!packages[i] &&
                span_equal(without_usr(line), without_usr(span_of(paths->items[i]))))
                packages[i] = debug_package_of(package);
        }
    }
}

bool find_debug_packages(int root, const text_vector *paths, char **packages)
{
    int fd = openat(root, DPKG_LISTS, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        closep(&fd);
        return false;
    }
    CLEANUP(strbuf_deinit) struct strbuf list = {0};
    for (const struct dirent *entry; (entry = readdir(folder));) {
        /* PACKAGE.list or PACKAGE:ARCHITECTURE.list */
        const char *name = entry->d_name;
        if (fnmatch("[a-z0-9]*.list", name, 0) != 0)
            continue;
        size_t length = MIN(strcspn(name, ":"), strlen(name) - strlen(".list"));
        if (strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789+-.") < length)
            continue;
        CLEANUP(freep) char *package = xmemdup(name, length);
        CLEANUP(freep) char *path = xasprintf("/" DPKG_LISTS "/%s", name);
        read_beneath(root, path, &list);
        search_list(strbuf_span(&list), package, paths, packages);
    }
    closedir(folder);
    return true;
}

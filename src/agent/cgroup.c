#include "agent/cgroup.h"

#include <fcntl.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/file.h"

struct mount {
    struct strbuf root;   /* the cgroup at its top */
    struct strbuf folder; /* where that is */
    struct span options;
    bool is_v2;
};

static void mount_deinit(struct mount *mount)
{
    strbuf_deinit(&mount->root);
    strbuf_deinit(&mount->folder);
}

/* Empty if it cannot be read. */
static struct strbuf read_text(const char *folder, const char *name)
{
    CLEANUP(freep) char *path = xasprintf("%s/%s", folder, name);
    struct strbuf text = {0};
    error_destroy(file_read_at(AT_FDCWD, path, MiB(64), &text));
    return text;
}

/* mountinfo writes blanks and backslashes in octal. */
static void set_unescaped(struct strbuf *out, struct span text)
{
    strbuf_set_length(out, 0);
    for (size_t i = 0; i < text.length; i++) {
        const char *at = text.data + i;
        bool is_escape = *at == '\\' && i + 3 < text.length;
        strbuf_add_char(
            out, (char)(is_escape ? (at[1] & 3) << 6 | (at[2] & 7) << 3 | (at[3] & 7) : *at));
        i += is_escape ? 3 : 0;
    }
}

/* "ID PARENT DEVICE ROOT FOLDER OPTIONS [TAG...] - TYPE SOURCE OPTIONS" */
static bool next_mount(struct span *rest, struct mount *mount)
{
    for (struct span line; span_split(rest, '\n', &line);) {
        struct span fields[5] = {0};
        for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
            span_split(&line, ' ', &fields[i]);
        struct span word = {0};
        while (span_split(&line, ' ', &word) && !span_is(word, "-"))
            continue;
        mount->is_v2 = span_starts_with(line, "cgroup2 ");
        if (!mount->is_v2 && !span_starts_with(line, "cgroup "))
            continue;
        while (span_split(&line, ' ', &mount->options))
            continue;
        set_unescaped(&mount->root, fields[3]);
        set_unescaped(&mount->folder, fields[4]);
        return true;
    }
    return false;
}

bool cgroup_next_line(struct span *rest, struct cgroup_line *line)
{
    while (span_split(rest, '\n', &line->path)) {
        if (span_split(&line->path, ':', &line->hierarchy) &&
            span_split(&line->path, ':', &line->controllers) && line->path.length)
            return true;
    }
    return false;
}

static bool find_line(struct span lines, const struct mount *mount, struct cgroup_line *line)
{
    while (cgroup_next_line(&lines, line)) {
        struct span controllers = line->controllers;
        struct span first = {0};
        if (!span_split(&controllers, ',', &first) && mount->is_v2)
            return true;
        for (struct span rest = mount->options, option;
             !mount->is_v2 && span_split(&rest, ',', &option);) {
            if (span_equal(option, first))
                return true;
        }
    }
    return false;
}

/* If `path` is `top` or beneath it, `rest` is what it adds: nothing, or "/..." */
static bool is_beneath(struct span path, const char *top, struct span *rest)
{
    top += strcmp(top, "/") == 0;
    if (!span_starts_with(path, top))
        return false;
    *rest = (struct span){path.data + strlen(top), path.length - strlen(top)};
    if (span_is(*rest, "/"))
        rest->length = 0;
    /* From within a cgroup namespace, what lies outside begins with "/..". */
    return (!rest->length || *rest->data == '/') && !span_is(*rest, "/..") &&
           !span_starts_with(*rest, "/../");
}

bool cgroup_is_outside(const struct cgroup *cgroup, struct span lines)
{
    char number[16];
    snprintf(number, sizeof(number), "%u", cgroup->hierarchy);
    /* An ancestor of our namespace's root also holds all that is reached by fewer steps up. */
    bool is_ancestor = span_ends_with(span_of(cgroup->path), "/..");
    struct span rest;
    for (struct cgroup_line line; cgroup_next_line(&lines, &line);) {
        if (!span_is(line.hierarchy, number))
            continue;
        if (is_ancestor && !span_starts_with(line.path, cgroup->path))
            return false;
        return !is_beneath(line.path, cgroup->path, &rest);
    }
    return false;
}

/* NULL if this mount does not show it. */
static char *find_folder(const struct mount *mount, struct span path)
{
    struct span rest;
    if (!is_beneath(path, strbuf_text(&mount->root), &rest))
        return NULL;
    return xasprintf("%s%.*s", strbuf_text(&mount->folder), (int)rest.length, rest.data);
}

/* False unless `folder` is a cgroup in one of the mounts. */
static bool identify(const char *folder, struct span mountinfo, struct span own_lines,
                     struct cgroup *cgroup)
{
    CLEANUP(freep) char *real = realpath(folder, NULL);
    struct stat status;
    if (!real || stat(real, &status) != 0 || !S_ISDIR(status.st_mode))
        return false;
    CLEANUP(mount_deinit) struct mount mount = {0};
    bool found = false;
    /* A later mount covers an earlier one. */
    while (next_mount(&mountinfo, &mount)) {
        struct span rest;
        struct cgroup_line line;
        if (!is_beneath(span_of(real), strbuf_text(&mount.folder), &rest) ||
            !find_line(own_lines, &mount, &line))
            continue;
        const char *root = strbuf_text(&mount.root);
        root += rest.length && strcmp(root, "/") == 0;
        cgroup_deinit(cgroup);
        *cgroup = (struct cgroup){(uint32_t)strtoul(line.hierarchy.data, NULL, 10), status.st_ino,
                                  xasprintf("%s%.*s", root, (int)rest.length, rest.data)};
        found = true;
    }
    return found;
}

struct error *cgroup_find(const char *name, struct cgroup *cgroup)
{
    *cgroup = (struct cgroup){0};
    CLEANUP(strbuf_deinit) struct strbuf mountinfo = read_text("/proc/self", "mountinfo");
    CLEANUP(strbuf_deinit) struct strbuf lines = read_text("/proc/self", "cgroup");
    if (identify(name, strbuf_span(&mountinfo), strbuf_span(&lines), cgroup))
        return NULL;
    CLEANUP(freep) char *path = xasprintf("%s%s", *name == '/' ? "" : "/", name);
    CLEANUP(mount_deinit) struct mount mount = {0};
    for (int version = 2; version && *name; version--) {
        for (struct span rest = strbuf_span(&mountinfo); next_mount(&rest, &mount);) {
            CLEANUP(freep) char *folder = find_folder(&mount, span_of(path));
            if (folder && mount.is_v2 == (version == 2) &&
                identify(folder, strbuf_span(&mountinfo), strbuf_span(&lines), cgroup))
                return NULL;
        }
    }
    return error_create(ERROR_USAGE,
                        "\"%s\" is not a cgroup; give its folder under /sys/fs/cgroup, or its path "
                        "as /proc/PID/cgroup has it",
                        name);
}

void cgroup_deinit(struct cgroup *cgroup)
{
    free(MOVE(cgroup->path));
}

/* Where there is none, v2 has "max" and v1 has -1. */
static double read_quota(const char *folder, bool is_v2)
{
    CLEANUP(strbuf_deinit)
    struct strbuf text = read_text(folder, is_v2 ? "cpu.max" : "cpu.cfs_quota_us");
    char *after;
    double quota = strtod(strbuf_text(&text), &after);
    if (quota <= 0)
        return INFINITY;
    CLEANUP(strbuf_deinit) struct strbuf second = {0};
    if (!is_v2)
        second = read_text(folder, "cpu.cfs_period_us");
    double period = strtod(is_v2 ? after : strbuf_text(&second), NULL);
    return period > 0 ? quota / period : INFINITY;
}

/* Such as "0-3,8". */
static double read_cpuset(const char *folder, bool is_v2)
{
    CLEANUP(strbuf_deinit)
    struct strbuf text =
        read_text(folder, is_v2 ? "cpuset.cpus.effective" : "cpuset.effective_cpus");
    double count = 0;
    for (struct span rest = strbuf_span(&text), range; span_split(&rest, ',', &range);) {
        char *after;
        unsigned long first = strtoul(range.data, &after, 10);
        unsigned long last = *after == '-' ? strtoul(after + 1, NULL, 10) : first;
        if (after != range.data && last >= first)
            count += (double)(last - first) + 1;
    }
    return count > 0 ? count : INFINITY;
}

/* From `path` up to the top of the mount. */
static double read_limit(const struct mount *mount, struct span path)
{
    CLEANUP(freep) char *folder = find_folder(mount, path);
    double least = INFINITY;
    while (folder) {
        least = fmin(least, read_quota(folder, mount->is_v2));
        least = fmin(least, read_cpuset(folder, mount->is_v2));
        char *slash = strrchr(folder + mount->folder.length, '/');
        if (!slash)
            break;
        *slash = '\0';
    }
    return least;
}

double cgroup_limit_cpus(struct span lines, struct span mountinfo)
{
    double least = INFINITY;
    CLEANUP(mount_deinit) struct mount mount = {0};
    for (struct cgroup_line line; next_mount(&mountinfo, &mount);) {
        if (find_line(lines, &mount, &line))
            least = fmin(least, read_limit(&mount, line.path));
    }
    return least;
}

double cgroup_cpus(const char *name)
{
    double online = (double)sysconf(_SC_NPROCESSORS_ONLN);
    CLEANUP(strbuf_deinit) struct strbuf mountinfo = read_text("/proc/self", "mountinfo");
    CLEANUP(strbuf_deinit) struct strbuf own = read_text("/proc/self", "cgroup");
    if (!name)
        return fmin(online, cgroup_limit_cpus(strbuf_span(&own), strbuf_span(&mountinfo)));
    CLEANUP(cgroup_deinit) struct cgroup cgroup = {0};
    error_destroy(cgroup_find(name, &cgroup));
    /* In v1 its limits are in other hierarchies, where managers give it the same path. */
    CLEANUP(strbuf_deinit) struct strbuf lines = {0};
    struct span rest = strbuf_span(&own);
    for (struct cgroup_line line; cgroup.path && cgroup_next_line(&rest, &line);)
        strbuf_printf(&lines, "0:%.*s:%s\n", (int)line.controllers.length, line.controllers.data,
                      cgroup.path);
    return fmin(online, cgroup_limit_cpus(strbuf_span(&lines), strbuf_span(&mountinfo)));
}

#include "agent/spool_folder.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libdeflate.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "base/units.h"
#include "client/transfer.h"

#define MOST_AGENTS 256
#define UNPROVEN "unproven"
#define DISK_RESERVE MiB(32)

static const char *const endings[] = {
    [SPOOL_FILE_WAITING] = "spool",
    [SPOOL_FILE_PARTIAL] = "partial",
    [SPOOL_FILE_DAMAGED] = "damaged",
};

DEFINE_POINTER_CLEANUP(DIR, closedir)

struct error *spool_default_path(char **path)
{
    const char *state = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (geteuid() == 0)
        *path = xstrdup("/var/lib/smolder/spool");
    else if (state && *state == '/')
        *path = xasprintf("%s/smolder/spool", state);
    else if (home && *home == '/')
        *path = xasprintf("%s/.local/state/smolder/spool", home);
    else
        return error_create(ERROR_NOT_FOUND, "neither XDG_STATE_HOME nor HOME names a folder");
    return NULL;
}

struct spool_name spool_file_name(const struct spool_file *file)
{
    struct spool_name name;
    snprintf(name.text, sizeof(name.text), "%016" PRIx64 "-%08" PRIx32 ".%s", file->time,
             file->writer, endings[file->kind]);
    return name;
}

static bool parse_name(const char *name, struct spool_file *file)
{
    char *end;
    *file = (struct spool_file){.time = strtoull(name, &end, 16)};
    file->writer = (uint32_t)strtoul(end + (*end == '-'), NULL, 16);
    for (size_t kind = 0; kind < ARRAY_SIZE(endings); kind++) {
        file->kind = (enum spool_file_kind)kind;
        if (file->time <= INT64_MAX && strcmp(spool_file_name(file).text, name) == 0)
            return true;
    }
    return false;
}

static int open_file(int folder, const char *name)
{
    return openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

/* One of our own inside `parent`, or -1 with errno set. */
static int open_subfolder(int parent, const char *name)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) != 0 || status.st_uid != geteuid())) {
        closep(&fd);
        errno = EACCES;
    }
    return fd;
}

static DIR *open_listing(int folder)
{
    int fd = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (!listing)
        closep(&fd);
    return listing;
}

static bool try_lock(int folder)
{
    return flock(folder, LOCK_EX | LOCK_NB) == 0;
}

struct survey {
    spool_file_vector files;
    size_t later;      /* files of a later version */
    size_t unreadable; /* or not ours */
};

static void survey_deinit(struct survey *survey)
{
    vector_deinit(&survey->files);
}

static void survey_file(int folder, const char *name, struct spool_file file, struct survey *survey)
{
    CLEANUP(closep) int fd = open_file(folder, name);
    struct stat status;
    char start[SPOOL_HEADER_SIZE];
    bool is_ours =
        fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == geteuid();
    ssize_t length = is_ours ? read(fd, start, sizeof(start)) : -1;
    if (length < 0) {
        survey->unreadable++;
        return;
    }
    file.size = (uint64_t)status.st_size;
    CLEANUP(error_destroyp)
    struct error *error =
        spool_batch_read_header((struct span){start, (size_t)length}, &file.header);
    if (error && error->kind == ERROR_UNSUPPORTED)
        survey->later++;
    else
        vector_push(&survey->files, file);
}

/* Returns 0 or an errno. */
static int survey_folder(int folder, struct survey *survey)
{
    CLEANUP(closedirp) DIR *listing = open_listing(folder);
    if (!listing)
        return errno;
    for (const struct dirent *entry; (errno = 0, entry = readdir(listing));) {
        struct spool_file file;
        if (parse_name(entry->d_name, &file))
            survey_file(folder, entry->d_name, file, survey);
    }
    return errno;
}

/* The search for what ended agents left. */
struct gathering {
    int into;                 /* or -1, only to count */
    spool_file_vector *files; /* or NULL */
    uint64_t profiles;
    bool met_an_agent;
};

static void gather_one(int from, struct gathering *gathering)
{
    if (!try_lock(from)) {
        gathering->met_an_agent = true;
        return;
    }
    CLEANUP(survey_deinit) struct survey survey = {0};
    survey_folder(from, &survey);
    vector_for_each(file, &survey.files) {
        struct spool_name name = spool_file_name(file);
        if (file->kind == SPOOL_FILE_PARTIAL && gathering->into >= 0)
            unlinkat(from, name.text, 0);
        if (file->kind == SPOOL_FILE_PARTIAL ||
            (gathering->into >= 0 && renameat(from, name.text, gathering->into, name.text) != 0))
            continue;
        if (file->kind == SPOOL_FILE_WAITING)
            gathering->profiles += file->header.profiles;
        if (gathering->files)
            vector_push(gathering->files, *file);
    }
    flock(from, LOCK_UN);
}

/* From `top` and its numbered folders. Ours is passed over as any agent's is, for it is locked. */
static void gather(int top, struct gathering *gathering)
{
    gather_one(top, gathering);
    CLEANUP(closedirp) DIR *listing = open_listing(top);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!span_starts_with(span_of(entry->d_name), "agent-"))
            continue;
        CLEANUP(closep) int fd = open_subfolder(top, entry->d_name);
        if (fd >= 0)
            gather_one(fd, gathering);
    }
}

/* Profiles for a URL that never took one are taken to wait for its correction, which is ours. */
static void gather_from_other_servers(const char *shared_path, const char *own_name,
                                      const struct spool_folder *folder)
{
    CLEANUP(closedirp) DIR *listing = opendir(shared_path);
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        const char *name = entry->d_name;
        if (!span_starts_with(span_of(name), "to-") || strcmp(name, own_name) == 0)
            continue;
        CLEANUP(closep) int top = open_subfolder(dirfd(listing), name);
        if (top < 0)
            continue;
        struct gathering found = {.into = -1};
        gather(top, &found);
        if (!found.profiles || found.met_an_agent)
            continue;
        if (faccessat(top, UNPROVEN, F_OK, 0) != 0) {
            log_message("%s/%s holds profiles for another server (%s), which are left alone; to "
                        "send them to this one, give that folder as --spool",
                        shared_path, name, format_count((int64_t)found.profiles).text);
            continue;
        }
        found = (struct gathering){.into = folder->fd};
        gather(top, &found);
        log_message("the profiles in %s/%s (%s) go to this server, since theirs never took one",
                    shared_path, name, format_count((int64_t)found.profiles).text);
    }
}

/* Such as "to-example.org_4747-5d1a09c3". It holds no password, and leaves out the scheme. */
static struct error *name_server(const char *server, struct strbuf *name)
{
    struct url url;
    TRY(url_parse(server, &url));
    strbuf_add_text(name, "to-");
    for (size_t i = 0; i < MIN(url.host.length, 100); i++) {
        char byte = url.host.data[i];
        strbuf_add(name, isalnum((unsigned char)byte) || strchr(".-", byte) ? &byte : "_", 1);
    }
    size_t length = (size_t)(url.base.data + url.base.length - url.host.data);
    strbuf_printf(name, "-%08" PRIx32, libdeflate_crc32(0, url.host.data, length));
    return NULL;
}

static struct error *make_folders(char *path, bool *is_new)
{
    for (char *end = path; *end;) {
        end = strchrnul(end + 1, '/');
        char kept = *end;
        *end = '\0';
        *is_new = mkdir(path, 0700) == 0;
        struct error *error =
            *is_new || errno == EEXIST ? NULL : error_from_errno(errno, "cannot create %s", path);
        *end = kept;
        TRY(error);
    }
    return NULL;
}

static struct error *hold_folder(int top, const char *top_path, struct spool_folder *folder)
{
    for (int number = 1; number <= MOST_AGENTS; number++) {
        char name[32];
        snprintf(name, sizeof(name), "agent-%d", number);
        CLEANUP(freep)
        char *path = number == 1 ? xstrdup(top_path) : xasprintf("%s/%s", top_path, name);
        if (number > 1 && mkdirat(top, name, 0700) != 0 && errno != EEXIST)
            return error_from_errno(errno, "cannot create %s", path);
        CLEANUP(closep)
        int fd = number == 1 ? openat(top, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                             : open_subfolder(top, name);
        if (fd < 0)
            return error_from_errno(errno, "cannot open %s", path);
        if (try_lock(fd)) {
            *folder = (struct spool_folder){MOVE(path), fd};
            fd = -1;
            return NULL;
        }
        if (errno != EWOULDBLOCK)
            return error_from_errno(errno, "cannot lock %s", path);
    }
    return error_create(ERROR_TOO_LARGE, "%d agents use %s already", MOST_AGENTS, top_path);
}

static int compare_ages(const void *first, const void *second)
{
    const struct spool_file *a = first;
    const struct spool_file *b = second;
    return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->writer, b->writer);
}

static struct error *list_files(const struct spool_folder *folder, spool_file_vector *files)
{
    CLEANUP(survey_deinit) struct survey survey = {0};
    int failure = survey_folder(folder->fd, &survey);
    if (failure)
        return error_from_errno(failure, "cannot list %s", folder->path);
    vector_sort(&survey.files, compare_ages);
    vector_for_each(file, &survey.files) {
        if (file->kind == SPOOL_FILE_PARTIAL)
            error_destroy(spool_file_remove(folder, file));
        else
            vector_push(files, *file);
    }
    if (survey.later)
        log_message("%s holds files of a later release (%zu), which are left alone", folder->path,
                    survey.later);
    if (survey.unreadable)
        log_message("%s holds files that are another user's or cannot be read (%zu), which are "
                    "left alone",
                    folder->path, survey.unreadable);
    return NULL;
}

struct error *spool_folder_open(const struct spool_place *place, struct spool_folder *folder,
                                spool_file_vector *files)
{
    CLEANUP(strbuf_deinit) struct strbuf name = {0};
    if (place->server)
        TRY(name_server(place->server, &name));
    CLEANUP(freep)
    char *path = xasprintf("%s%s%s", place->path, place->server ? "/" : "", strbuf_text(&name));
    bool is_new = false;
    TRY(make_folders(path, &is_new));
    CLEANUP(closep) int top = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (top < 0)
        return error_from_errno(errno, "cannot open %s", path);
    if (place->server && is_new)
        closep(&(int){openat(top, UNPROVEN, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600)});
    TRY(hold_folder(top, path, folder));
    folder->top = top;
    top = -1;
    spool_folder_adopt(folder, NULL);
    if (place->server) {
        folder->may_be_unproven = true;
        gather_from_other_servers(place->path, name.data, folder);
    }
    struct error *error = list_files(folder, files);
    if (error)
        spool_folder_close(folder);
    return error;
}

void spool_folder_adopt(const struct spool_folder *folder, spool_file_vector *files)
{
    gather(folder->top, &(struct gathering){folder->fd, files});
}

void spool_folder_close(struct spool_folder *folder)
{
    if (folder->path) {
        close(folder->fd);
        close(folder->top);
    }
    free(folder->path);
    *folder = (struct spool_folder){0};
}

bool spool_folder_was_deleted(const struct spool_folder *folder)
{
    struct stat status;
    return folder->path && fstat(folder->fd, &status) == 0 && status.st_nlink == 0;
}

void spool_folder_prove(struct spool_folder *folder)
{
    if (folder->may_be_unproven && (unlinkat(folder->top, UNPROVEN, 0) == 0 || errno == ENOENT))
        folder->may_be_unproven = false;
}

/* The host's own services need the last of a disk more than we do. */
static struct error *check_room(const struct spool_folder *folder, size_t size)
{
    struct statvfs disk;
    if (fstatvfs(folder->fd, &disk) != 0 || !disk.f_blocks)
        return NULL;
    uint64_t reserve = MIN(DISK_RESERVE, disk.f_blocks * disk.f_frsize / 8);
    if (disk.f_bavail * disk.f_frsize >= reserve + size)
        return NULL;
    return error_create(ERROR_SYSTEM, "the disk of %s is full, but for at most %s", folder->path,
                        format_size((int64_t)(reserve + size)).text);
}

struct error *spool_file_write(const struct spool_folder *folder, const struct spool_file *file,
                               struct span bytes)
{
    TRY(check_room(folder, bytes.length));
    struct spool_name partial =
        spool_file_name(&(struct spool_file){file->time, file->writer, SPOOL_FILE_PARTIAL});
    int fd = openat(folder->fd, partial.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_from_errno(errno, "cannot create a file in %s", folder->path);
    struct error *error = fd_write_all(fd, bytes);
    if (close(fd) != 0 && !error)
        error = error_from_errno(errno, "cannot write");
    if (!error && renameat(folder->fd, partial.text, folder->fd, spool_file_name(file).text) != 0)
        error = error_from_errno(errno, "cannot rename a file");
    if (error)
        unlinkat(folder->fd, partial.text, 0);
    return error_wrap(error, "%s", folder->path);
}

int spool_file_open(const struct spool_folder *folder, const struct spool_file *file)
{
    errno = ENOENT;
    return folder->path ? open_file(folder->fd, spool_file_name(file).text) : -1;
}

struct error *spool_file_remove(const struct spool_folder *folder, const struct spool_file *file)
{
    struct spool_name name = spool_file_name(file);
    if (folder->path && unlinkat(folder->fd, name.text, 0) != 0 && errno != ENOENT)
        return error_from_errno(errno, "cannot delete %s/%s", folder->path, name.text);
    return NULL;
}

struct error *spool_file_set_aside(const struct spool_folder *folder, struct spool_file *file)
{
    struct spool_file aside = *file;
    aside.kind = SPOOL_FILE_DAMAGED;
    struct spool_name name = spool_file_name(file);
    if (renameat(folder->fd, name.text, folder->fd, spool_file_name(&aside).text) != 0)
        return error_from_errno(errno, "cannot rename %s/%s", folder->path, name.text);
    *file = aside;
    return NULL;
}

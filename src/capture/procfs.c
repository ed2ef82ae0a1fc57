#include "capture/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

enum {
    MAX_FILE_SIZE = 256 << 20,
    STAT_START_TIME = 22,
    STAT_START_CODE = 26,
    STAT_START_STACK = 28,
};

/* The text after "KEY:\t" in a status file, or "". */
static const char *status_field(const struct strbuf *text, const char *key)
{
    size_t length = strlen(key);
    struct span rest = strbuf_span(text);
    for (struct span line; span_split(&rest, '\n', &line);) {
        if (span_starts_with(line, key) && line.length >= length + 2 && line.data[length] == ':')
            return line.data + length + 2;
    }
    return "";
}

static uint32_t status_number(const struct strbuf *text, const char *key)
{
    return (uint32_t)strtoul(status_field(text, key), NULL, 10);
}

/* NSpid has an id for each namespace, from that of the mount inwards. Returns how many. */
static size_t read_innermost_id(const struct strbuf *text, uint32_t *id)
{
    size_t count = 0;
    for (const char *at = status_field(text, "NSpid"); *at && *at != '\n'; count++) {
        char *end;
        *id = (uint32_t)strtoul(at, &end, 10);
        at = end == at ? "" : end;
    }
    return count;
}

static bool shows_our_namespace(int proc)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    error_destroy(file_read_at(proc, "self/status", MAX_FILE_SIZE, &text));
    uint32_t id;
    return text.length && read_innermost_id(&text, &id) <= 1;
}

struct error *procfs_open(int *proc)
{
    *proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*proc >= 0 && shows_our_namespace(*proc))
        return NULL;
    closep(proc);
    /* A mount that is attached nowhere changes nothing for anyone else. */
    CLEANUP(closep) int context = (int)syscall(SYS_fsopen, "proc", FSOPEN_CLOEXEC);
    if (context >= 0 && syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) == 0)
        *proc = (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, 0);
    if (*proc < 0)
        return error_from_errno(errno,
                                "/proc is not that of our PID namespace, and we cannot mount "
                                "one that is");
    return NULL;
}

bool procfs_sees_machine(void)
{
    struct stat namespace;
    return stat("/proc/self/ns/pid", &namespace) == 0 && namespace.st_ino == FIRST_PID_NAMESPACE;
}

int procfs_open_root(int proc, uint32_t pid)
{
    char path[32];
    snprintf(path, sizeof(path), "%u/root", pid);
    return openat(proc, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

struct error *procfs_read(int proc, uint32_t pid, const char *name, struct strbuf *out)
{
    char path[96];
    snprintf(path, sizeof(path), "%u/%s", pid, name);
    CLEANUP(closep) int fd = openat(proc, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_from_errno(errno, "cannot open /proc/%s", path);
    return error_wrap(fd_read_all(fd, MAX_FILE_SIZE, out), "/proc/%s", path);
}

static enum thread_state state_of(char letter)
{
    switch (letter) {
    case 'R':
        return THREAD_RUNNING;
    case 'S':
        return THREAD_SLEEPING;
    case 'T':
        return THREAD_STOPPED;
    case 't':
        return THREAD_TRACED;
    case 'Z':
    case 'X':
        return THREAD_EXITED;
    default:
        return THREAD_UNINTERRUPTIBLE;
    }
}

struct error *procfs_status(int proc, uint32_t pid, struct process_status *status)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    TRY(procfs_read(proc, pid, "status", &text));
    enum thread_state state = state_of(*status_field(&text, "State"));
    *status = (struct process_status){
        .process = status_number(&text, "Tgid"),
        .parent = status_number(&text, "PPid"),
        .inner_pid = pid,
        .user = status_number(&text, "Uid"),
        .state = state,
        .ended = state == THREAD_EXITED && status_number(&text, "Threads") <= 1,
    };
    read_innermost_id(&text, &status->inner_pid);
    const char *name = status_field(&text, "Name");
    memcpy(status->name, name, MIN(strcspn(name, "\n"), sizeof(status->name) - 1));
    return NULL;
}

bool procfs_is_running(int proc, uint32_t pid)
{
    struct process_status status;
    CLEANUP(error_destroyp) struct error *error = procfs_status(proc, pid, &status);
    return !error && !status.ended;
}

/* A number of /proc/PID/stat, by its place in proc(5); 0 if it cannot be read. */
static uint64_t stat_field(int proc, uint32_t pid, int wanted)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    error_destroy(procfs_read(proc, pid, "stat", &text));
    /* The second, the name, may hold anything, so count from its end. */
    const char *at = strrchr(strbuf_text(&text), ')');
    for (int field = 2; at && field < wanted; field++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

int64_t procfs_start_time(int proc, uint32_t pid)
{
    int64_t ticks = (int64_t)stat_field(proc, pid, STAT_START_TIME);
    if (!ticks)
        return clock_wall();
    return clock_wall() - clock_read(CLOCK_BOOTTIME) + ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

bool procfs_has_environment(int proc, uint32_t pid)
{
    /* An exec sets this after the environment. */
    return stat_field(proc, pid, STAT_START_CODE) > 1;
}

uint64_t procfs_image(int proc, uint32_t pid)
{
    return stat_field(proc, pid, STAT_START_STACK);
}

void procfs_add_command_line(int proc, uint32_t pid, size_t most, struct strbuf *out)
{
    CLEANUP(strbuf_deinit) struct strbuf words = {0};
    error_destroy(procfs_read(proc, pid, "cmdline", &words));
    /* A server that sets its own title pads it. */
    size_t length = words.length;
    while (length && (!words.data[length - 1] || words.data[length - 1] == ' '))
        length--;
    size_t kept = MIN(length, most);
    while (kept && kept < length && (words.data[kept] & 0xc0) == 0x80)
        kept--;
    for (size_t i = 0; i < kept; i++)
        strbuf_add_char(out, (char)(words.data[i] ? words.data[i] : ' '));
    strbuf_add_text(out, kept < length ? "…" : "");
}

static void list_numbers(int proc, const char *path, u32_vector *numbers)
{
    int fd = openat(proc, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder) {
        closep(&fd);
        return;
    }
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint32_t number = (uint32_t)strtoul(entry->d_name, NULL, 10);
        if (number)
            vector_push(numbers, number);
    }
    closedir(folder);
}

void procfs_list_processes(int proc, u32_vector *pids)
{
    list_numbers(proc, ".", pids);
}

void procfs_list_threads(int proc, uint32_t pid, u32_vector *tids)
{
    char path[32];
    snprintf(path, sizeof(path), "%u/task", pid);
    list_numbers(proc, path, tids);
}

/* For kernels built without the `children` files. */
static void search_for_children(int proc, uint32_t pid, u32_vector *pids)
{
    CLEANUP(vector_deinit) u32_vector all = {0};
    procfs_list_processes(proc, &all);
    vector_for_each(other, &all) {
        struct process_status status;
        CLEANUP(error_destroyp) struct error *error = procfs_status(proc, *other, &status);
        if (!error && status.parent == pid)
            vector_push(pids, *other);
    }
}

void procfs_list_children(int proc, uint32_t pid, u32_vector *pids)
{
    if (faccessat(proc, "thread-self/children", F_OK, 0) != 0) {
        search_for_children(proc, pid, pids);
        return;
    }
    CLEANUP(vector_deinit) u32_vector threads = {0};
    procfs_list_threads(proc, pid, &threads);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    vector_for_each(tid, &threads) {
        char name[48];
        snprintf(name, sizeof(name), "task/%u/children", *tid);
        error_destroy(procfs_read(proc, pid, name, &text));
    }
    struct span rest = strbuf_span(&text);
    for (struct span number; span_split(&rest, ' ', &number);)
        vector_push(pids, (uint32_t)strtoul(number.data, NULL, 10));
}

struct span mapping_path_clean(struct span path)
{
    static const char deleted[] = " (deleted)";
    if (span_ends_with(path, deleted))
        path.length -= strlen(deleted);
    bool is_file = span_starts_with(path, "/") && !span_starts_with(path, "//") &&
                   !span_is(path, "/dev/zero") && !span_is(path, "/anon_hugepage");
    if (!is_file && !span_is(path, "[vdso]"))
        path.length = 0;
    return path;
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE PATH", ended by a NUL. */
static void parse_maps_line(char *at, struct process_maps *maps)
{
    struct code_mapping mapping = {.start = strtoull(at, &at, 16)};
    if (*at != '-')
        return;
    mapping.end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 6) < 6)
        return;
    bool executable = at[3] == 'x';
    mapping.offset = strtoull(at + 6, &at, 16);
    at += strspn(at, " ");
    mapping.inode = strtoull(at + strcspn(at, " "), &at, 10);
    at += strspn(at, " ");
    if (strcmp(at, "[stack]") == 0) {
        maps->stack_start = mapping.start;
        maps->stack_end = mapping.end;
    }
    if (executable) {
        at[mapping_path_clean(span_of(at)).length] = '\0';
        mapping.path = at;
        vector_push(&maps->code, mapping);
    }
}

void process_maps_parse(struct process_maps *maps)
{
    struct span rest = strbuf_span(&maps->text);
    for (struct span line; span_split(&rest, '\n', &line);) {
        char *start = maps->text.data + (line.data - maps->text.data);
        start[line.length] = '\0';
        parse_maps_line(start, maps);
    }
}

struct error *procfs_maps(int proc, uint32_t pid, struct process_maps *maps)
{
    TRY(procfs_read(proc, pid, "maps", &maps->text));
    if (!maps->text.length) {
        /* Once the main thread has ended, only the others show the memory. */
        CLEANUP(vector_deinit) u32_vector threads = {0};
        procfs_list_threads(proc, pid, &threads);
        if (threads.count > 1)
            TRY(procfs_read(proc, threads.items[1], "maps", &maps->text));
    }
    process_maps_parse(maps);
    return NULL;
}

void process_maps_deinit(struct process_maps *maps)
{
    strbuf_deinit(&maps->text);
    vector_deinit(&maps->code);
}

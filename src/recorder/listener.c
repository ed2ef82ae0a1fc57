#include "recorder/listener.h"

#include <unistd.h>

#include "base/file.h"
#include "base/remarks.h"
#include "capture/procfs.h"
#include "capture/shim/search.h"
#include "recorder/collector.h"

#define POLL_INTERVAL (10 * MILLISECOND)
/* A process is searched again and again, since a fork's child has no channel until its first call.
 */
#define FIRST_SEARCH_WAIT (20 * MILLISECOND)
#define LAST_SEARCH_WAIT (30 * SECOND)
#define SEARCHES_BEFORE_COMPLAINT 2    /* since a process closes it when it exits, too */
#define SEARCH_TIME (50 * MILLISECOND) /* in one poll */
/* For other threads to finish in, after one has called exit. */
#define EXIT_TIME SECOND

/* Bytes of records a second, of all channels together; and how many may be saved up. */
#define RATE ((int64_t)MiB(128))
#define THRIFTY_RATE ((int64_t)KiB(512))
#define BURST ((int64_t)MiB(64))
#define THRIFTY_BURST ((int64_t)MiB(8))
/* Opening a channel costs as much as reading this many. */
#define ADMISSION_CHARGE 1024

static const struct shim_type *const types[] = {&markers_shim_type};

static int proc_of(const struct listener *listener)
{
    return listener->collector->processes.proc;
}

static struct process *find_process(const struct listener *listener, uint32_t pid)
{
    return process_table_find(&listener->collector->processes, pid);
}

uint32_t shim_find_tid(struct shim *shim, int proc, uint32_t inner_tid)
{
    if (shim->channel->inner_pid == shim->pid)
        return inner_tid;
    if (shim->channel->inner_pid == inner_tid)
        return shim->pid;
    int64_t start = clock_monotonic();
    if (!map_find(&shim->tids, inner_tid) && start >= shim->next_listing) {
        map_deinit(&shim->tids);
        CLEANUP(vector_deinit) u32_vector tids = {0};
        procfs_list_threads(proc, shim->pid, &tids);
        vector_for_each(tid, &tids) {
            struct process_status status;
            CLEANUP(error_destroyp) struct error *error = procfs_status(proc, *tid, &status);
            if (!error)
                map_put(&shim->tids, status.inner_pid)->value = *tid;
        }
        shim->next_listing = start + 20 * (clock_monotonic() - start);
    }
    const struct map_entry *known = map_find(&shim->tids, inner_tid);
    return known ? (uint32_t)known->value : 0;
}

static void remove_shim(struct listener *listener, size_t index)
{
    struct shim *shim = &listener->shims.items[index];
    shim->type->destroy(shim);
    shim_channel_destroy(shim->channel);
    map_deinit(&shim->tids);
    *shim = listener->shims.items[--listener->shims.count];
}

static void let_all_go(struct listener *listener)
{
    while (listener->shims.count)
        remove_shim(listener, listener->shims.count - 1);
    vector_for_each(arrival, &listener->arrivals)
        close(arrival->fd);
    listener->arrivals.count = 0;
}

void listener_deinit(struct listener *listener)
{
    let_all_go(listener);
    vector_deinit(&listener->shims);
    vector_deinit(&listener->arrivals);
    door_destroyp(&listener->door);
}

void listener_expect_command(struct listener *listener, uint32_t pid)
{
    listener->command = pid;
    if (!listener->collector->options.listens || listener->door)
        return;
    CLEANUP(error_destroyp) struct error *error = door_create(&listener->door);
    if (error && error->kind != ERROR_NOT_FOUND)
        remark("%s; a program's first markers may be missed", error->message);
}

/* Fills in whose records they are. False if the process is excluded. */
static bool identify(struct listener *listener, const struct shim *shim, struct hearing *hearing)
{
    struct collector *collector = listener->collector;
    struct snapshot stand_in = {shim->seen_at, 0, shim->pid, shim->pid, .gauge = GAUGE_MARKER};
    memcpy(stand_in.thread_name, shim->channel->program, TASK_NAME_SIZE);
    struct process *process = find_process(listener, shim->pid);
    if (!process) {
        /* It was over before the ptrace sampler could see it. */
        process = process_table_resolve(&collector->processes, &stand_in);
        process->parent = shim->pid == listener->command ? 0 : listener->command;
        process->presence.from = shim->from;
    }
    if (collector->options.find_labels) {
        /* Only a sample shows the image, and without one it would be taken to be in mid-exec. */
        uint64_t image = process->image;
        process->image = image ? image : shim->image;
        bool is_wanted = labelling_take(&collector->labelling, process, &stand_in,
                                        &collector->tally, &hearing->task);
        process->image = image;
        if (!is_wanted)
            return false;
    }
    /* If its mappings are not known, the name may be that of an earlier program. */
    hearing->process = process->name && process->has_shim ? process->name : shim->channel->program;
    return true;
}

static bool is_known(const struct listener *listener, uint64_t inode)
{
    vector_for_each(shim, &listener->shims) {
        if (shim->channel->inode == inode)
            return true;
    }
    return false;
}

static struct error *check_room(const struct listener *listener, uint32_t pid)
{
    size_t its_own = 0;
    vector_for_each(shim, &listener->shims)
        its_own += shim->pid == pid;
    if (its_own >= SHIM_MAX_CHANNELS || listener->shims.count >= MAX_SHIMS)
        return error_create(ERROR_TOO_LARGE, "the limit is %d channels, and %d for one process",
                            MAX_SHIMS, SHIM_MAX_CHANNELS);
    return NULL;
}

static struct error *find_type(const struct shim_shape *shape, const struct shim_type **type)
{
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        *type = types[i];
        if ((*type)->kind == shape->kind && (*type)->version == shape->version)
            return NULL;
    }
    return error_create(ERROR_UNSUPPORTED,
                        "its library writes records of kind %u and version %u, which this Smolder "
                        "does not read",
                        shape->kind, shape->version);
}

/* `inner_pid` is 0 if the process itself has handed it in. */
static struct error *add_shim(struct listener *listener, uint32_t pid, uint32_t inner_pid, int fd)
{
    CLEANUP(shim_channel_destroyp) struct shim_channel *channel = NULL;
    TRY(shim_channel_open(proc_of(listener), pid, fd, &channel));
    if (is_known(listener, channel->inode) ||
        (inner_pid && (inner_pid != channel->inner_pid || shim_channel_ended(channel))))
        return NULL;
    int64_t now = clock_monotonic();
    struct shim shim = {.channel = channel, .usage = &listener->usage, .pid = pid};
    TRY(find_type(&channel->shape, &shim.type));
    TRY(check_room(listener, pid));
    shim.has_past =
        !channel->was_expected || channel->created < listener->started || channel->created > now;
    shim.from = shim.seen_at = shim.has_past ? now : channel->created;
    shim.image = procfs_image(proc_of(listener), pid) ?: 1;
    if (!identify(listener, &shim, &(struct hearing){0}))
        return NULL;
    if (shim.has_past)
        shim_channel_skip(channel);
    shim_channel_renew(channel);
    shim.type->create(&shim, &listener->allowance);
    vector_push(&listener->shims, shim);
    channel = NULL;
    return NULL;
}

/* Takes `error`. */
static void complain(struct listener *listener, uint32_t pid, struct error *error)
{
    enum {
        MAX_COMPLAINTS = 8
    };
    if (error && error->kind != ERROR_NOT_FOUND &&
        listener->collector->counts.shims.unheard++ < MAX_COMPLAINTS)
        remark("cannot hear the markers of process %u: %s", pid, error->message);
    error_destroy(error);
}

static void take_arrivals(struct listener *listener)
{
    struct arrival arrival;
    while (listener->door && listener->arrivals.count <= DOOR_BACKLOG &&
           door_take(listener->door, &arrival)) {
        vector_push(&listener->arrivals, arrival);
        /* It takes a queue that long to turn a process away. */
        listener->collector->counts.shims.unheard +=
            listener->started && listener->arrivals.count > DOOR_BACKLOG;
    }
}

/* A sampler may report the children of a target, even if it does not sample them. */
static bool is_target(const struct listener *listener, const struct process *process)
{
    return listener->collector->options.children || process->pid == listener->command ||
           !process->started;
}

/* The ptrace sampler misses brief processes, and our own user could tell us any lie anyway. */
static bool is_welcome(const struct listener *listener, const struct arrival *arrival)
{
    const struct process *process = find_process(listener, arrival->pid);
    return process ? is_target(listener, process)
                   : listener->collector->options.children && arrival->user == geteuid();
}

static void admit(struct listener *listener, size_t index)
{
    struct arrival arrival = listener->arrivals.items[index];
    listener->arrivals.items[index] = listener->arrivals.items[--listener->arrivals.count];
    listener->allowance -= ADMISSION_CHARGE;
    if (is_welcome(listener, &arrival))
        complain(listener, arrival.pid, add_shim(listener, arrival.pid, 0, arrival.fd));
    close(arrival.fd);
}

static void search_process(struct listener *listener, uint32_t pid)
{
    int proc = proc_of(listener);
    struct found_channel found[SHIM_MAX_CHANNELS];
    for (size_t i = shim_search(proc, pid, found); i--;) {
        if (is_known(listener, found[i].inode))
            continue;
        CLEANUP(closep) int fd = shim_search_open(proc, pid, &found[i]);
        struct process_status status;
        CLEANUP(error_destroyp) struct error *error = procfs_status(proc, pid, &status);
        if (error || status.ended)
            return;
        if (fd >= 0)
            complain(listener, pid, add_shim(listener, pid, status.inner_pid, fd));
        else if (find_process(listener, pid)->searches == SEARCHES_BEFORE_COMPLAINT)
            complain(listener, pid,
                     error_create(ERROR_PERMISSION, "it has closed the library's descriptor, and "
                                                    "only root can do without that"));
    }
}

static void search(struct listener *listener)
{
    int64_t start = clock_monotonic();
    CLEANUP(vector_deinit) u32_vector due = {0};
    map_for_each(entry, &listener->collector->processes.processes) {
        const struct process *process = entry->pointer;
        if (process->has_shim && !process->shelved && !process->gone &&
            process->next_search <= start && is_target(listener, process))
            vector_push(&due, process->pid);
    }
    int64_t now = start;
    for (size_t i = 0; i < due.count && now - start < SEARCH_TIME; i++) {
        int64_t before = now;
        search_process(listener, due.items[i]);
        now = clock_monotonic();
        struct process *process = find_process(listener, due.items[i]);
        int64_t wait = MIN(FIRST_SEARCH_WAIT << MIN(process->searches, 16), LAST_SEARCH_WAIT);
        process->next_search = now + MAX(wait, 100 * (now - before));
        process->searches++;
    }
}

/* False if it is to be let go of. */
static bool hear(struct listener *listener, struct shim *shim, struct hearing hearing,
                 int64_t share)
{
    int64_t left = share;
    hearing.collector = listener->collector;
    hearing.allowance = &left;
    /* It is about to be forgotten, and its labels with it. */
    const struct process *process = find_process(listener, shim->pid);
    hearing.is_last |= hearing.kind == HEARING_ENDS && process && process->gone;
    if (!identify(listener, shim, &hearing))
        return false;
    bool is_read = shim->type->hear(shim, &hearing);
    listener->allowance -= share - left;
    return hearing.kind != HEARING_ENDS || !(is_read || hearing.is_last);
}

/* When its writer ended, as nearly as we know; or 0 if it has not, or we may soon know better. */
static int64_t find_end(const struct listener *listener, struct shim *shim, bool may_wait)
{
    int64_t now = clock_monotonic();
    const struct process *process = find_process(listener, shim->pid);
    bool has_writer = process && !process->gone && shim_channel_has_writer(shim->channel);
    int64_t ended = MIN(shim_channel_ended(shim->channel), clock_monotonic());
    if (has_writer && (!ended || (may_wait && now - ended < EXIT_TIME))) {
        shim->seen_at = now;
        return 0;
    }
    if (ended)
        return ended;
    if (process && process->silent)
        return MAX(process->presence.to, shim->seen_at);
    bool was_gone = shim->was_gone;
    shim->was_gone = true;
    return was_gone || !may_wait ? shim->seen_at : 0;
}

static void hear_all(struct listener *listener, struct hearing all)
{
    for (size_t i = listener->shims.count; i--;) {
        struct shim *shim = &listener->shims.items[i];
        int64_t end = find_end(listener, shim, all.kind == HEARING_USUAL);
        bool has_ended = end && (!all.is_last || end <= all.time);
        struct hearing hearing = has_ended ? (struct hearing){HEARING_ENDS, end, all.is_last} : all;
        shim_channel_renew(shim->channel);
        /* An equal share of what those before it have left. */
        if (!hear(listener, shim, hearing, listener->allowance / (int64_t)(i + 1)))
            remove_shim(listener, i);
    }
}

static void add_allowance(struct listener *listener, int64_t now)
{
    const struct recorder_options *options = &listener->collector->options;
    bool is_thrifty = options->is_thrifty;
    /* Otherwise a flood of records could keep an agent over its budget until it stopped sampling.
     */
    int64_t slowed_second = MAX(listener->period * options->frequency, SECOND);
    int64_t elapsed = MIN(now - listener->polled_at, 10 * SECOND);
    listener->polled_at = now;
    listener->allowance += elapsed * (is_thrifty ? THRIFTY_RATE : RATE) / slowed_second;
    listener->allowance = MIN(listener->allowance, is_thrifty ? THRIFTY_BURST : BURST);
}

static void run(struct listener *listener, struct hearing all)
{
    add_allowance(listener, clock_monotonic());
    if (all.is_last)
        listener->allowance = BURST;
    take_arrivals(listener);
    struct sampler *sampler = listener->collector->processes.sampler;
    if (sampler && (listener->arrivals.count || all.is_last))
        sampler->type->drain(sampler);
    while (listener->arrivals.count && (listener->allowance > 0 || all.is_last)) {
        /* Those that have ended make room. */
        if (listener->shims.count >= MAX_SHIMS && listener->arrivals.count % 64 == 0)
            hear_all(listener, (struct hearing){HEARING_USUAL});
        admit(listener, listener->arrivals.count - 1);
    }
    search(listener);
    hear_all(listener, all);
}

void listener_start(struct listener *listener, int64_t time)
{
    if (!listener->collector->options.listens)
        return;
    listener->started = time;
    run(listener, (struct hearing){HEARING_USUAL});
}

void listener_poll(struct listener *listener)
{
    int64_t now = clock_monotonic();
    if (!listener->started) {
        take_arrivals(listener);
        let_all_go(listener);
    } else if (now - listener->polled_at >= POLL_INTERVAL) {
        run(listener, (struct hearing){HEARING_USUAL});
    }
}

void listener_settle(struct listener *listener, int64_t time)
{
    if (listener->started)
        run(listener, (struct hearing){HEARING_SETTLES, time});
    listener->usage =
        (struct shim_usage){listener->usage.window + 1, .threads = listener->usage.threads};
}

void listener_stop(struct listener *listener, int64_t time)
{
    if (listener->started)
        run(listener, (struct hearing){HEARING_SETTLES, time, .is_last = true});
    listener->started = 0;
    let_all_go(listener);
}

/* What the last program wrote must get its name and labels, which are about to be forgotten. */
void listener_apply(struct listener *listener, const struct process_event *event)
{
    if (!listener->started || event->kind != PROCESS_EXECED)
        return;
    const struct process *process = find_process(listener, event->pid);
    if (!process || !process->has_shim)
        return;
    take_arrivals(listener);
    for (size_t i = 0; i < listener->arrivals.count;) {
        struct arrival *arrival = &listener->arrivals.items[i];
        if (arrival->pid == event->pid)
            admit(listener, i);
        else
            i++;
    }
    for (size_t i = listener->shims.count; i--;) {
        struct shim *shim = &listener->shims.items[i];
        if (shim->pid == event->pid && shim->channel->created < event->time &&
            !shim_channel_has_writer(shim->channel) &&
            !hear(listener, shim, (struct hearing){HEARING_ENDS, event->time, .is_last = true},
                  listener->allowance))
            remove_shim(listener, i);
    }
}

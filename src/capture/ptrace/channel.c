#include "capture/ptrace/channel.h"

#include <errno.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"

enum {
    RING_SIZE = 8 << 20,
    /* Snapshots leave this much for events, without which later ones could not be named. */
    EVENT_ROOM = 1 << 20,
    MAPPED_SIZE = sizeof(struct channel_state) + RING_SIZE,
    RECORD_ALIGNMENT = 16,
};

enum record_kind {
    RECORD_PADDING,
    RECORD_SNAPSHOT, /* then its copies, its kernel frames, report, context and copies' bytes */
    RECORD_KEPT_SNAPSHOT,
    RECORD_REPETITION,
    RECORD_EVENT, /* then its name or path */
    RECORD_LOST,
    RECORD_MESSAGE,
};

struct record {
    uint32_t size; /* with this header and the padding */
    uint32_t kind;
    uint64_t count; /* of samples */
};

struct lost {
    uint32_t pid;
    enum gauge gauge;
    int64_t time;
};

struct answer {
    int64_t value;
    enum error_kind kind;
    char message[4096]; /* empty if it went well */
};

struct error *channel_create(struct channel *ours, int *their_socket)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno(errno, "cannot make a socket for the tracer");
    *ours = (struct channel){ends[0], eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    void *memory = ours->wake < 0 ? MAP_FAILED
                                  : mmap(NULL, MAPPED_SIZE, PROT_READ | PROT_WRITE,
                                         MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) {
        struct error *error = error_from_errno(errno, "cannot make a ring for the tracer");
        close(ends[1]);
        channel_close(ours);
        return error;
    }
    /* It holds other programs' stacks. */
    madvise(memory, MAPPED_SIZE, MADV_DONTDUMP);
    ours->ring = memory;
    ours->state = (void *)(ours->ring + RING_SIZE);
    *their_socket = ends[1];
    return NULL;
}

void channel_close(struct channel *channel)
{
    closep(&channel->socket);
    closep(&channel->wake);
    map_for_each(entry, &channel->kept)
        free(entry->pointer);
    map_deinit(&channel->kept);
    if (channel->ring)
        munmap(MOVE(channel->ring), MAPPED_SIZE);
}

struct error *channel_ask(const struct channel *channel, const struct request *request,
                          int64_t *answer)
{
    ssize_t size;
    while ((size = send(channel->socket, request, sizeof(*request), MSG_NOSIGNAL)) < 0 &&
           errno == EINTR)
        continue;
    struct answer heard = {0};
    while (size > 0 && answer && (size = recv(channel->socket, &heard, sizeof(heard), 0)) < 0 &&
           errno == EINTR)
        size = 1;
    if (size <= 0)
        return error_create(ERROR_SYSTEM, "the tracer process has ended");
    if (*heard.message)
        return error_create(heard.kind, "%s", heard.message);
    if (answer)
        *answer = heard.value;
    return NULL;
}

enum channel_news channel_listen(const struct channel *channel, struct request *request)
{
    ssize_t size = recv(channel->socket, request, sizeof(*request), MSG_DONTWAIT);
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return CHANNEL_QUIET;
    return size == sizeof(*request) ? CHANNEL_ASKED : CHANNEL_CLOSED;
}

void channel_answer(const struct channel *channel, struct error *error, int64_t answer)
{
    struct answer said = {answer};
    if (error) {
        said.kind = error->kind;
        snprintf(said.message, sizeof(said.message), "%s", error->message);
        error_destroy(error);
    }
    send(channel->socket, &said, offsetof(struct answer, message) + strlen(said.message) + 1,
         MSG_NOSIGNAL | MSG_DONTWAIT);
}

void channel_wake(const struct channel *channel)
{
    eventfd_write(channel->wake, 1);
}

static uint64_t waiting(const struct channel *channel)
{
    return channel->state->written - __atomic_load_n(&channel->state->read, __ATOMIC_ACQUIRE);
}

bool channel_has_room(const struct channel *channel)
{
    return waiting(channel) < RING_SIZE - 2 * EVENT_ROOM;
}

static void publish(const struct channel *channel, const struct record *record)
{
    uint64_t before = waiting(channel);
    __atomic_store_n(&channel->state->written, channel->state->written + record->size,
                     __ATOMIC_RELEASE);
    if (before < RING_SIZE / 4 && before + record->size >= RING_SIZE / 4)
        channel_wake(channel);
}

/* A record is in one piece, and is never moved, so pointers into it can be set at once. */
static struct record *reserve(const struct channel *channel, enum record_kind kind, size_t size)
{
    size = (sizeof(struct record) + size + RECORD_ALIGNMENT - 1) & -(size_t)RECORD_ALIGNMENT;
    size_t offset = channel->state->written % RING_SIZE;
    size_t padding = offset + size > RING_SIZE ? RING_SIZE - offset : 0;
    bool is_snapshot = kind == RECORD_SNAPSHOT || kind == RECORD_KEPT_SNAPSHOT;
    if (waiting(channel) + padding + size > RING_SIZE - (is_snapshot ? EVENT_ROOM : 0))
        return NULL;
    struct record *record = (void *)(channel->ring + offset);
    if (padding) {
        *record = (struct record){(uint32_t)padding, RECORD_PADDING};
        publish(channel, record);
        record = (void *)channel->ring;
    }
    *record = (struct record){(uint32_t)size, kind};
    return record;
}

static void *append(char **end, const void *bytes, size_t size)
{
    void *start = *end;
    if (size)
        memcpy(start, bytes, size);
    *end += size;
    return start;
}

size_t channel_snapshot_size(const struct snapshot *snapshot)
{
    size_t copies_size = snapshot->copy_count * sizeof(struct memory_copy);
    size_t frames_size = snapshot->kernel_frame_count * sizeof(uint64_t);
    size_t size = sizeof(*snapshot) + copies_size + frames_size + snapshot->report.length;
    size += snapshot->context.length;
    for (size_t i = 0; i < snapshot->copy_count; i++)
        size += snapshot->copies[i].bytes.length;
    return size;
}

/* Copies it, and all that it points to. */
static void pack_snapshot(const struct snapshot *snapshot, char *end)
{
    size_t copies_size = snapshot->copy_count * sizeof(struct memory_copy);
    size_t frames_size = snapshot->kernel_frame_count * sizeof(uint64_t);
    struct snapshot *kept = append(&end, snapshot, sizeof(*snapshot));
    struct memory_copy *copies = append(&end, snapshot->copies, copies_size);
    kept->copies = copies;
    kept->kernel_frames = append(&end, snapshot->kernel_frames, frames_size);
    kept->report.data = append(&end, snapshot->report.data, snapshot->report.length);
    kept->context.data = append(&end, snapshot->context.data, snapshot->context.length);
    for (size_t i = 0; i < snapshot->copy_count; i++)
        copies[i].bytes.data = append(&end, copies[i].bytes.data, copies[i].bytes.length);
}

static bool put_snapshot(const struct channel *channel, enum record_kind kind,
                         const struct snapshot *snapshot, uint64_t times)
{
    struct record *record = reserve(channel, kind, channel_snapshot_size(snapshot));
    if (!record)
        return false;
    record->count = times;
    pack_snapshot(snapshot, (char *)(record + 1));
    publish(channel, record);
    return true;
}

bool channel_put_snapshot(const struct channel *channel, const struct snapshot *snapshot,
                          uint64_t times)
{
    return put_snapshot(channel, RECORD_SNAPSHOT, snapshot, times);
}

bool channel_put_wait(const struct channel *channel, const struct snapshot *snapshot, bool keep)
{
    return put_snapshot(channel, keep ? RECORD_KEPT_SNAPSHOT : RECORD_SNAPSHOT, snapshot,
                        snapshot->weight > 0);
}

bool channel_put_repetition(const struct channel *channel, const struct repetition *repetition)
{
    struct record *record = reserve(channel, RECORD_REPETITION, sizeof(*repetition));
    if (!record)
        return false;
    *(struct repetition *)(record + 1) = *repetition;
    publish(channel, record);
    return true;
}

void channel_put_event(const struct channel *channel, const struct process_event *event)
{
    const char *text = event->name ? event->name : event->mapping.path ? event->mapping.path : "";
    struct record *record = reserve(channel, RECORD_EVENT, sizeof(*event) + strlen(text) + 1);
    if (!record) {
        __atomic_store_n(&channel->state->lost_events, true, __ATOMIC_RELEASE);
        return;
    }
    char *end = (char *)(record + 1);
    struct process_event *kept = append(&end, event, sizeof(*event));
    kept->name = kept->mapping.path = append(&end, text, strlen(text) + 1);
    publish(channel, record);
}

void channel_put_lost(const struct channel *channel, uint32_t pid, enum gauge gauge, uint64_t count,
                      int64_t time)
{
    struct record *record = reserve(channel, RECORD_LOST, sizeof(struct lost));
    if (!record) {
        __atomic_fetch_add(&channel->state->untold_time[gauge], time, __ATOMIC_RELAXED);
        return;
    }
    record->count = count;
    *(struct lost *)(record + 1) = (struct lost){pid, gauge, time};
    publish(channel, record);
}

void channel_put_message(const struct channel *channel, const char *format, ...)
{
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    va_list arguments;
    va_start(arguments, format);
    strbuf_vprintf(&text, format, arguments);
    va_end(arguments);
    struct record *record = reserve(channel, RECORD_MESSAGE, text.length + 1);
    if (record) {
        memcpy(record + 1, strbuf_text(&text), text.length + 1);
        publish(channel, record);
    }
}

static void keep(struct channel *channel, const struct snapshot *snapshot)
{
    struct map_entry *entry = map_put(&channel->kept, snapshot->tid);
    free(entry->pointer);
    entry->pointer = xmalloc(channel_snapshot_size(snapshot));
    pack_snapshot(snapshot, entry->pointer);
}

static void repeat(struct channel *channel, const struct repetition *repetition,
                   const struct sampler_sink *sink)
{
    struct snapshot *snapshot = map_get(&channel->kept, repetition->tid);
    if (!snapshot)
        return;
    snapshot->time = repetition->time;
    snapshot->weight = repetition->blocked + repetition->queued;
    snapshot->wait.queued = repetition->queued;
    if (snapshot->weight)
        sink->snapshot(sink->context, snapshot);
    if (repetition->is_last) {
        map_remove(&channel->kept, repetition->tid);
        free(snapshot);
    }
}

static void deliver(struct channel *channel, const struct record *record,
                    const struct sampler_sink *sink)
{
    const void *body = record + 1;
    const struct lost *lost = body;
    switch (record->kind) {
    case RECORD_SNAPSHOT:
    case RECORD_KEPT_SNAPSHOT:
        for (uint64_t i = 0; i < record->count; i++)
            sink->snapshot(sink->context, body);
        if (record->kind == RECORD_KEPT_SNAPSHOT)
            keep(channel, body);
        break;
    case RECORD_REPETITION:
        repeat(channel, body, sink);
        break;
    case RECORD_EVENT:
        sink->event(sink->context, body);
        break;
    case RECORD_LOST:
        sink->lost(sink->context, lost->pid, lost->gauge, record->count, lost->time);
        break;
    case RECORD_MESSAGE:
        log_message("%s", (const char *)body);
        break;
    default:
        break;
    }
}

void channel_drain(struct channel *channel, int64_t period, const struct sampler_sink *sink)
{
    struct channel_state *state = channel->state;
    uint64_t end = __atomic_load_n(&state->written, __ATOMIC_ACQUIRE);
    while (state->read < end) {
        const struct record *record = (const void *)(channel->ring + state->read % RING_SIZE);
        deliver(channel, record, sink);
        __atomic_store_n(&state->read, state->read + record->size, __ATOMIC_RELEASE);
    }
    if (__atomic_exchange_n(&state->lost_events, false, __ATOMIC_ACQUIRE))
        sink->event(sink->context, &(struct process_event){PROCESS_EVENTS_LOST});
    for (enum gauge gauge = 0; gauge < ARRAY_SIZE(state->untold_time); gauge++) {
        int64_t untold = __atomic_exchange_n(&state->untold_time[gauge], 0, __ATOMIC_RELAXED);
        if (untold)
            sink->lost(sink->context, 0, gauge, (uint64_t)MAX(untold / period, 1), untold);
    }
}

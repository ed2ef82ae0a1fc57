#include "capture/bpf/sideband.h"

#include <errno.h>
#include <limits.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/cursor.h"
#include "base/map.h"
#include "base/strbuf.h"
#include "capture/procfs.h"

enum {
    MAX_WATCHES = 16384,
    /* Threads that appear while we attach need another pass, unless they inherited a watch. */
    MAX_PASSES = 4,
};

static const struct perf_event_attr watch_attributes = {
    .type = PERF_TYPE_SOFTWARE,
    .config = PERF_COUNT_SW_DUMMY,
    .sample_type = PERF_SAMPLE_TIME,
    .sample_id_all = 1,
    .inherit = 1,
    .task = 1,
    .comm = 1,
    .comm_exec = 1,
    .mmap = 1,
    .mmap2 = 1,
    .build_id = 1,
};

static size_t mapped_size(const struct sideband *sideband)
{
    return (size_t)getpagesize() + sideband->ring_size;
}

struct error *sideband_init(struct sideband *sideband, const u32_vector *cpus)
{
    *sideband = (struct sideband){.ring_size = cpus->count <= 16 ? KiB(256) : KiB(64)};
    struct perf_event_attr ring_attributes = {
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_DUMMY,
        .watermark = 1,
        .wakeup_watermark = (uint32_t)sideband->ring_size / 4,
    };
    vector_for_each(cpu, cpus) {
        /*
         * The rings belong to events that report nothing, and outlive any target. They are on no
         * task, since while any is, the kernel works at each switch of a task that has ever had
         * one.
         */
        int fd = perf_event_open(ring_attributes, -1, *cpu);
        if (fd < 0)
            return error_from_errno(errno, "cannot open a perf event on CPU %u", *cpu);
        void *page = mmap(NULL, mapped_size(sideband), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
        if (page == MAP_FAILED) {
            struct error *error = error_from_errno(errno, "cannot map a perf ring");
            close(fd);
            return error;
        }
        vector_push(&sideband->rings, (struct sideband_ring){*cpu, fd, page});
    }
    return NULL;
}

static void event_deinit(struct process_event *event)
{
    free((void *)event->name);
    free((void *)event->mapping.path);
    free((void *)event->mapping.build_id.data);
}

void sideband_deinit(struct sideband *sideband)
{
    fd_vector_deinit(&sideband->watches);
    vector_for_each(ring, &sideband->rings) {
        munmap(ring->page, mapped_size(sideband));
        close(ring->fd);
    }
    vector_deinit(&sideband->rings);
    for (size_t i = sideband->delivered; i < sideband->pending.count; i++)
        event_deinit(&sideband->pending.items[i]);
    vector_deinit(&sideband->pending);
}

/* A `tid` of -1 is every task. One that has ended is no fault. */
static struct error *watch_thread(struct sideband *sideband, int tid)
{
    vector_for_each(ring, &sideband->rings) {
        int fd = perf_event_open(watch_attributes, tid, ring->cpu);
        if (fd < 0)
            return errno == ESRCH ? NULL : error_from_errno(errno, "cannot open a perf event");
        vector_push(&sideband->watches, fd);
        if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
            return error_from_errno(errno, "cannot direct a perf event to its ring");
    }
    return NULL;
}

/* Half of our descriptors stay free for binaries and connections. */
static size_t watch_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    return MIN(files.rlim_cur / 2, MAX_WATCHES);
}

struct error *sideband_watch(struct sideband *sideband, int proc, uint32_t pid)
{
    CLEANUP(map_deinit) struct map seen = {0};
    for (int pass = 0; pass < MAX_PASSES; pass++) {
        CLEANUP(vector_deinit) u32_vector threads = {0};
        procfs_list_threads(proc, pid, &threads);
        size_t known = seen.count;
        size_t fresh = threads.count > known ? threads.count - known : 0;
        if (sideband->watches.count + fresh * sideband->rings.count > watch_limit())
            return error_create(ERROR_TOO_LARGE,
                                "its %zu threads on %zu CPUs are too many to watch", threads.count,
                                sideband->rings.count);
        vector_for_each(tid, &threads) {
            if (!map_put(&seen, *tid)->value++)
                TRY(watch_thread(sideband, (int)*tid));
        }
        if (seen.count == known)
            break;
    }
    return NULL;
}

struct error *sideband_watch_machine(struct sideband *sideband)
{
    return watch_thread(sideband, -1);
}

static void decode_mapping(struct cursor *body, uint16_t misc, struct code_mapping *mapping)
{
    mapping->start = cursor_u64(body);
    mapping->end = mapping->start + cursor_u64(body);
    mapping->offset = cursor_u64(body);
    struct cursor identity = cursor_sub(body, 24);
    if (misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        uint8_t size = (uint8_t)cursor_u32(&identity);
        struct span id = cursor_bytes(&identity, size);
        mapping->build_id = (struct span){xmemdup(id.data, id.length), id.length};
    } else {
        cursor_skip(&identity, 8);
        mapping->inode = cursor_u64(&identity);
    }
    cursor_skip(body, 8);
    struct span path = mapping_path_clean(cursor_string(body));
    mapping->path = xmemdup(path.data, path.length);
}

/* False if the record is of no interest. */
static bool decode(struct span record, struct process_event *event)
{
    struct cursor body = cursor_of(record);
    uint32_t type = cursor_u32(&body);
    uint16_t misc = cursor_u16(&body);
    cursor_skip(&body, 2);
    struct cursor trailer = cursor_at(record, record.length - sizeof(uint64_t));
    *event = (struct process_event){.time = (int64_t)cursor_u64(&trailer)};
    event->pid = cursor_u32(&body);
    uint32_t second = cursor_u32(&body);
    switch (type) {
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        event->kind = type == PERF_RECORD_FORK ? PROCESS_FORKED : PROCESS_SILENT;
        event->parent = second;
        /* A task that has lost its id in our namespace shows as 0 or -1. */
        return cursor_u32(&body) == event->pid && (int32_t)event->pid > 0;
    case PERF_RECORD_COMM:
        if (!(misc & PERF_RECORD_MISC_COMM_EXEC))
            return false;
        event->kind = PROCESS_EXECED;
        event->name = xstrdup(cursor_string(&body).data);
        return true;
    case PERF_RECORD_MMAP2:
        event->kind = PROCESS_MAPPED;
        decode_mapping(&body, misc, &event->mapping);
        return true;
    default:
        return false;
    }
}

/* Each ring is in order, and they are short, so inserting from the back is cheap and stable. */
static void enqueue(struct sideband *sideband, struct process_event event)
{
    vector_push(&sideband->pending, event);
    struct process_event *events = sideband->pending.items;
    size_t i = sideband->pending.count - 1;
    for (; i > sideband->delivered && events[i - 1].time > event.time; i--)
        events[i] = events[i - 1];
    events[i] = event;
}

static void collect_ring(struct sideband *sideband, struct perf_event_mmap_page *page)
{
    uint64_t head = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
    size_t waiting = head - page->data_tail;
    if (!waiting)
        return;
    CLEANUP(strbuf_deinit) struct strbuf records = {0};
    const char *data = (const char *)page + page->data_offset;
    size_t start = page->data_tail & (sideband->ring_size - 1);
    size_t before_wrap = MIN(waiting, sideband->ring_size - start);
    strbuf_add(&records, data + start, before_wrap);
    strbuf_add(&records, data, waiting - before_wrap);
    /* The kernel reports a loss only with its next record, which may never come. */
    uint64_t filled = __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE) - page->data_tail;
    bool overflowed = sideband->ring_size - filled < PATH_MAX + 128;
    __atomic_store_n(&page->data_tail, head, __ATOMIC_RELEASE);

    struct process_event event = {0};
    struct cursor cursor = cursor_of(strbuf_span(&records));
    while (cursor_left(&cursor) >= sizeof(struct perf_event_header)) {
        struct perf_event_header header;
        memcpy(&header, cursor.at, sizeof(header));
        if (decode(cursor_bytes(&cursor, MAX(header.size, sizeof(header))), &event))
            enqueue(sideband, event);
    }
    if (overflowed)
        enqueue(sideband, (struct process_event){PROCESS_EVENTS_LOST, .time = event.time});
}

void sideband_collect(struct sideband *sideband)
{
    if (sideband->delivered) {
        sideband->pending.count -= sideband->delivered;
        memmove(sideband->pending.items, sideband->pending.items + sideband->delivered,
                sideband->pending.count * sizeof(struct process_event));
        sideband->delivered = 0;
    }
    vector_for_each(ring, &sideband->rings)
        collect_ring(sideband, ring->page);
}

void sideband_deliver(struct sideband *sideband, int64_t time, const struct sampler_sink *sink)
{
    while (sideband->delivered < sideband->pending.count &&
           sideband->pending.items[sideband->delivered].time <= time) {
        struct process_event *event = &sideband->pending.items[sideband->delivered++];
        sink->event(sink->context, event);
        event_deinit(event);
    }
}

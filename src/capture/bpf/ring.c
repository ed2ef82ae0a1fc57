#include "capture/bpf/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "capture/bpf/wire.h"

size_t ring_choose_size(size_t cpus, int64_t period, size_t max_memory)
{
    uint64_t wanted = cpus * (uint64_t)(SECOND / period) * KiB(8);
    size_t most = cpus <= 8 ? MiB(16) : MiB(64);
    if (max_memory)
        most = MIN(most, max_memory / 4);
    size_t size = MiB(8);
    while (size < wanted && 2 * size <= most)
        size *= 2;
    return size;
}

struct error *ring_init(struct ring *ring, int map, size_t size)
{
    size_t page = (size_t)getpagesize();
    /*
     * The kernel offers the data twice over, so that records need not wrap. Mapping only as much
     * of the repeat as one record needs keeps the ring from counting twice in our memory.
     */
    *ring = (struct ring){.size = size, .mapped = page + size + WIRE_MAX_CHUNK + page};
    void *consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map, 0);
    if (consumer == MAP_FAILED)
        return error_from_errno(errno, "cannot map the sample ring");
    ring->consumer = consumer;
    void *producer = mmap(NULL, ring->mapped, PROT_READ, MAP_SHARED, map, (off_t)page);
    if (producer == MAP_FAILED)
        return error_from_errno(errno, "cannot map the sample ring");
    ring->producer = producer;
    ring->data = (const char *)producer + page;
    return NULL;
}

void ring_deinit(struct ring *ring)
{
    if (ring->consumer)
        munmap(ring->consumer, (size_t)getpagesize());
    if (ring->producer)
        munmap((void *)ring->producer, ring->mapped);
    vector_deinit(&ring->copies);
    vector_for_each(report, &ring->reports)
        strbuf_deinit(report);
    vector_deinit(&ring->reports);
    *ring = (struct ring){0};
}

uint64_t ring_end(const struct ring *ring)
{
    return __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
}

bool ring_reached(const struct ring *ring, uint64_t end)
{
    return *ring->consumer >= end;
}

struct record {
    const struct wire_header *header; /* NULL if it is busy or was discarded */
    bool busy;
    uint64_t next;
};

static struct record record_at(const struct ring *ring, uint64_t position)
{
    const char *start = ring->data + (position & (ring->size - 1));
    uint32_t word = __atomic_load_n((const uint32_t *)(const void *)start, __ATOMIC_ACQUIRE);
    uint32_t length = word & ~(BPF_RINGBUF_BUSY_BIT | BPF_RINGBUF_DISCARD_BIT);
    return (struct record){
        .header = word == length ? (const void *)(start + BPF_RINGBUF_HDR_SZ) : NULL,
        .busy = word & BPF_RINGBUF_BUSY_BIT,
        .next = position + ((BPF_RINGBUF_HDR_SZ + length + 7) & ~7U),
    };
}

static void add_chunk(struct ring *ring, const struct wire_chunk *chunk, struct snapshot *snapshot)
{
    const void *data = chunk->data;
    size_t size = chunk->header.count;
    if (chunk->header.kind == WIRE_MEMORY) {
        vector_push(&ring->copies, (struct memory_copy){chunk->address, {data, size}});
    } else if (chunk->header.kind == WIRE_CONTEXT) {
        snapshot->context = (struct span){data, size};
    } else if (chunk->header.kind == WIRE_KERNEL_FRAMES) {
        snapshot->kernel_frames = data;
        snapshot->kernel_frame_count = size / sizeof(uint64_t);
        snapshot->kernel_frames_cut = snapshot->kernel_frame_count == WIRE_MAX_KERNEL_FRAMES;
    } else {
        const struct wire_frame_link *links = data;
        for (size_t i = 0; i < size / sizeof(*links); i++) {
            struct span words = {(const char *)links[i].words, sizeof(links[i].words)};
            vector_push(&ring->copies, (struct memory_copy){links[i].address, words});
        }
    }
}

static void gather_chunks(struct ring *ring, const struct wire_header *sample, uint64_t position,
                          struct snapshot *snapshot)
{
    ring->copies.count = 0;
    uint64_t end = ring_end(ring);
    for (uint32_t wanted = sample->count; wanted && position < end;) {
        struct record record = record_at(ring, position);
        position = record.next;
        if (!record.header || record.header->cpu != sample->cpu || record.header->kind == WIRE_WAKE)
            continue;
        if (record.header->kind == WIRE_SAMPLE || record.header->kind == WIRE_REPORT)
            break;
        add_chunk(ring, (const void *)record.header, snapshot);
        wanted--;
    }
    snapshot->copies = ring->copies.items;
    snapshot->copy_count = ring->copies.count;
}

void wire_sample_decode(const struct wire_sample *sample, struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){
        .time = (int64_t)sample->time,
        .pid = sample->pid,
        .tid = sample->tid,
        .cgroups = sample->cgroups,
        .gauge = (enum gauge)sample->gauge,
        .weight = sample->gauge >= GAUGE_EVENT ? (int64_t)sample->weight : 0,
        .kernel_thread = sample->flags & WIRE_KERNEL_THREAD,
        .has_user = sample->flags & WIRE_HAS_USER,
    };
    memcpy(snapshot->thread_name, sample->thread_name, TASK_NAME_SIZE - 1);
    if (!snapshot->has_user)
        return;
    snapshot->image = sample->image;
    snapshot->code_pages = sample->code_pages;
    snapshot->in_syscall = sample->flags & WIRE_IN_SYSCALL;
    snapshot->in_exec = sample->flags & WIRE_IN_EXEC;
    snapshot->foreign_code = sample->flags & WIRE_FOREIGN_CODE;
    snapshot->pc = sample->pc;
    snapshot->resume_pc = sample->resume_pc;
    snapshot->resume_sp = sample->resume_sp;
    snapshot->resume_link = sample->resume_link;
    memcpy(snapshot->registers, sample->registers, sizeof(sample->registers));
}

static struct strbuf *report_of(struct ring *ring, uint16_t cpu)
{
    if (cpu >= ring->reports.count)
        vector_resize(&ring->reports, cpu + 1U);
    return &ring->reports.items[cpu];
}

/* Other CPUs' samples may come between a report and its own, so it cannot stay in the ring. */
static void keep_report(struct ring *ring, const struct wire_chunk *chunk)
{
    struct strbuf *report = report_of(ring, chunk->header.cpu);
    if (!chunk->address)
        strbuf_set_length(report, 0);
    strbuf_add(report, chunk->data, chunk->header.count);
}

static void attach_report(struct ring *ring, const struct wire_sample *sample,
                          struct snapshot *snapshot)
{
    const struct strbuf *report = report_of(ring, sample->header.cpu);
    if (sample->report_size && sample->report_size == report->length) {
        snapshot->report = strbuf_span(report);
        snapshot->token = sample->token;
    }
}

bool ring_peek(struct ring *ring, uint64_t end, struct snapshot *snapshot)
{
    while (!ring_reached(ring, end)) {
        struct record record = record_at(ring, *ring->consumer);
        if (record.busy)
            return false;
        if (record.header && record.header->kind == WIRE_SAMPLE) {
            ring->sample = (const void *)record.header;
            wire_sample_decode(ring->sample, snapshot);
            attach_report(ring, ring->sample, snapshot);
            gather_chunks(ring, record.header, record.next, snapshot);
            return true;
        }
        if (record.header && record.header->kind == WIRE_REPORT)
            keep_report(ring, (const void *)record.header);
        __atomic_store_n(ring->consumer, record.next, __ATOMIC_RELEASE);
    }
    return false;
}

void ring_release(struct ring *ring)
{
    __atomic_store_n(ring->consumer, record_at(ring, *ring->consumer).next, __ATOMIC_RELEASE);
}

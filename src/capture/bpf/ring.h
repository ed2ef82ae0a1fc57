/*
 * Reads snapshots out of the BPF ring, in place. libbpf's reader frees each record before it shows
 * the next, and a snapshot is several records.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"
#include "capture/snapshot.h"

struct wire_sample;

struct ring {
    uint64_t *consumer;
    const uint64_t *producer;
    const char *data;
    size_t size;
    size_t mapped;
    const struct wire_sample *sample; /* that of the snapshot from ring_peek */
    VECTOR(struct memory_copy) copies;
    VECTOR(struct strbuf) reports; /* the latest of each CPU */
};

/* About a second of middling stacks, but no more than a quarter of `max_memory`, unless that is 0.
 */
size_t ring_choose_size(size_t cpus, int64_t period, size_t max_memory);
/* `size` is the map's. A ring that is `{0}`, or whose init failed, can be deinited too. */
MUST_USE struct error *ring_init(struct ring *ring, int map, size_t size);
void ring_deinit(struct ring *ring);

/* The position after the last record that has been begun. */
uint64_t ring_end(const struct ring *ring);
/*
 * The next snapshot before `end`, which stays valid until ring_release. False if there is none, or
 * if it is still being written.
 */
bool ring_peek(struct ring *ring, uint64_t end, struct snapshot *snapshot);
void ring_release(struct ring *ring);
bool ring_reached(const struct ring *ring, uint64_t end);

/* Sets all that a sample holds by itself, and clears the rest. */
void wire_sample_decode(const struct wire_sample *sample, struct snapshot *snapshot);

/*
 * The libFuzzer target of the marker library's records. An input is read as a block, as a lane's
 * state, and as a block again. What comes out must keep the promises of marker_reader.h.
 */
#include "base/log.h"
#include "capture/shim/marker_reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    FROM = 100,
    UNTIL = 1 << 24,
    NOW = 1 << 28,
};

struct totals {
    int64_t counted_until, lost_markers;
};

static void require(bool holds, const char *promise)
{
    if (!holds) {
        log_message("unsound: %s", promise);
        abort();
    }
}

static void check(void *context, struct marker_thread *thread, const struct marker_event *event)
{
    struct totals *totals = context;
    require(event->weight > 0 && event->time >= FROM && event->time <= UNTIL, "an event's bounds");
    require(thread->depth <= MARKER_MAX_DEPTH + 1, "the depth");
    for (uint32_t i = 0; i < thread->depth; i++) {
        size_t length = marker_thread_region(thread, i).length;
        require(length && length <= MARKER_MAX_NAME, "a region's name");
    }
    if (event->gauge == GAUGE_REGION) {
        require(event->time - event->weight >= totals->counted_until, "stretches overlap");
        totals->counted_until = event->time;
    } else if (event->is_lost) {
        totals->lost_markers += event->weight;
        require(totals->lost_markers <= NOW, "more was lost than there was time for");
    } else {
        require(event->name.length && event->name.length <= MARKER_MAX_NAME, "a marker's name");
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct span bytes = {(const char *)data, size};
    struct totals totals = {FROM};
    struct marker_reader reader = {check, &totals, FROM, UNTIL, NOW, .granted = 2 * FROM};
    CLEANUP(marker_thread_deinit) struct marker_thread thread = {.is_unknown = size % 2};
    marker_reader_read(&reader, &thread, bytes);
    marker_reader_settle(&reader, &thread, UNTIL / 2);
    marker_reader_catch_up(&reader, &thread, bytes);
    reader.clock_offset = -FROM;
    marker_reader_read(&reader, &thread, bytes);
    marker_reader_settle(&reader, &thread, NOW);
    return 0;
}

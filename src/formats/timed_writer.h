/* What the writers of timelines share: the Firefox Profiler's format, and trace events. */
#pragma once

#include "base/json_writer.h"
#include "formats/format.h"
#include "profile/timeline_marks.h"

/* What follows a thread's name on the tracks that we add beside its own. */
#define SUFFIX_OF_REGIONS ": regions"
#define SUFFIX_OF_MARKERS ": markers"
#define SUFFIX_OF_WAITS ": waits and GC"

/* Viewers need a number for every process and thread, so those that have none are given one. */
struct lane_ids {
    int64_t pid, tid;
};

/* `{0}` can be deinited. */
struct timed_writer {
    const struct profile *profile;
    size_t column; /* the type that the viewer is to weigh by */
    struct timeline timeline;
    VECTOR(struct lane_ids) ids; /* by lane */
    struct map taken;            /* every pid and tid */
    int64_t last_made_up;
    mark_vector marks;
    struct json_writer json;
    size_t start; /* of our bytes in the output */
};

MUST_USE struct error *timed_writer_init(struct timed_writer *writer, const struct profile *profile,
                                         const struct write_options *options, struct strbuf *out);
void timed_writer_deinit(struct timed_writer *writer);

/* One that no process or thread has. */
int64_t timed_writer_make_id(struct timed_writer *writer);
/* Sets `marks` to the lane's. */
MUST_USE struct error *timed_writer_mark(struct timed_writer *writer, const struct lane *lane);
/* Holds what has been written to MAX_WRITTEN_SIZE. */
MUST_USE struct error *timed_writer_check_size(const struct timed_writer *writer);
/* Writes the lane's name, or else its id, and then `suffix`. */
void timed_writer_add_thread_name(struct timed_writer *writer, const struct lane *lane,
                                  const char *suffix);
/* Writes "GIL", "Wait: disk", "Garbage collection", or the program's own name for it. */
void mark_add_title(const struct mark *mark, struct strbuf *out);

/* Writes `value` over 10 to the `decimals`, exactly. */
void json_add_scaled(struct json_writer *json, int64_t value, int decimals);

MUST_USE struct error *firefox_write(const struct profile *profile,
                                     const struct write_options *options, struct strbuf *out);
MUST_USE struct error *trace_event_write(const struct profile *profile,
                                         const struct write_options *options, struct strbuf *out);

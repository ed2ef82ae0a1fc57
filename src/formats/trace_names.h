/* What a trace's names say: which thread an event is on, and where its code is. */
#pragma once

#include "formats/reader.h"

/* `{0}` has none. Pids and tids are strings of the profile, since a trace may use any text. */
struct trace_threads {
    u64_vector keys; /* by thread: its pid above its tid */
    struct map thread_of_key;

    /* Strings, from metadata events. */
    struct map thread_names;                  /* by thread */
    struct map process_names, process_labels; /* by pid */
};

void trace_threads_deinit(struct trace_threads *threads);
/* The thread's number, from 0 in order of first sight. */
uint32_t trace_threads_add(struct trace_threads *threads, uint32_t pid, uint32_t tid);
/* Each thread's label set, which the caller frees. Call it once all metadata is in. */
RETURNS_MEMORY uint32_t *trace_threads_labels(const struct trace_threads *threads,
                                              struct profile *profile);

/* 0 unless all of `text` is a line number. */
uint32_t trace_parse_line(struct span text);
/* Fills in the file and first line of a Python function, from the name that its tracer gave it. */
void trace_locate_python(struct profile *profile, struct frame *frame);
/* Fills in the file, from a name such as Hermes's `render(app.js:12:5)`. */
void trace_locate_hermes(struct profile *profile, struct frame *frame);

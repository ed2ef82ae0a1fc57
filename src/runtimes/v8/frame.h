/* The frame that is being unwound, and the parts of that work which have files of their own. */
#pragma once

#include "runtimes/v8/v8.h"

struct v8_frame {
    struct v8_reader reader;
    struct walk *walk;
    struct trace *trace;
    uint64_t fp;
    uint64_t marker; /* 0 if that has not been pushed yet */
};

/*
 * Sites; see v8_site_key. `bytecode` is 0 for generated code. This keeps the managed frames from
 * `first` on, which must be those of a function that the walker noted.
 */
void v8_keep_site(const struct v8_frame *frame, uint64_t bytecode, size_t first);
/* If the interpreter's frame is a known site, adds it without its line. */
bool v8_add_interpreted_site(const struct v8_frame *frame, uint64_t bytecode);
/* The hot path: takes a whole run of generated frames whose sites are known, or declines. */
enum step v8_step_through_sites(const struct v8_frame *frame);

/*
 * If V8 cannot map its builtins again from the file, as when that is deleted, it copies them. The
 * binary's address for the frame's program counter, if that is in such a copy; else 0.
 */
uint64_t v8_find_in_copy(const struct v8_frame *frame);

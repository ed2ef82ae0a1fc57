/*
 * The syntax of one line of `perf script`. Every field is optional and none is quoted, so they are
 * told apart by their endings and by the widths to which perf pads them: give these functions lines
 * with their leading blanks. Results point into the line.
 */
#pragma once

#include "base/span.h"

/* "ADDRESS SYMBOL+0xOFFSET (MODULE)", and what the line of the srcline field adds. */
struct perf_frame {
    uint64_t address;
    struct span symbol; /* without its offset */
    struct span module;
    struct span file;
    uint32_t line;
    bool inlined;
};

/* The field by which the others are found. A file keeps to one; the surest comes last. */
enum perf_anchor {
    PERF_ANCHOR_NONE,
    PERF_ANCHOR_EVENT,
    PERF_ANCHOR_TIME,
};

/* "COMM PID/TID [CPU] TIME: PERIOD EVENT: ARGUMENTS FRAME". A number that is absent is -1. */
struct perf_header {
    enum perf_anchor anchor;
    struct span comm;
    int64_t pid, tid, cpu;
    int64_t time; /* nanoseconds on perf's clock, which has no known epoch */
    int64_t period;
    struct span event;
    bool has_arguments;
    bool has_frame; /* samples without a call graph have their one frame here */
    struct perf_frame frame;
};

/* Any line gives a header: at worst, one that is all `comm`. */
void perf_parse_header(struct span line, struct perf_header *header);
bool perf_parse_frame(struct span line, struct perf_frame *frame);
/* A frame whose indentation was lost. Only its module tells it from a header. */
bool perf_parse_unindented_frame(struct span line, struct perf_frame *frame);
/* Adds to `frame` what the line under it says, if that is a source position. */
bool perf_parse_source(struct span line, struct perf_frame *frame);
/* Whether it is one of the PERF_RECORD_ lines of --show-*-events, and how many it says are lost. */
bool perf_parse_sideband(struct span line, int64_t *lost);

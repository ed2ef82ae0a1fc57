/*
 * The types and sample labels of a recording, which formats and analyses may rely on.
 *
 * In a timeline, a sample's `time` is when it ended: its nanoseconds are those that led up to then.
 */
#pragma once

#define TYPE_SAMPLES "samples" /* how many ticks found a thread on a CPU */
#define TYPE_CPU "cpu"
/* Each stack ends in a frame of profile/wait_reason.h. */
#define TYPE_OFFCPU "offcpu"
#define TYPE_WALL "wall" /* the sum of those two */
/*
 * Nanoseconds in a program's own regions. A stack is the regions that were open, as FRAME_MARKER
 * frames, and its value is the time for which no deeper one was. A timeline has a sample for each
 * such stretch.
 */
#define TYPE_REGIONS "regions"
/* A count of a program's own markers. A stack is the open regions, and then the marker's name. */
#define TYPE_MARKERS "markers"

#define SAMPLE_PROCESS "process"
#define SAMPLE_THREAD "thread"
#define SAMPLE_PID "pid" /* a number, like the next */
#define SAMPLE_TID "tid"
#define SAMPLE_TRACE_ID "trace_id" /* 32 digits of lower-case hex */
#define SAMPLE_SPAN_ID "span_id"   /* 16 */
#define SAMPLE_SPAN_NAME "span_name"
#define SAMPLE_REGION "region" /* the innermost one that was open */

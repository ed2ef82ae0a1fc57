/*
 * Markers, regions and spans, for a program that Smolder may profile. Link with -lsmolder-markers,
 * or load libsmolder-markers.so.0 through any language's foreign function interface.
 *
 * Each function concerns the calling thread. None waits, starts a thread or changes errno, and
 * every string is copied before the call returns. Names are UTF-8.
 */
#ifndef SMOLDER_H
#define SMOLDER_H

#ifdef __cplusplus
extern "C" {
#endif

/* Notes that something has happened, inside whichever regions are open. */
void smolder_marker(const char *name);

/* Regions nest. The innermost one is the label `region` of the thread's samples. */
void smolder_region_begin(const char *name);
/* Ends the innermost region. If none is open, that is only counted. */
void smolder_region_end(void);

/*
 * These say which span the thread works for, until it is set again or cleared. `name` may be NULL.
 * They return 0; or -1 if the ids are malformed or all zeros, and then the thread has no span.
 */
/* A W3C header's value: "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01". */
int smolder_span_set(const char *traceparent, const char *name);
/* 32 and 16 digits of hex. */
int smolder_span_set_ids(const char *trace_id, const char *span_id, const char *name);
void smolder_span_clear(void);

/* 1 if markers and regions are being recorded, else 0. It can spare you the making of a name. */
int smolder_listening(void);

#ifdef __cplusplus
}
#endif

#endif

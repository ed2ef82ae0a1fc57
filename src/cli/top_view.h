/* What a live `top` knows, and its three renderings: a screen, a plain report, and JSON. */
#pragma once

#include "analysis/running_top.h"
#include "cli/terminal.h"
#include "recorder/recorder.h"

/* `{0}` can be deinited. */
struct top_view {
    /* Set these directly. */
    const char *title;
    enum top_grouping by;
    enum running_column sort;
    size_t limit; /* 0 for all */
    bool coloured;

    /* Since the start, or the last reset. */
    struct running_top sums[TOP_GROUPING_COUNT];
    struct recorder_counts counts;
    int64_t duration;

    /* The latest interval. */
    struct profile latest; /* filtered */
    size_t column;
    int64_t end, interval;
    int64_t cpu_time; /* before the filters */
};

void top_view_deinit(struct top_view *view);
/* Adds an interval, which is one of the recorder's profiles, and leaves that empty. */
MUST_USE struct error *top_view_add(struct top_view *view, const struct analysis_request *request,
                                    struct profile *profile);
/* Empties the sums. */
void top_view_reset(struct top_view *view);

/* These three need at least one top_view_add. */

void top_view_write_json(const struct top_view *view, struct strbuf *out);
void top_view_write_text(const struct top_view *view, struct strbuf *out);
/* `notice` is one printable line, or empty. */
void top_view_write_screen(const struct top_view *view, struct screen_size size, struct span notice,
                           struct strbuf *out);

/* Durations, sizes, times and counts as people write and read them. Faults are ERROR_USAGE. */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"

/* A whole number from `least` to `most`. */
MUST_USE struct error *parse_integer(const char *text, int64_t least, int64_t most, int64_t *value);
/* "true", "yes" or "1"; "false", "no" or "0". */
MUST_USE struct error *parse_switch(const char *text, bool *value);
/* "500ms", "1.5s", "1h30m", "7d", "2w", or bare seconds; to nanoseconds. */
MUST_USE struct error *parse_duration(const char *text, int64_t *duration);
/* "4MiB", "1.5GB", "64k" (binary), or bare bytes. */
MUST_USE struct error *parse_size(const char *text, int64_t *size);
/* "5%", "0.5%" or a bare "5"; to a share of 1. A bare "0.5" is ambiguous, and refused. */
MUST_USE struct error *parse_percentage(const char *text, double *share);
/* RFC 3339, Unix seconds, "now" or "now-1h"; to nanoseconds since the epoch. */
MUST_USE struct error *parse_time(const char *text, int64_t now, int64_t *time);

/* Short-lived text, returned by value so that it can stand in a printf call. */
struct short_text {
    char text[48];
};

/* "1.25 s", "340 ms" */
struct short_text format_duration(int64_t nanoseconds);
/* "1.50 MiB" */
struct short_text format_size(int64_t bytes);
/* "12,345" */
struct short_text format_count(int64_t count);
/* RFC 3339 in UTC, to the second. */
struct short_text format_time(int64_t time);

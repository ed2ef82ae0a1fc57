/* What is recorded beside CPU time, and the types that it becomes in a profile. */
#pragma once

#include "capture/event_spec.h"
#include "profile/profile.h"

/* `{0}` is CPU time alone. The strings are borrowed. */
struct gauges {
    bool names_cpu; /* or a type that holds it */
    bool waits;
    bool wall;                /* needs `waits` */
    const char *default_type; /* or NULL, for cpu */
    struct event_specs events;
    size_t default_event; /* which of those is the default instead, from 1; or 0 */
};

/*
 * Takes a list such as "cpu,wall", or NULL, once the events are set. The error, an ERROR_USAGE,
 * names the types that there are.
 */
MUST_USE struct error *gauges_parse_types(const char *list, struct gauges *gauges);

/* Gives an empty profile the types that every recording has. */
void gauges_begin_profile(struct profile *profile, int64_t period);

/* Where each gauge's values go in one such profile. */
struct gauge_columns {
    struct profile *profile;
    size_t of[GAUGE_COUNT]; /* 0 until it has one */
    size_t wall;            /* 0 if it has none */
};

/* Adds the types that were asked for. Those of regions and markers come with their first sample. */
struct gauge_columns gauges_add_types(const struct gauges *gauges, struct profile *profile);
/* Adds one of those two types ahead of that. A rate must count the time without samples too. */
void gauge_columns_expect(struct gauge_columns *columns, enum gauge gauge);
/* Adds `count` samples, which together stand for `value`. */
void gauge_columns_add(struct gauge_columns *columns, struct sample sample, enum gauge gauge,
                       uint64_t count, int64_t value);
/* See struct sample_type. */
void gauge_columns_set_grain(const struct gauge_columns *columns, enum gauge gauge, int64_t grain);

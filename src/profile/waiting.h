/*
 * Who waited, and for what.
 *
 * A wait's stack runs from the program's own code through libraries and the kernel, and ends in a
 * reason of wait_reason.h. Its *waiter* is the innermost function that is the program's own, as far
 * as names, files and modules tell; wherever a self is by function, a wait counts as its waiter's.
 */
#pragma once

#include "profile/measure.h"
#include "profile/wait_reason.h"

struct waited {
    uint32_t waiter; /* the stack that ends in that function; 0 if this stack is no wait */
    uint8_t reason;  /* enum wait_reason */
    bool seems_idle; /* by its stack, the thread had nothing to do and was waiting for work */
};

/* Whether it is `offcpu` or `wall`. */
bool type_has_waits(struct span type);

/* By stack id; or NULL if the profile has no wait. The caller frees it. */
struct waited *waits_find(const struct profile *profile);
/* A thread that waits within a named span or a region has work, whatever its stack looks like. */
bool wait_is_idle(const struct waited *waits, const struct profile *profile, struct sample sample);
/* Whether it is the name of a reason's frame. */
bool wait_reason_parse(struct span name, enum wait_reason *reason);
/* "lock", for "[wait: lock]". */
struct span wait_reason_name(enum wait_reason reason);
/* Our name for a collector's frame, V8's or stackprof's. */
bool is_collector_name(struct span name);

/* Amounts by reason. `{0}` is none. */
struct wait_totals {
    int64_t of[WAIT_REASON_COUNT];
};

/* Fills `order` with the reasons that have an amount, the largest first, and returns how many. */
size_t wait_totals_rank(const struct wait_totals *totals,
                        enum wait_reason order[WAIT_REASON_COUNT]);
/* Writes the member "waits", as {"lock": 12, ...}, unless there are none. */
void wait_totals_add_json(const struct wait_totals *totals, const struct measure *measure,
                          struct json_writer *json);
/* Appends "lock 1.20 s, disk 300 ms", with at most that many reasons. */
void wait_totals_add_text(const struct wait_totals *totals, const struct measure *measure,
                          size_t most, struct strbuf *out);

/* What one column of a profile spends on other things than running its own code. */
struct pauses {
    struct wait_totals waits;
    int64_t idle;       /* a part of those */
    int64_t collecting; /* garbage; a collector's waits are in both */
};

struct pauses pauses_of(const struct profile *profile, size_t column);
/* Writes those of the members "waits", "idle" and "gc" that it has. */
void pauses_add_json(const struct pauses *pauses, const struct measure *measure,
                     struct json_writer *json);

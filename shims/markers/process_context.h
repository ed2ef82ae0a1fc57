/* OpenTelemetry's process context (OTEP 4719), which names the keys of thread_context.h. */
#pragma once

#include <stdbool.h>

/*
 * The last two that there can be. Should an SDK publish its own table after ours, readers find
 * these beyond its end and ignore them, where 0 and 1 would get its names.
 */
enum attribute_key {
    KEY_SPAN_NAME = 254,
    KEY_REGION = 255,
};

/* Publishes ours the first time, unless the program has its own. False if so. Keeps errno. */
bool process_context_has_our_keys(void);
/* Withdraws ours if the program has published its own since. Only a rising `round` looks. */
void process_context_review(unsigned round);
/* The child of a fork has none, until the next process_context_has_our_keys. */
void process_context_leave_parent(void);

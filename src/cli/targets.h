/* Running processes, as the commands that take -p name them. */
#pragma once

#include "cli/options.h"
#include "recorder/recorder.h"

/* For a few processes. The agent, which watches all of them all day, has its own. */
#define DEFAULT_FREQUENCY 999

#define FREQUENCY_TEXT_(number) #number
#define FREQUENCY_TEXT(number) FREQUENCY_TEXT_(number)
/* clang-format off */
#define FREQUENCY_FLAG(offset) \
    {"frequency", 'F', OPTION_INTEGER, offset, "HZ", FREQUENCY_TEXT(DEFAULT_FREQUENCY), \
     "Samples a second of CPU time"}
/* clang-format on */

struct target_settings {
    text_vector pids;
    bool no_children;
};

/* --pid and --no-children; fills a struct target_settings. */
extern const struct option_spec target_options[];

MUST_USE struct error *targets_parse(const struct target_settings *settings, u32_vector *pids);
/* Says whether each is a process whose code we may read. */
MUST_USE struct error *targets_check(const u32_vector *pids);
MUST_USE struct error *targets_add(const u32_vector *pids, struct recorder *recorder);

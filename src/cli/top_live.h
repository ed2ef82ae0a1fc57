/* `top -p`: samples running processes, and reports each interval. */
#pragma once

#include "cli/ask.h"
#include "cli/targets.h"

struct live_settings {
    struct target_settings targets;
    int64_t frequency;
    int64_t duration;
    int64_t interval;
    bool interpreter_frames;
};

/* Those beyond target_options; the group is a struct live_settings. */
extern const struct option_spec live_options[];

/* Whether any of the flags differs from its default. */
bool live_settings_are_given(const struct live_settings *settings);
MUST_USE struct error *top_live(const struct ask_settings *asked,
                                const struct live_settings *settings);

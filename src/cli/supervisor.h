/*
 * What the commands that sample have in common: perhaps a command to run, and signals that end the
 * work in good order. Signals meant for the command are passed on to it.
 */
#pragma once

#include "base/vector.h"
#include "cli/child.h"

#define NO_DEADLINE INT64_MAX

/* `{0}` can be deinited. */
struct supervisor {
    bool has_command;
    struct child child;
    sigset_t signals;
    bool saw_ctrl_c;
};

enum wake_reason {
    WAKE_DEADLINE,
    WAKE_SIGNAL, /* we were asked to stop */
    WAKE_COMMAND_ENDED,
};

/* Call it before any thread is started. `command` may be empty; else it waits for child_release. */
MUST_USE struct error *supervisor_init(struct supervisor *supervisor, const text_vector *command);
/* Call it last: if Ctrl-C ended the command, it ends us the same way. */
void supervisor_deinit(struct supervisor *supervisor);

/* `deadline` is on the monotonic clock. */
enum wake_reason supervisor_wait(struct supervisor *supervisor, int64_t deadline);
/* Waits for the command, if there is one, and returns its exit status; else 0. */
int supervisor_finish(struct supervisor *supervisor);

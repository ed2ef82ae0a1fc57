/*
 * The command that we were given to run. It is forked before anything else is set up, so that it
 * inherits nothing of ours, and waits at a gate until we are ready to watch it.
 */
#pragma once

#include <signal.h>

#include "base/error.h"

struct child {
    pid_t pid; /* 0 if there is none, or no longer one */
    const char *program;
    int gate;   /* open until it is let go */
    int status; /* as a shell would report it, once it has been reaped */
    int signal; /* that ended it, if one did */
};

/* `arguments` ends in NULL. The command starts with the signal mask `mask`. */
MUST_USE struct error *child_fork(const char *const *arguments, const sigset_t *mask,
                                  struct child *child);
/* Lets it exec. If it cannot, it is reaped, and `status` is 126 or 127. */
MUST_USE struct error *child_release(struct child *child);
/* True if it has ended. */
bool child_reap(struct child *child);
/* Ends a child that is still at the gate, without running the command. */
void child_cancel(struct child *child);

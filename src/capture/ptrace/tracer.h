/*
 * The process that does all the tracing. It is apart from Smolder, in a session of its own, so that
 * no target ever waits on Smolder: not for its locks, nor while it is stopped by Ctrl-Z. If Smolder
 * is killed, the tracer finishes the samples that it has begun, and exits.
 */
#pragma once

#include <sys/types.h>

#include "capture/ptrace/channel.h"

struct tracer_process {
    pid_t pid;
    struct channel channel;
    bool has_command; /* it is the command's parent, and stays until that ends */
};

MUST_USE struct error *tracer_start(int proc, struct tracer_process *tracer);

/*
 * Like fork, for a command that we may come to sample. Where Yama lets a process trace only its
 * descendants, the tracer is started now, and the command as its child; tracer_start then returns
 * that one. When the command ends so does the tracer, which leaves it to us to be reaped.
 */
pid_t tracer_fork_command(void);

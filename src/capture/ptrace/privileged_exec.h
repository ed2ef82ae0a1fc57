/*
 * The kernel does not give a traced thread the privileges of a set-user-id program, or of one with
 * capabilities. We are attached only for a moment, but an exec can fall in it. Then the thread
 * execs that program again, before its first instruction and without us.
 */
#pragma once

#include "capture/ptrace/task_files.h"

/* The thread has just come back from an exec. */
bool privileged_exec_was_denied(struct task_files *thread);
/* Has it exec again as soon as it is let go. It must be at a stop outside any system call. */
bool privileged_exec_repeat(const struct task_files *thread);

/*
 * What a process is running, and the events that say so. They are worked out from /proc when a
 * sample needs them, by the tracer, since the process may be gone before Smolder could look.
 */
#pragma once

#include "capture/ptrace/tasks.h"

void program_deinit(struct program *program);
/* For a process that Smolder reads for itself: only notes what a later exec would change. */
void program_find(struct traced_process *process);
/* Reports a new process. `parent` is NULL if that is not a target. */
void program_fork(const struct tasks *tasks, struct traced_process *process,
                  const struct traced_process *parent);
/* Reads the thread's `stat`, and reports an exec. False in the middle of one, or of an exit. */
bool program_check_exec(struct tasks *tasks, struct thread *thread);
/*
 * The kernel keeps no count of code that is writable too, as a compiler's is. This has the next
 * check read the mappings if the stack points where there was none of that yet.
 */
void program_check_stack(const struct thread *thread, const struct snapshot *snapshot);
/*
 * Reports new mappings, if there is reason to think that there are any; `pc` is where the thread
 * is, or 0. While it is stopped, only what is both needed and quick is done. True if it reported a
 * file.
 */
bool program_check_mappings(const struct tasks *tasks, const struct thread *thread, uint64_t pc,
                            bool is_stopped);
/*
 * True if it has just begun a program that has had a walker before, which is then reported. A
 * sample taken now would lack the interpreter's frames, and one in a moment will not.
 */
bool program_expects_walker(struct tasks *tasks, struct thread *thread);

/*
 * Samples time off the CPU, and stops no thread that the CPU's samples would not have stopped.
 *
 * A blocked thread is read once for each wait that a look finds it in. Smolder keeps that snapshot
 * for a while, and is then told only how much longer it lasted. /proc shows no stack for a
 * thread in the run queue, so that time goes to its waits if it was woken, and to its samples on
 * the CPU if it was preempted.
 *
 * Nothing here frees a thread, and all of it does nothing unless `tasks.waits.is_counting`.
 */
#pragma once

#include "capture/ptrace/camera.h"

/* Nothing so far is owed. The threads' times must be up to date. */
void waiting_start(struct tasks *tasks);
/* For one that has just been found, and began since the last tick. */
void waiting_add_thread(struct tasks *tasks, struct thread *thread, struct task_times times);
/* `due_at` is when the tick should have begun. With `reads_all`, no thread is left for later. */
void waiting_begin_tick(struct tasks *tasks, int64_t due_at, bool reads_all);
/* Its times have just been read; and its status too, if it had run. */
void waiting_look(struct tasks *tasks, struct camera *camera, struct thread *thread);
/* The same for one that we are attached to, of which nothing has been read. */
void waiting_look_at_held(struct tasks *tasks, struct camera *camera, struct thread *thread);
/* It has just been let go from a stop. `snapshot` is NULL if none was taken. */
void waiting_note_stop(struct tasks *tasks, struct thread *thread, const struct snapshot *snapshot);
/* Ends its threads' waits, before an exec is reported. */
void waiting_end_program(struct tasks *tasks, struct traced_process *process);
/* Closes its books, before it is freed. */
void waiting_remove_thread(struct tasks *tasks, struct thread *thread);
/*
 * Hands on what each thread has so far of its wait, just after a tick that read all. With `is_last`
 * the books are closed, and counting ends.
 */
void waiting_settle(struct tasks *tasks, bool is_last);

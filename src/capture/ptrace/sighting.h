/* Reads a thread's wait through /proc, while the thread may wake at any moment. */
#pragma once

#include "capture/ptrace/camera.h"

enum reading {
    READING_TAKEN,
    READING_MISSED, /* the wait had ended, or did meanwhile */
    READING_FAILED,
};

/* The snapshot lacks only its weight. */
struct sighting {
    struct task_call call;
    struct snapshot snapshot;
};

/* Each needs the thread's times to be up to date, and keeps them so. */

/* Of one that has been blocked since the last look. */
enum reading sighting_take_lasting(struct tasks *tasks, struct camera *camera,
                                   struct thread *thread, struct sighting *sighting);
/*
 * Of one that has just been found blocked.
 *
 * Every wait is missed if a look comes just before its end, however long it was. So to drop those
 * looks would favour long waits. The next wait is just as likely to be of any kind as the one that
 * ended, and has only just begun, so that is read in its place.
 */
enum reading sighting_take(struct tasks *tasks, struct camera *camera, struct thread *thread,
                           struct sighting *sighting);
/* Of one that has been found runnable: likewise its next wait, if it was asleep when we were due.
 */
enum reading sighting_take_woken(struct tasks *tasks, struct camera *camera, struct thread *thread,
                                 struct sighting *sighting);
/* Of a wait that begins in the next moment, which a short one is as likely to do as a long one. */
enum reading sighting_take_new(struct tasks *tasks, struct camera *camera, struct thread *thread,
                               struct sighting *sighting);

/*
 * Stopping a thread for one sample, and letting it go as if nothing had happened.
 *
 * We attach for each sample and detach after it. To stay attached would change the target all the
 * time: each of its signals would wait for us, those that it ignores would begin to interrupt its
 * calls, no debugger could attach, and no set-user-id program would work.
 *
 * A stop is looked at but never reaped. So if we die, the kernel lets the thread go on, and still
 * delivers the signal that it was stopped with.
 */
#pragma once

#include <signal.h>

#include "capture/ptrace/camera.h"

/* Call it once, with SIGCHLD blocked. */
void stops_init(int proc);
/* For a thread that is due a sample and has just been seen running. May free it. */
void stops_begin(struct tasks *tasks, struct camera *camera, struct thread *thread);
/* Deals with what waitid, with WNOWAIT, has said of a thread. */
void stops_handle(struct tasks *tasks, struct camera *camera, const siginfo_t *news);
/* Whether it is still held. An exec or an exit can take a thread from us without a word. */
bool stops_check_hold(struct thread *thread);

/* The one way to start a thread. */
#pragma once

#include <pthread.h>

#include "base/error.h"

/*
 * The thread takes no signals but those of its own faults, and follows the plan of capabilities.h
 * before `run` begins. Its `name` has at most 15 bytes. `niceness` is added to ours, where that is
 * allowed.
 */
MUST_USE struct error *thread_start(const char *name, int niceness, void *(*run)(void *context),
                                    void *context, pthread_t *thread);

/* The tracer's loop: it ticks, answers Smolder, and deals with stops. */
#pragma once

#include "capture/ptrace/channel.h"

/*
 * Returns once Smolder has gone or said so, and no thread is held. If `command` is not 0 it is our
 * child, and then we return when that ends, or when Smolder has gone. All signals must be blocked.
 */
void ticker_run(const struct channel *channel, int proc, uint32_t smolder, uint32_t command);

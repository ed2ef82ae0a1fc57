/* Messages for the person at the terminal, on standard error. Thread-safe. */
#pragma once

#include "base/error.h"

/* Prints "smolder: MESSAGE" as one line, with control characters escaped. */
PRINTF_LIKE(1, 2) void log_message(const char *format, ...);
/* Prints the error, if there is one, and destroys it. */
void log_error(struct error *error);
/*
 * On a terminal, shows a line that the next status or message replaces; elsewhere does nothing.
 */
PRINTF_LIKE(1, 2) void log_status(const char *format, ...);
void log_clear_status(void);

/*
 * Messages about the programs that are profiled. Those come and go, and what is known of them is
 * forgotten, so a process that runs for months would say the same things again and again.
 */
#pragma once

#include "base/macros.h"

enum {
    REMARKS_AN_HOUR = 10, /* of each format */
};

/* From now on, none is repeated, and each format has its ration. Call it before starting threads.
 */
void remarks_ration(void);
/* Until then, it is log_message. Thread-safe. */
PRINTF_LIKE(1, 2) void remark(const char *format, ...);

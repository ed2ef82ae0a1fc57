/* What must hold of the kernel before we load anything into it. */
#pragma once

#include <sys/utsname.h>

#include "base/error.h"

/*
 * Linux 5.19 made reads of user memory from an interrupt take a lock that the interrupted code may
 * hold, which hangs the machine; 6.1.36, 6.3.10 and 6.4 mended it. Probing for that would be the
 * harm itself, so this goes by version. `signature` is Ubuntu's /proc/version_signature, or "".
 */
bool kernel_hangs_on_user_reads(const struct utsname *names, const char *signature);

/* `period` is the time between ticks. */
MUST_USE struct error *kernel_check(int proc, int64_t period);

/* What a process must hold to sample on this kernel, in words for a message. */
const char *kernel_needed_capabilities(int proc);

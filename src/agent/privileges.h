/* The capabilities that the agent keeps once it has started. docs/agent.md says what each is for.
 */
#pragma once

#include "base/macros.h"

struct privilege_needs {
    bool runs_command;
    bool serves;
    const char *folder; /* where it writes, which need not exist yet; or NULL */
};

/* `held` and the result are masks, as in base/capabilities.h. */
uint64_t privileges_to_keep(uint64_t held, const struct privilege_needs *needs);

/* What a key allows, and so what a route needs. */
#pragma once

#include "base/span.h"

enum role {
    ROLE_ADMIN, /* everything; it is 0, so that whatever names no role needs it */
    ROLE_INGEST,
    ROLE_READ,
    ROLE_ANYONE, /* of a route that needs no key; no key has it */
};

/* "admin", "ingest" or "read". */
const char *role_name(enum role role);
/* False if no key can have a role of that name. */
bool role_parse(struct span name, enum role *role);

#include "store/role.h"

static const char *const names[] = {
    [ROLE_ADMIN] = "admin",
    [ROLE_INGEST] = "ingest",
    [ROLE_READ] = "read",
    [ROLE_ANYONE] = "none",
};

const char *role_name(enum role role)
{
    return names[role];
}

bool role_parse(struct span name, enum role *role)
{
    for (enum role known = 0; known < ROLE_ANYONE; known++) {
        if (span_is(name, names[known])) {
            *role = known;
            return true;
        }
    }
    return false;
}

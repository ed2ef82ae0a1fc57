/* What a key allows, and so what a route needs. */
#pragma once

enum role {
    ROLE_ADMIN, /* everything; it is 0, so that whatever names no role needs it */
    ROLE_INGEST,
    ROLE_READ,
    ROLE_ANYONE, /* of a route that needs no key; no key has it */
};

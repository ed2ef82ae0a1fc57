/* A tracing SDK in miniature, written from OTEPs 4719 and 4947 alone. */
#pragma once

#include <stddef.h>

struct sdk {
    /* Publishes the process context, or updates it. `keys` ends in NULL. */
    void (*publish)(const char *service, const char *const *keys);
    /* Points the calling thread's variable at a record; or at nothing. */
    void (*attach)(const void *record);
};

extern const struct sdk sdk;

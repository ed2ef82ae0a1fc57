/* The routes that take profiles. */
#pragma once

#include "base/clock.h"
#include "formats/format.h"
#include "server/http.h"

/* The year 2000. Some profilers count from boot or from their own start, which is no date. */
#define EARLIEST_DATE (946684800 * SECOND)

static inline bool profile_is_dated(const struct profile *profile)
{
    return profile->start >= EARLIEST_DATE && profile->start <= STORE_LATEST_TIME;
}

/* Tighter than for a file, since several uploads are in memory at once. */
extern const struct read_limits upload_read_limits;

/* The label that an upload's parameter sets, or NULL. */
const char *label_key_of(const char *parameter);

MUST_USE struct error *handle_upload(const struct request *request, struct response *response);
/* The same, but `language` is required too. */
MUST_USE struct error *handle_sentinel_upload(const struct request *request,
                                              struct response *response);

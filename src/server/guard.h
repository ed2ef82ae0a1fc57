/*
 * Decides who may use a route. Until it has seen a key, anyone on this machine may. From then on a
 * key is needed, even after the last one is revoked. Thread-safe.
 */
#pragma once

#include "server/routes.h"
#include "store/keys.h"

struct guard;

/* `store` and `keys_file` must outlive it; either may be NULL. A rate of 0 is no limit. */
MUST_USE struct error *guard_create(struct key_store *store, const char *keys_file,
                                    int64_t uploads_per_minute, struct guard **guard);
void guard_destroy(struct guard *guard);

/* Once it is true, it stays so. */
bool guard_asks_for_keys(const struct guard *guard);

/*
 * Judges a request by its headers. With a NULL `route`, any key will do. `caller` is set to a
 * number that stands for the key, and the request's `role` to the key's.
 */
MUST_USE struct error *guard_admit(struct guard *guard, struct request *request,
                                   const struct route *route, struct response *response,
                                   uint64_t *caller);
/* Counts an upload against the caller's rate. */
MUST_USE struct error *guard_count_upload(struct guard *guard, uint64_t caller,
                                          struct response *response);

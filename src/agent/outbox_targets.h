/* The two places that an outbox sends to. Each function is a `send` for struct outbox_options. */
#pragma once

#include "agent/outbox.h"

/* `client` is a struct client. */
MUST_USE struct error *outbox_send_to_server(void *client, const struct parcel *parcel,
                                             struct attempt *attempt);
/* `store` is where a `struct store *` is kept, which must be set before the first post. */
MUST_USE struct error *outbox_send_to_store(void *store, const struct parcel *parcel,
                                            struct attempt *attempt);

#include "agent/outbox_targets.h"

#include "formats/format.h"
#include "recorder/labels.h"
#include "store/store.h"

/* An upload has this long, and more for its size, so that a slow link can still carry it. */
#define LEAST_TIME_LIMIT (10 * SECOND)
#define SLOWEST_BYTES_A_SECOND KiB(16)

struct error *outbox_send_to_server(void *client, const struct parcel *parcel,
                                    struct attempt *attempt)
{
    CLEANUP(strbuf_deinit) struct strbuf target = {0};
    strbuf_add_text(&target, "/api/v1/profiles");
    struct span rest = parcel->labels;
    for (struct span key, value; labels_next(&rest, &key, &value);) {
        CLEANUP(freep) char *name = xasprintf("label.%.*s", (int)key.length, key.data);
        bool is_service = strcmp(name, "label." LABEL_SERVICE) == 0;
        url_add_parameter(&target, is_service ? LABEL_SERVICE : name, value.data);
    }
    struct client limited = *(const struct client *)client;
    limited.time_limit =
        LEAST_TIME_LIMIT + (int64_t)(parcel->profile.length / SLOWEST_BYTES_A_SECOND) * SECOND;
    return client_offer(&limited, strbuf_text(&target), parcel->profile, parcel->key, attempt);
}

struct error *outbox_send_to_store(void *store, const struct parcel *parcel,
                                   struct attempt *attempt UNUSED)
{
    CLEANUP(vector_deinit) series_label_vector labels = {0};
    CLEANUP(arena_deinit) struct arena keys = {0};
    struct span rest = parcel->labels;
    for (struct span key, value; labels_next(&rest, &key, &value);)
        vector_push(&labels,
                    (struct series_label){arena_copy(&keys, key.data, key.length), value.data});
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(format_read(parcel->profile, NULL, NULL, &profile));
    struct upload upload = {&profile,     labels.items, labels.count,
                            parcel->time, parcel->key,  .given_up = &profile};
    struct error *error = store_add(*(struct store **)store, &upload);
    if (error && error->kind != ERROR_SYSTEM)
        error->kind = ERROR_INPUT;
    return error;
}

/* The profiles of one request in someone else's protocol, which are stored all or none. */
#pragma once

#include "base/pb_json.h"
#include "server/http.h"

#define BATCH_MAX_PROFILES 4096
#define BATCH_MAX_MEMORY MiB(256)
/* What Pyroscope's protocols call LABEL_SERVICE. */
#define LABEL_SERVICE_NAME "service_name"

struct batch_item {
    struct profile profile;
    series_label_vector labels;
};

/* `{0}` is an empty one. */
struct batch {
    VECTOR(struct batch_item) items;
    struct arena texts;
    size_t inflated; /* bytes, so far */
};

void batch_deinit(struct batch *batch);

/*
 * Unknown JSON keys are passed over, so a misspelt one would lose profiles in silence. `path` has
 * the keys that lead to them, and ends in NULL. An object on it that lacks its key and has an
 * unknown one is refused. Call it once rpc_read has accepted the request.
 */
MUST_USE struct error *batch_check_json(const struct request *request,
                                        const struct pb_member *message, const char *const *path);

/* Adds an empty item, which is valid until the next is added. */
MUST_USE struct error *batch_add(struct batch *batch, struct batch_item **item);
/* Holds the batch to its limit on memory. Call it whenever an item has grown. */
MUST_USE struct error *batch_check_size(const struct batch *batch);
/* Undoes compression, if there is any, within one limit for the whole batch. */
MUST_USE struct error *batch_inflate(struct batch *batch, struct span *bytes,
                                     struct strbuf *storage);

/*
 * Appends a copy of a label to `labels`; the copy lasts as long as the batch. LABEL_SERVICE_NAME
 * becomes LABEL_SERVICE, and a key that begins with "__", being the sender's own, is left out.
 */
MUST_USE struct error *batch_add_label(struct batch *batch, struct span key, struct span value,
                                       series_label_vector *labels);

/* A profile belongs to its own start if that is a date, and otherwise to `time`. */
MUST_USE struct error *batch_store(const struct batch *batch, const struct request *request,
                                   int64_t time);

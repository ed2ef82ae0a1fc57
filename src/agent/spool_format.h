/*
 * The bytes of a batch: the profiles of one interval, ready to be sent. A spool file holds one.
 * docs/spool.md has the layout. Any change to it needs a new SPOOL_VERSION.
 */
#pragma once

#include "base/error.h"
#include "base/strbuf.h"
#include "base/vector.h"

enum {
    SPOOL_VERSION = 1,
    SPOOL_HEADER_SIZE = 44,
};

/* One profile, with all that its upload needs. Borrowed. */
struct parcel {
    const char *key;    /* makes it count once, however often it is sent */
    struct span labels; /* as in recorder/labels.h; a repeated key takes its last value */
    int64_t time;
    uint64_t samples;
    struct span profile; /* pprof */
};

typedef VECTOR(struct parcel) parcel_vector;

struct batch_header {
    uint32_t profiles;
    uint64_t samples;
    uint64_t size; /* of the whole batch */
    uint32_t checksum;
};

/* `batch` starts empty. After the last parcel, of one or more, seal it. */
void spool_batch_add(struct strbuf *batch, const struct parcel *parcel);
void spool_batch_seal(struct strbuf *batch);

/* Needs only the first bytes. A later version is ERROR_UNSUPPORTED, and damage ERROR_INPUT. */
MUST_USE struct error *spool_batch_read_header(struct span bytes, struct batch_header *header);
/* Checks all of it. `parcels` must be empty, and they point into `bytes`. */
MUST_USE struct error *spool_batch_read(struct span bytes, parcel_vector *parcels);

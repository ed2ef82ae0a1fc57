/* One upload, as the memory store keeps it. Once made it never changes, so it needs no lock. */
#pragma once

#include "store/backend.h"
#include "store/digest.h"

/* One of its types. */
struct kept_column {
    const struct kept_upload *upload;
    const char *type;
    const char *unit;
    struct digest digest;
    /* What a merge of it alone would give. Only its values, and perhaps its samples, are its own.
     */
    struct profile profile;
    struct sample_type sample_type;
};

struct kept_upload {
    struct profile tables;   /* which the columns share */
    struct profile timeline; /* see kept_timeline.h */
    VECTOR(struct kept_column) columns;
    series_label_vector labels;
    struct default_type default_type;
    bool has_ids; /* of traces or spans */
    size_t size;  /* in bytes */
    struct arena texts;
};

/* Takes over the upload's profile if that is allowed, and else copies it. */
struct kept_upload *kept_upload_create(const struct checked_upload *upload);
void kept_upload_destroy(struct kept_upload *kept);

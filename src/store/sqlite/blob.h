/* What blobs are made of: varints inside a checksummed zstd frame; and a series' labels. */
#pragma once

#include "base/cursor.h"
#include "base/protobuf.h"
#include "store/store.h"

/* Zigzag: 0, -1, 1, -2 become 0, 1, 2, 3. */
static inline void blob_add_signed(struct strbuf *out, int64_t number)
{
    pb_add_varint(out, (uint64_t)number << 1 ^ -(uint64_t)(number < 0));
}

static inline int64_t blob_read_signed(struct cursor *cursor)
{
    uint64_t number = cursor_uleb(cursor);
    return (int64_t)(number >> 1 ^ -(number & 1));
}

/* Keeps zstd's state and a buffer from one blob to the next. `{0}` is a new one. */
struct packer {
    struct ZSTD_CCtx_s *compressor;
    struct ZSTD_DCtx_s *decompressor;
    struct strbuf buffer;
};

/* Leaves it usable. */
void packer_deinit(struct packer *packer);
/* The results of both are valid until the packer's next use. */
MUST_USE struct error *packer_pack(struct packer *packer, struct span plain, struct span *packed);
MUST_USE struct error *packer_unpack(struct packer *packer, struct span packed, struct span *plain);

/* Each key and each value, followed by a NUL. */
void blob_add_labels(struct strbuf *out, const series_label_vector *labels);
/* Replaces the contents of `labels` with pointers into `blob`. */
MUST_USE struct error *blob_read_labels(struct span blob, series_label_vector *labels);

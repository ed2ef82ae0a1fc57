#include "store/sqlite/blob.h"

#include <zstd.h>

#include "store/sqlite/database.h"

/* Below SQLite's own limit, and low enough that a damaged header cannot exhaust memory. */
#define MAX_PLAIN_SIZE MiB(900)

void packer_deinit(struct packer *packer)
{
    ZSTD_freeCCtx(MOVE(packer->compressor));
    ZSTD_freeDCtx(MOVE(packer->decompressor));
    strbuf_deinit(&packer->buffer);
}

struct error *packer_pack(struct packer *packer, struct span plain, struct span *packed)
{
    if (plain.length > MAX_PLAIN_SIZE)
        return error_create(ERROR_TOO_LARGE, "the profile takes more than %d MiB to store",
                            (int)(MAX_PLAIN_SIZE / MiB(1)));
    if (!packer->compressor && !(packer->compressor = ZSTD_createCCtx()))
        return error_create(ERROR_SYSTEM, "no memory to compress with");
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
    size_t capacity = ZSTD_compressBound(plain.length);
    char *room = strbuf_reserve(&packer->buffer, capacity);
    size_t size = ZSTD_compress2(packer->compressor, room, capacity, plain.data, plain.length);
    if (ZSTD_isError(size))
        return error_create(ERROR_SYSTEM, "cannot compress: %s", ZSTD_getErrorName(size));
    *packed = (struct span){room, size};
    return NULL;
}

struct error *packer_unpack(struct packer *packer, struct span packed, struct span *plain)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed.data, packed.length);
    if (size > MAX_PLAIN_SIZE)
        return error_damaged("a blob has no valid header");
    if (!packer->decompressor && !(packer->decompressor = ZSTD_createDCtx()))
        return error_create(ERROR_SYSTEM, "no memory to decompress with");
    char *room = strbuf_reserve(&packer->buffer, size);
    if (ZSTD_decompressDCtx(packer->decompressor, room, size, packed.data, packed.length) != size)
        return error_damaged("a blob does not decompress");
    *plain = (struct span){room, size};
    return NULL;
}

void blob_add_labels(struct strbuf *out, const series_label_vector *labels)
{
    vector_for_each(label, labels) {
        strbuf_add(out, label->key, strlen(label->key) + 1);
        strbuf_add(out, label->value, strlen(label->value) + 1);
    }
}

struct error *blob_read_labels(struct span blob, series_label_vector *labels)
{
    labels->count = 0;
    struct cursor cursor = cursor_of(blob);
    while (cursor_left(&cursor)) {
        struct series_label label;
        label.key = cursor_string(&cursor).data;
        label.value = cursor_string(&cursor).data;
        vector_push(labels, label);
    }
    return cursor.failed ? error_damaged("a series' labels are cut short") : NULL;
}

#include "base/compress.h"

#include <libdeflate.h>
#include <zstd.h>
#include <zstd_errors.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/units.h"

/* Profiles are written on the recorder's CPU budget, and higher levels gain little on them. */
#define GZIP_LEVEL 2
#define DEFLATE_MAX_RATIO 1032

DEFINE_POINTER_CLEANUP(struct libdeflate_compressor, libdeflate_free_compressor)
DEFINE_POINTER_CLEANUP(struct libdeflate_decompressor, libdeflate_free_decompressor)
DEFINE_POINTER_CLEANUP(ZSTD_DCtx, ZSTD_freeDCtx)

void gzip_compress(struct span bytes, struct strbuf *out)
{
    CLEANUP(libdeflate_free_compressorp)
    struct libdeflate_compressor *compressor = allocated(libdeflate_alloc_compressor(GZIP_LEVEL));
    size_t bound = libdeflate_gzip_compress_bound(compressor, bytes.length);
    char *room = strbuf_reserve(out, bound);
    size_t size = libdeflate_gzip_compress(compressor, bytes.data, bytes.length, room, bound);
    strbuf_set_length(out, out->length + size);
}

static bool is_gzip(struct span bytes)
{
    return span_starts_with(bytes, "\x1f\x8b");
}

static bool is_zstd(struct span bytes)
{
    struct cursor cursor = cursor_of(bytes);
    uint32_t magic = cursor_u32(&cursor);
    return magic == ZSTD_MAGICNUMBER ||
           (magic & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

bool is_compressed(struct span bytes)
{
    return is_gzip(bytes) || is_zstd(bytes);
}

static struct error *too_large(size_t limit)
{
    return error_create(ERROR_TOO_LARGE, "it inflates to more than the limit of %s",
                        format_size((int64_t)limit).text);
}

/* The last member states its size at the very end; that is only a first guess, since it may lie. */
static size_t guess_gzip_size(struct span bytes)
{
    struct cursor trailer = cursor_at(bytes, bytes.length - MIN(bytes.length, 4));
    size_t stated = cursor_u32(&trailer);
    return MAX(MIN(stated, bytes.length * DEFLATE_MAX_RATIO), KiB(4));
}

/* Tape archivers and block devices pad a file with zeros. */
static bool is_padding(struct span bytes)
{
    for (size_t i = 0; i < bytes.length; i++) {
        if (bytes.data[i])
            return false;
    }
    return true;
}

static struct error *gzip_decompress(struct span bytes, size_t limit, struct strbuf *out)
{
    CLEANUP(libdeflate_free_decompressorp)
    struct libdeflate_decompressor *decompressor = allocated(libdeflate_alloc_decompressor());
    size_t allowed = limit;
    size_t room = guess_gzip_size(bytes);
    for (struct span rest = bytes; !is_padding(rest);) {
        room = MIN(room, allowed);
        size_t taken;
        size_t made;
        enum libdeflate_result result = libdeflate_gzip_decompress_ex(
            decompressor, rest.data, rest.length, strbuf_reserve(out, room), room, &taken, &made);
        strbuf_set_length(out, out->length + (result == LIBDEFLATE_SUCCESS ? made : 0));
        if (result == LIBDEFLATE_SUCCESS) {
            allowed -= made;
            rest = (struct span){rest.data + taken, rest.length - taken};
        } else if (result != LIBDEFLATE_INSUFFICIENT_SPACE) {
            return error_create(ERROR_INPUT, "the gzip data from byte %zu is cut short or damaged",
                                bytes.length - rest.length);
        } else if (room == allowed) {
            return too_large(limit);
        } else {
            room *= 4;
        }
    }
    return NULL;
}

/* In one call, since the streaming decoder would add a window of the sender's choosing. */
static struct error *zstd_decompress(struct span bytes, size_t limit, struct strbuf *out)
{
    CLEANUP(ZSTD_freeDCtxp) ZSTD_DCtx *context = allocated(ZSTD_createDCtx());
    for (size_t room = bytes.length * 8 + KiB(64);; room *= 4) {
        room = MIN(room, limit);
        size_t made =
            ZSTD_decompressDCtx(context, strbuf_reserve(out, room), room, bytes.data, bytes.length);
        strbuf_set_length(out, out->length + (ZSTD_isError(made) ? 0 : made));
        if (!ZSTD_isError(made))
            return NULL;
        if (ZSTD_getErrorCode(made) != ZSTD_error_dstSize_tooSmall)
            return error_create(ERROR_INPUT, "the zstd data is cut short or damaged (%s)",
                                ZSTD_getErrorName(made));
        if (room == limit)
            return too_large(limit);
    }
}

struct error *decompress(struct span bytes, size_t limit, struct strbuf *out)
{
    if (is_gzip(bytes))
        return gzip_decompress(bytes, limit, out);
    if (is_zstd(bytes))
        return zstd_decompress(bytes, limit, out);
    return error_create(ERROR_INPUT, "the data is neither gzip nor zstd");
}

#include "binary/inflate.h"

#include <elf.h>
#include <libdeflate.h>
#include <lzma.h>
#include <zstd.h>

#include "base/cursor.h"
#include "base/strbuf.h"
#include "binary/allowance.h"

#ifndef ELFCOMPRESS_ZSTD
#define ELFCOMPRESS_ZSTD 2
#endif

/* A format of our own, beside those of ELF. */
#define BARE_DEFLATE (UINT64_C(1) << 32)

/* The best that deflate can do. Debug information comes nowhere near it in any format. */
#define RATIO_LIMIT 1032

static bool inflate_zlib(struct span input, bool is_bare, char *output, size_t size)
{
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    if (!decompressor)
        return false;
    enum libdeflate_result result =
        (is_bare ? libdeflate_deflate_decompress : libdeflate_zlib_decompress)(
            decompressor, input.data, input.length, output, size, NULL);
    libdeflate_free_decompressor(decompressor);
    return result == LIBDEFLATE_SUCCESS;
}

static bool inflate_zstd(struct span input, char *output, size_t size)
{
    return ZSTD_decompress(output, size, input.data, input.length) == size;
}

static struct inflated inflate_rest(struct cursor *cursor, uint64_t format, uint64_t size)
{
    struct span input = cursor_bytes(cursor, cursor_left(cursor));
    if (cursor->failed || size > MIN(INFLATED_SIZE_LIMIT, allowance_get()) ||
        size / RATIO_LIMIT > input.length)
        return (struct inflated){0};
    /* Not xmalloc: we can do without a section that does not fit. */
    char *output = malloc(size + 1);
    if (output && ((format == ELFCOMPRESS_ZLIB && inflate_zlib(input, false, output, size)) ||
                   (format == BARE_DEFLATE && inflate_zlib(input, true, output, size)) ||
                   (format == ELFCOMPRESS_ZSTD && inflate_zstd(input, output, size)))) {
        output[size] = '\0';
        return (struct inflated){output, size};
    }
    free(output);
    return (struct inflated){0};
}

uint64_t inflate_stated_size(struct span section, bool is_flagged)
{
    struct cursor cursor = cursor_at(section, is_flagged ? offsetof(Elf64_Chdr, ch_size) : 4);
    return is_flagged ? cursor_u64(&cursor) : __builtin_bswap64(cursor_u64(&cursor));
}

struct inflated inflate_section(struct span section)
{
    struct cursor cursor = cursor_of(section);
    Elf64_Chdr header;
    cursor_read(&cursor, &header, sizeof(header));
    return inflate_rest(&cursor, header.ch_type, header.ch_size);
}

struct inflated inflate_zdebug_section(struct span section)
{
    struct cursor cursor = cursor_of(section);
    if (!span_is(cursor_bytes(&cursor, 4), "ZLIB"))
        return (struct inflated){0};
    uint64_t size = __builtin_bswap64(cursor_u64(&cursor));
    return inflate_rest(&cursor, ELFCOMPRESS_ZLIB, size);
}

struct inflated inflate_bare(struct span input, uint64_t size)
{
    struct cursor cursor = cursor_of(input);
    return inflate_rest(&cursor, BARE_DEFLATE, size);
}

struct inflated inflate_mini_debug_info(struct span section)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, MINI_DEBUG_INFO_LIMIT, 0);
    stream.next_in = (const uint8_t *)section.data;
    stream.avail_in = section.length;

    CLEANUP(strbuf_deinit) struct strbuf output = {0};
    while (result == LZMA_OK && output.length < MIN(MINI_DEBUG_INFO_LIMIT, allowance_get())) {
        stream.avail_out = KiB(64);
        stream.next_out = (uint8_t *)strbuf_reserve(&output, stream.avail_out);
        result = lzma_code(&stream, LZMA_FINISH);
        strbuf_set_length(&output, stream.total_out);
    }
    lzma_end(&stream);
    if (result != LZMA_STREAM_END)
        return (struct inflated){0};
    size_t length = output.length;
    return (struct inflated){strbuf_detach(&output), length};
}

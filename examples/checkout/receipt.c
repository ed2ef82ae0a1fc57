#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

#include "checkout.h"

static void print_amount(FILE *out, const char *label, long quantity, long cents)
{
    fprintf(out, "%2ld x %-28s %6ld.%02ld\n", quantity, label, cents / 100, cents % 100);
}

static void print_order(FILE *out, const struct order *order)
{
    for (size_t i = 0; i < order->line_count; i++) {
        const struct line *line = &order->lines[i];
        print_amount(out, line->product->title, line->quantity, line->cents);
    }
    print_amount(out, "Paid by voucher", 1, order->voucher);
    print_amount(out, "Tax", 1, order->tax);
    print_amount(out, "Total", 1, order->total);
}

/* A reference number that is unlikely to repeat. It is no signature. */
static uint64_t hash_receipt(const char *text, size_t length)
{
    uint64_t hash = length;
    for (size_t i = 0; i < length; i++) {
        hash = (hash ^ (unsigned char)text[i]) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 29;
    }
    return hash;
}

static bool compress_receipt(char *text, size_t length, struct receipt *receipt)
{
    z_stream stream = {
        .next_in = (unsigned char *)text,
        .avail_in = length,
        .next_out = receipt->gzip,
        .avail_out = sizeof(receipt->gzip),
    };
    const int gzip_window = 16 + MAX_WBITS;
    if (deflateInit2(&stream, 1, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) != Z_OK)
        return false;
    bool whole = deflate(&stream, Z_FINISH) == Z_STREAM_END;
    receipt->length = stream.total_out;
    deflateEnd(&stream);
    return whole;
}

bool make_receipt(const struct order *order, struct receipt *receipt)
{
    char *text = NULL;
    size_t length = 0;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        return false;
    print_order(out, order);
    if (fflush(out) == 0)
        fprintf(out, "Reference %016" PRIx64 "\n", hash_receipt(text, length));
    bool made = fclose(out) == 0 && compress_receipt(text, length, receipt);
    free(text);
    return made;
}

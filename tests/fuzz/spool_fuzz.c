/*
 * The libFuzzer target of the spool's format. An input is read as it is, and again with its size
 * and checksums mended, which no mutation would pass. What is accepted must be written back the
 * same.
 */
#include <libdeflate.h>

#include "agent/spool_format.h"
#include "base/log.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(struct span bytes)
{
    CLEANUP(vector_deinit) parcel_vector parcels = {0};
    CLEANUP(error_destroyp) struct error *error = spool_batch_read(bytes, &parcels);
    if (error)
        return;
    CLEANUP(strbuf_deinit) struct strbuf again = {0};
    vector_for_each(parcel, &parcels)
        spool_batch_add(&again, parcel);
    spool_batch_seal(&again);
    if (!span_equal(strbuf_span(&again), bytes)) {
        log_message("unsound: a batch is written back differently");
        abort();
    }
}

static void put_checksum(char *bytes, size_t at, size_t from, size_t to)
{
    uint32_t checksum = libdeflate_crc32(0, bytes + from, to - from);
    memcpy(bytes + at, &checksum, sizeof(checksum));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check((struct span){(const char *)data, size});
    if (size < SPOOL_HEADER_SIZE)
        return 0;
    CLEANUP(freep) char *mended = xmalloc(size);
    memcpy(mended, data, size);
    memcpy(mended + 28, &(uint64_t){size}, 8);
    put_checksum(mended, 12, 0, 12);
    put_checksum(mended, 36, SPOOL_HEADER_SIZE, size);
    put_checksum(mended, 40, 16, 40);
    check((struct span){mended, size});
    return 0;
}

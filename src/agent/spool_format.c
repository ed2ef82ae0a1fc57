#include "agent/spool_format.h"

#include <inttypes.h>
#include <libdeflate.h>

#include "base/cursor.h"

#define MAGIC "SMOLSPL\n"
/* The magic, the version and their checksum, which every version begins with. */
#define PREAMBLE_SIZE 16
/* Far above any real count, and low enough that no sum of them overflows. */
#define MOST_SAMPLES (UINT64_C(1) << 40)

static uint32_t checksum(const char *bytes, size_t length)
{
    return libdeflate_crc32(0, bytes, length);
}

/* Little-endian, as every host is. */
static void add_number(struct strbuf *out, uint64_t value, size_t size)
{
    strbuf_add(out, &value, size);
}

void spool_batch_add(struct strbuf *batch, const struct parcel *parcel)
{
    if (!batch->length)
        strbuf_add(batch, (char[SPOOL_HEADER_SIZE]){0}, SPOOL_HEADER_SIZE);
    add_number(batch, (uint64_t)parcel->time, 8);
    add_number(batch, parcel->samples, 8);
    strbuf_add(batch, parcel->key, strlen(parcel->key) + 1);
    add_number(batch, parcel->labels.length, 4);
    strbuf_add_span(batch, parcel->labels);
    add_number(batch, parcel->profile.length, 4);
    strbuf_add_span(batch, parcel->profile);
}

static struct parcel read_parcel(struct cursor *cursor)
{
    struct parcel parcel;
    parcel.time = (int64_t)cursor_u64(cursor);
    parcel.samples = cursor_u64(cursor);
    parcel.key = cursor_string(cursor).data;
    parcel.labels = cursor_bytes(cursor, cursor_u32(cursor));
    parcel.profile = cursor_bytes(cursor, cursor_u32(cursor));
    return parcel;
}

void spool_batch_seal(struct strbuf *batch)
{
    uint64_t profiles = 0;
    uint64_t samples = 0;
    struct cursor cursor = cursor_at(strbuf_span(batch), SPOOL_HEADER_SIZE);
    for (; cursor_left(&cursor); profiles++)
        samples += read_parcel(&cursor).samples;
    CLEANUP(strbuf_deinit) struct strbuf header = {0};
    strbuf_add_text(&header, MAGIC);
    add_number(&header, SPOOL_VERSION, 4);
    add_number(&header, checksum(header.data, header.length), 4);
    add_number(&header, profiles, 4);
    add_number(&header, samples, 8);
    add_number(&header, batch->length, 8);
    add_number(&header,
               checksum(batch->data + SPOOL_HEADER_SIZE, batch->length - SPOOL_HEADER_SIZE), 4);
    add_number(&header, checksum(header.data + PREAMBLE_SIZE, header.length - PREAMBLE_SIZE), 4);
    memcpy(batch->data, header.data, SPOOL_HEADER_SIZE);
}

struct error *spool_batch_read_header(struct span bytes, struct batch_header *header)
{
    if (!span_starts_with(bytes, MAGIC))
        return error_create(ERROR_INPUT, "it does not begin as a spool file does");
    struct cursor cursor = cursor_at(bytes, strlen(MAGIC));
    uint32_t version = cursor_u32(&cursor);
    uint32_t stated = cursor_u32(&cursor);
    TRY(cursor_check(&cursor, "its header"));
    /* Checked apart, so that a flipped bit does not pass for a later version. */
    if (!version || stated != checksum(bytes.data, PREAMBLE_SIZE - 4))
        return error_create(ERROR_INPUT, "its version is damaged");
    if (version > SPOOL_VERSION)
        return error_create(ERROR_UNSUPPORTED,
                            "it is of version %" PRIu32 ", and this release reads %d", version,
                            SPOOL_VERSION);
    struct batch_header found;
    found.profiles = cursor_u32(&cursor);
    found.samples = cursor_u64(&cursor);
    found.size = cursor_u64(&cursor);
    found.checksum = cursor_u32(&cursor);
    stated = cursor_u32(&cursor);
    TRY(cursor_check(&cursor, "its header"));
    if (stated != checksum(bytes.data + PREAMBLE_SIZE, SPOOL_HEADER_SIZE - PREAMBLE_SIZE - 4) ||
        !found.profiles || found.profiles > found.size || found.samples > MOST_SAMPLES)
        return error_create(ERROR_INPUT, "its header is damaged");
    *header = found;
    return NULL;
}

/* The key goes into an HTTP header, and labels are read as C strings. */
static bool is_sound(const struct parcel *parcel)
{
    static const char in_keys[] = "0123456789abcdefghijklmnopqrstuvwxyz-";
    struct span labels = parcel->labels;
    return *parcel->key && !parcel->key[strspn(parcel->key, in_keys)] &&
           (!labels.length || !labels.data[labels.length - 1]) && parcel->samples <= MOST_SAMPLES;
}

struct error *spool_batch_read(struct span bytes, parcel_vector *parcels)
{
    struct batch_header header = {0};
    TRY(spool_batch_read_header(bytes, &header));
    if (header.size != bytes.length)
        return error_create(ERROR_INPUT, "it has %zu bytes, and should have %" PRIu64, bytes.length,
                            header.size);
    if (header.checksum !=
        checksum(bytes.data + SPOOL_HEADER_SIZE, bytes.length - SPOOL_HEADER_SIZE))
        return error_create(ERROR_INPUT, "its checksum is wrong");
    uint64_t samples = 0;
    struct cursor cursor = cursor_at(bytes, SPOOL_HEADER_SIZE);
    while (cursor_left(&cursor)) {
        struct parcel parcel = read_parcel(&cursor);
        if (!cursor.failed && !is_sound(&parcel))
            cursor_fail(&cursor);
        TRY(cursor_check(&cursor, "a profile"));
        samples += parcel.samples;
        vector_push(parcels, parcel);
    }
    if (parcels->count != header.profiles || samples != header.samples)
        return error_create(ERROR_INPUT, "its header does not match its profiles");
    return NULL;
}

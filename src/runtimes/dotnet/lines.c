#include "runtimes/dotnet/lines.h"

#include "base/search.h"
#include "runtimes/dotnet/pe.h"

enum {
    DOCUMENT_NAME = 0,
    DEBUG_DOCUMENT = 0,
    DEBUG_POINTS = 1,

    MAX_SIZES_SIZE = 32,
    MAX_BOUNDS_SIZE = 256 << 10,
    /* IL offsets are stored plus 3, after these. */
    IL_EPILOGUE = 0,
    IL_PROLOGUE = 1,
    IL_NONE = 2,
    IL_FIRST = 3,
    SOURCE_BITS = 2,
};

bool pdb_has_id(const struct metadata *pdb, struct span id)
{
    struct cursor own = extent_at(pdb->pdb, 0, GUID_SIZE);
    return id.length && span_equal(cursor_bytes(&own, GUID_SIZE), id);
}

static bool add_document(struct metadata *pdb, uint32_t document, struct strbuf *path)
{
    struct cursor parts =
        metadata_blob(pdb, metadata_cell(pdb, TABLE_DOCUMENT, document, DOCUMENT_NAME));
    char separator = (char)cursor_u8(&parts);
    for (bool is_first = true; cursor_left(&parts) && path->length <= FUNCTION_MAX_TEXT;
         is_first = false) {
        if (separator && !is_first)
            strbuf_add_char(path, separator);
        struct cursor part = metadata_blob(pdb, blob_unsigned(&parts));
        if (part.failed)
            return false;
        strbuf_add_span(path, cursor_bytes(&part, cursor_left(&part)));
    }
    return !parts.failed && !pdb->failed;
}

bool pdb_read_method(struct metadata *pdb, uint32_t method, struct function_draft *source)
{
    pdb->failed = false;
    uint32_t document = metadata_cell(pdb, TABLE_METHOD_DEBUG, method, DEBUG_DOCUMENT);
    struct cursor points =
        metadata_blob(pdb, metadata_cell(pdb, TABLE_METHOD_DEBUG, method, DEBUG_POINTS));
    blob_unsigned(&points); /* the signature of its locals */
    if (!document)
        document = blob_unsigned(&points);

    uint32_t home = 0; /* a frame has one file: that of the first line */
    uint32_t offset = 0;
    uint32_t line = 0;
    for (bool is_first = true; cursor_left(&points); is_first = false) {
        uint32_t advance = blob_unsigned(&points);
        if (!advance && !is_first) {
            document = blob_unsigned(&points);
            continue;
        }
        offset += advance;
        uint32_t height = blob_unsigned(&points);
        /* The compiler's own code is a point with no size, and counts as the line before it. */
        if (!blob_unsigned(&points) && !height)
            continue;
        line += home ? (uint32_t)blob_signed(&points) : blob_unsigned(&points);
        blob_unsigned(&points); /* the column */
        home = home ? home : document;
        if (document == home && (!source->start_line || line < source->start_line))
            source->start_line = line;
        function_draft_add_line(source, offset, document == home ? line : 0);
    }
    return home && !points.failed && add_document(pdb, home, &source->file);
}

static uint32_t find_line(const struct function_draft *source, uint32_t offset)
{
    size_t after = COUNT_LEADING(i, source->lines.count, source->lines.items[i].position <= offset);
    return after ? source->lines.items[after - 1].line : source->start_line;
}

/* The lowest bit of a byte comes first. */
struct bit_reader {
    struct cursor bytes;
    uint64_t held;
    unsigned count;
};

static uint32_t read_bits(struct bit_reader *reader, unsigned count)
{
    for (; reader->count < count; reader->count += 8)
        reader->held |= (uint64_t)cursor_u8(&reader->bytes) << reader->count;
    uint64_t value = reader->held & ((UINT64_C(1) << count) - 1);
    reader->held >>= count;
    reader->count -= count;
    return (uint32_t)value;
}

/* Three bits to a nibble, the highest first. The fourth bit says that more follow. */
static uint32_t read_nibbles(struct bit_reader *reader)
{
    uint32_t value = 0;
    for (unsigned bits = 0; bits < 32; bits += 3) {
        uint32_t nibble = read_bits(reader, 4);
        value = value << 3 | (nibble & 7);
        if (!(nibble & 8))
            return value;
    }
    cursor_fail(&reader->bytes);
    return 0;
}

static struct cursor find_entries(struct extent bytes)
{
    struct bit_reader sizes = {extent_from(bytes, 0, MAX_SIZES_SIZE)};
    uint32_t size = read_nibbles(&sizes);
    uint64_t skipped = 0;
    /* A profiler has rewritten the IL, and bounds in the original follow those in the new. */
    if (size == UINT32_MAX) {
        skipped = read_nibbles(&sizes);
        size = read_nibbles(&sizes);
    }
    read_nibbles(&sizes); /* of the variables */
    if (size > MAX_BOUNDS_SIZE)
        cursor_fail(&sizes.bytes);
    return sizes.bytes.failed ? sizes.bytes
                              : extent_at(bytes, cursor_offset(&sizes.bytes) + skipped, size);
}

void bounds_add_lines(struct bounds bounds, const struct function_draft *source,
                      struct function_draft *draft)
{
    struct bit_reader reader = {find_entries(bounds.bytes)};
    uint32_t count = read_nibbles(&reader);
    unsigned advance_bits = 0;
    unsigned il_bits = 0;
    if (bounds.is_packed) {
        advance_bits = read_nibbles(&reader) + 1;
        il_bits = read_nibbles(&reader) + 1;
        if (advance_bits > 32 || il_bits > 32)
            return;
        reader = (struct bit_reader){reader.bytes};
    }
    for (uint32_t position = 0; count && !reader.bytes.failed; count--) {
        uint32_t advance;
        uint32_t il;
        if (bounds.is_packed) {
            read_bits(&reader, SOURCE_BITS);
            advance = read_bits(&reader, advance_bits);
            il = read_bits(&reader, il_bits);
        } else {
            advance = read_nibbles(&reader);
            il = read_nibbles(&reader);
            read_nibbles(&reader); /* the kind of source */
        }
        if (__builtin_add_overflow(position, advance, &position))
            cursor_fail(&reader.bytes);
        else if (il >= IL_FIRST)
            function_draft_add_line(draft, position, find_line(source, il - IL_FIRST));
        else if (il == IL_PROLOGUE && !position)
            function_draft_add_line(draft, position, source->start_line);
    }
    if (reader.bytes.failed)
        draft->lines.count = 0;
}

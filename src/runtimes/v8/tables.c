#include "runtimes/v8/tables.h"

#include "base/cursor.h"
#include "base/search.h"

enum {
    SCRIPT_BITS = 30,
    INLINING_BITS = 16,
    /* Wide, ExtraWide, and their forms at a breakpoint, come before a bytecode to scale it. */
    PREFIXES = 4,
    SCALES = 3,
    MAGLEV_SAFEPOINTS = 16,
};

struct v8_position v8_unpack_position(uint64_t packed)
{
    /* The lowest bit marks a line of V8's own source. Both numbers are stored plus one. */
    int32_t in_script = packed & 1 ? 0 : (int32_t)(packed >> 1 & ((1U << SCRIPT_BITS) - 1));
    int32_t inlining = (int32_t)(packed >> (1 + SCRIPT_BITS) & ((1U << INLINING_BITS) - 1));
    return (struct v8_position){in_script - 1, inlining - 1};
}

bool v8_parse_positions(struct span table, unsigned flag_bits, v8_position_vector *entries)
{
    struct cursor cursor = cursor_of(table);
    uint64_t next = 0; /* offsets begin at -1, which stands for a function's entry */
    uint64_t packed = 0;
    while (cursor_left(&cursor)) {
        next += cursor_uleb(&cursor) >> flag_bits;
        uint64_t zigzag = cursor_uleb(&cursor);
        packed += zigzag >> 1 ^ -(zigzag & 1);
        if (cursor.failed || next > INT32_MAX || packed >> (1 + SCRIPT_BITS + INLINING_BITS))
            return false;
        vector_push(entries, (struct v8_position_entry){next ? (uint32_t)next - 1 : 0,
                                                        v8_unpack_position(packed)});
    }
    return true;
}

static void skip_bytecode(struct cursor *bytecode, struct span sizes)
{
    size_t count = sizes.length / SCALES;
    size_t opcode = cursor_u8(bytecode);
    size_t scale = opcode < PREFIXES ? 1 + opcode % 2 : 0;
    if (scale)
        opcode = cursor_u8(bytecode);
    uint8_t size = opcode < count ? (uint8_t)sizes.data[scale * count + opcode] : 0;
    if (size)
        cursor_skip(bytecode, size - 1U);
    else
        cursor_fail(bytecode);
}

bool v8_parse_baseline(struct span table, struct span bytecode, struct span sizes,
                       v8_position_vector *entries)
{
    struct cursor lengths = cursor_of(table);
    struct cursor bytecodes = cursor_of(bytecode);
    /* The first is that of the prologue. */
    uint64_t offset = cursor_uleb(&lengths);
    while (cursor_left(&lengths) && offset <= INT32_MAX) {
        vector_push(entries, (struct v8_position_entry){(uint32_t)offset,
                                                        {(int32_t)cursor_offset(&bytecodes), -1}});
        skip_bytecode(&bytecodes, sizes);
        uint64_t length = cursor_uleb(&lengths);
        offset += MIN(length, UINT32_MAX);
    }
    return offset <= INT32_MAX && !lengths.failed && !bytecodes.failed && !cursor_left(&bytecodes);
}

bool v8_parse_exits(struct span table, uint32_t count_at, bool is_maglev, uint32_t code_size,
                    v8_exit_vector *exits)
{
    struct cursor cursor = cursor_at(table, count_at);
    uint32_t count = cursor_u32(&cursor);
    uint32_t form = cursor_u32(&cursor);
    size_t registers_size = form >> 1 & 7;
    size_t offset_size = form >> 4 & 7;
    size_t index_size = form >> 7 & 7;
    bool has_exits = form & 1;
    if (cursor.failed || !has_exits)
        return !cursor.failed;
    /* Maglev's has more about the stack, both in its header and in each entry. */
    if (is_maglev)
        cursor = cursor_at(table, MAGLEV_SAFEPOINTS);
    for (uint64_t last = 0; count; count--) {
        uint64_t original = cursor_uint(&cursor, offset_size);
        cursor_skip(&cursor, index_size);
        uint64_t after = cursor_uint(&cursor, offset_size); /* one more than it is; or 0 */
        cursor_skip(&cursor, registers_size + is_maglev);
        if (cursor.failed || !original || original < last || MAX(original, after) > code_size ||
            (after && after <= original))
            return false;
        if (after)
            vector_push(exits, (struct v8_exit){(uint32_t)after - 1, (uint32_t)original});
        last = original;
    }
    return true;
}

void v8_lines_add(struct v8_lines *lines, const uint16_t *units, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];
        if (LIKELY(unit > '\r' && (unit | 1) != 0x2029))
            continue;
        uint32_t next = lines->length + (uint32_t)i + 1;
        if (unit == '\n' && (i ? units[i - 1] == '\r' : lines->after_return))
            vector_last(&lines->starts) = next;
        else if (unit == '\n' || unit >= '\r')
            vector_push(&lines->starts, next);
    }
    lines->length += (uint32_t)count;
    lines->after_return = count ? units[count - 1] == '\r' : lines->after_return;
}

void v8_lines_find(const struct v8_lines *lines, uint32_t position, uint32_t *line,
                   uint32_t *column)
{
    size_t before = COUNT_LEADING(i, lines->starts.count, lines->starts.items[i] <= position);
    *line = (uint32_t)before;
    *column = position - (before ? lines->starts.items[before - 1] : 0);
}

#include "runtimes/v8/translations.h"

#include "base/cursor.h"

enum {
    LAST_INTERPRETED_FRAME = 1,
    LAST_FUNCTION_FRAME = 3, /* the others are builtins' */
    BEGIN = 14,
    BEGIN_WITHOUT_FEEDBACK = 15,
    /* Repeats operations of an earlier translation. Beyond it, the opcode itself says how many. */
    MATCH = 44,
    MAX_OPERANDS = 6,
    MAX_OPERATIONS = 1 << 16,
};

static const uint8_t operand_counts[MATCH + 1] = {
    6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
    1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1,
};

struct operation {
    uint8_t code;
    uint64_t operands[MAX_OPERANDS];
};

static struct operation read_operation(struct cursor *cursor)
{
    struct operation operation = {cursor_u8(cursor)};
    if (operation.code > MATCH)
        return (struct operation){MATCH, {operation.code - MATCH - 1U}};
    for (size_t i = 0; i < operand_counts[operation.code]; i++)
        operation.operands[i] = cursor_uleb(cursor);
    return operation;
}

static bool is_beginning(struct operation operation)
{
    return operation.code == BEGIN || operation.code == BEGIN_WITHOUT_FEEDBACK;
}

/* The sign is the lowest bit. */
static int32_t to_signed(uint64_t operand)
{
    int32_t size = (int32_t)(operand >> 1 & INT32_MAX);
    return operand & 1 ? -size : size;
}

static void note_frame(struct operation operation, v8_translated_vector *frames)
{
    if (operation.code > LAST_FUNCTION_FRAME)
        return;
    int32_t offset =
        operation.code <= LAST_INTERPRETED_FRAME ? to_signed(operation.operands[0]) : -1;
    vector_push(frames,
                (struct v8_translated_frame){(uint32_t)to_signed(operation.operands[1]), offset});
}

bool v8_parse_translation(struct span table, uint32_t offset, v8_translated_vector *frames)
{
    struct cursor cursor = cursor_at(table, offset);
    struct operation begin = read_operation(&cursor);
    struct cursor earlier = cursor_at(table, offset - begin.operands[0]);
    int32_t count = to_signed(begin.operands[2]);
    if (cursor.failed || !is_beginning(begin) || !is_beginning(read_operation(&earlier)) ||
        count < 1)
        return false;
    size_t wanted = frames->count + (size_t)count;
    /* `behind` is how many of the earlier one's operations have been replaced, and not yet skipped.
     */
    uint64_t behind = 0;
    uint64_t repeats = 0;
    for (int i = 0; i < MAX_OPERATIONS && frames->count < wanted; i++) {
        for (; repeats && behind; behind--)
            read_operation(&earlier);
        struct operation operation = read_operation(repeats ? &earlier : &cursor);
        if (cursor.failed || earlier.failed || is_beginning(operation) ||
            (repeats && operation.code == MATCH))
            return false;
        if (repeats)
            repeats--;
        else if (operation.code == MATCH)
            repeats = operation.operands[0];
        else
            behind++;
        note_frame(operation, frames);
    }
    return frames->count == wanted;
}

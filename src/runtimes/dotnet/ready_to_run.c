#include "runtimes/dotnet/ready_to_run.h"

#include "base/search.h"

enum {
    HEADER_SIZE = 16,
    SECTION_SIZE = 12,
    MAX_SECTIONS = 256,
    SECTION_FUNCTIONS = 102,
    SECTION_HANDLERS = 104,
    SECTION_DEBUG_INFO = 105,
    FIRST_PACKED_VERSION = 16,
    LAST_PACKED_VERSION = 16,

    HANDLERS_ENTRY_SIZE = 8,
    CLAUSE_SIZE = 24,
    CLAUSE_HANDLER_END = 16,
    MAX_CLAUSES_SIZE = 4096 * CLAUSE_SIZE,
    ARRAY_BLOCK = 16,
};

bool ready_to_run_read(struct extent image, uint64_t header, struct ready_to_run *code)
{
    *code = (struct ready_to_run){.image = image};
    struct cursor cursor = extent_at(image, header, HEADER_SIZE);
    if (!span_equal(cursor_bytes(&cursor, 4), (struct span){"RTR", 4}))
        return false;
    code->version = cursor_u16(&cursor);
    cursor_skip(&cursor, 6);
    uint64_t count = cursor_u32(&cursor);
    cursor = extent_at(image, header + HEADER_SIZE, MIN(count, MAX_SECTIONS) * SECTION_SIZE);
    while (cursor_left(&cursor)) {
        uint32_t type = cursor_u32(&cursor);
        uint32_t address = cursor_u32(&cursor);
        struct extent section = extent_part(image, address, cursor_u32(&cursor));
        if (type == SECTION_FUNCTIONS)
            code->functions = section;
        else if (type == SECTION_HANDLERS)
            code->handlers = section;
        else if (type == SECTION_DEBUG_INFO)
            code->debug_info = section;
    }
    return code->functions.size;
}

static uint32_t read_word(struct extent extent, uint64_t offset, bool *failed)
{
    struct cursor cursor = extent_at(extent, offset, sizeof(uint32_t));
    *failed |= cursor.failed;
    return cursor_u32(&cursor);
}

/* How many entries of a sorted table begin with an address that is at most this one. */
static uint32_t count_up_to(struct extent table, size_t entry_size, uint32_t address, bool *failed)
{
    return (uint32_t)COUNT_LEADING(i, table.size / entry_size,
                                   read_word(table, i * entry_size, failed) <= address);
}

/* Widens the range to the whole of a method with handlers, if `address` is in one. */
static void include_funclets(const struct ready_to_run *code, uint32_t address, uint32_t *begin,
                             uint32_t *last, bool *failed)
{
    uint64_t count = count_up_to(code->handlers, HANDLERS_ENTRY_SIZE, address, failed);
    if (!count)
        return;
    uint64_t entry = (count - 1) * HANDLERS_ENTRY_SIZE;
    uint32_t method = read_word(code->handlers, entry, failed);
    uint32_t clauses = read_word(code->handlers, entry + 4, failed);
    /* The table ends with an entry that only says where the last clauses end. */
    uint32_t size = read_word(code->handlers, entry + HANDLERS_ENTRY_SIZE + 4, failed) - clauses;
    *failed |= size > MAX_CLAUSES_SIZE;
    uint32_t length = 0;
    for (uint64_t at = 0; at + CLAUSE_SIZE <= size && !*failed; at += CLAUSE_SIZE) {
        uint32_t end = read_word(code->image, clauses + at + CLAUSE_HANDLER_END, failed);
        length = MAX(length, end);
    }
    if (address - method < length) {
        *begin = method;
        *last = method + length - 1;
    }
}

enum ready_to_run_find ready_to_run_find_method(const struct ready_to_run *code, uint32_t address,
                                                uint32_t *first, uint32_t *count)
{
    const size_t size = sizeof(struct runtime_function);
    bool failed = false;
    uint32_t before = count_up_to(code->functions, size, address, &failed);
    if (!before || address >= read_word(code->functions, (before - 1) * size + 4, &failed))
        return failed ? READY_TO_RUN_DAMAGED : READY_TO_RUN_THUNK;
    uint32_t begin = address;
    uint32_t last = address;
    include_funclets(code, address, &begin, &last, &failed);
    *first = count_up_to(code->functions, size, begin, &failed) - 1;
    *count = count_up_to(code->functions, size, last, &failed) - *first;
    return failed || *first >= before || before - *first > *count ? READY_TO_RUN_DAMAGED
                                                                  : READY_TO_RUN_METHOD;
}

/* The number of low bits that are set says how many more bytes it has. Advances `offset`. */
static uint32_t read_number(struct extent extent, uint64_t *offset, bool *failed)
{
    struct cursor cursor = extent_from(extent, *offset, 5);
    uint32_t first = cursor_u8(&cursor);
    unsigned more = (unsigned)__builtin_ctz(~first);
    uint64_t rest = cursor_uint(&cursor, more);
    *failed |= cursor.failed;
    *offset += 1 + more;
    return (uint32_t)(more >= 4 ? rest : (rest << 8 | first) >> (more + 1));
}

/* The array is sparse: each block of entries is a little binary tree. */
static bool find_in_array(struct extent array, uint32_t index, uint64_t *offset)
{
    bool failed = false;
    uint64_t base = 0;
    uint32_t header = read_number(array, &base, &failed);
    uint64_t width = 1U << MIN(header & 3, 2);
    struct cursor block = extent_at(array, base + index / ARRAY_BLOCK * width, width);
    if (index >= header >> 2 || block.failed)
        return false;
    *offset = base + cursor_uint(&block, width);
    for (uint32_t bit = ARRAY_BLOCK / 2; bit; bit /= 2) {
        uint64_t at = *offset;
        uint32_t node = read_number(array, offset, &failed);
        if (!(node & 3))
            return !failed && node >> 2 == index % ARRAY_BLOCK;
        if (!(node & (index & bit ? 2 : 1)))
            return false;
        if (index & bit)
            *offset = at + (node >> 2);
    }
    return !failed;
}

struct bounds ready_to_run_find_bounds(const struct ready_to_run *code, uint32_t function)
{
    uint64_t entry;
    if (code->version > LAST_PACKED_VERSION || !find_in_array(code->debug_info, function, &entry))
        return (struct bounds){0};
    /* Methods with the same bounds share them, by pointing back. */
    bool failed = false;
    uint64_t next = entry;
    uint32_t back = read_number(code->debug_info, &next, &failed);
    uint64_t start = back ? entry - back : next;
    return (struct bounds){
        extent_part(code->debug_info, start, failed ? 0 : code->debug_info.size - start),
        code->version >= FIRST_PACKED_VERSION};
}

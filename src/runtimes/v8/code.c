/*
 * A closure's code, or its entry in the dispatch table, is only what its next call will run: after
 * a deoptimization or an on-stack replacement, a frame runs something else. So code is found from
 * the program counter, by the header that precedes its instructions.
 */
#include "runtimes/v8/code.h"

#include "base/cursor.h"
#include "base/search.h"
#include "runtimes/v8/arm64.h"
#include "runtimes/v8/heap.h"
#include "runtimes/v8/translations.h"

enum {
    ALIGNMENT = 32,
    PAGE = 4096,
    MAX_CODE = 4 << 20,
    STREAM_CODE = 8,
    WRAPPER_SHARED = 8,
    KIND_MASK = 15,
    INLINING_SIZE = 16,
    /* In deoptimization data: after the inlinings, three numbers, and then three for each exit. */
    DATA_TO_EXITS = 4,
    EXIT_FIELDS = 3,
    EXIT_SIZE = 4,
    MAX_INLININGS = UINT16_MAX,
    SHAPE_WINDOW = 256,
    /* Sparkplug's code loads two registers, and calls a builtin to build its frame. */
    BASELINE_FRAMELESS = 20,
};

static size_t size_of(const struct v8_code *code)
{
    return sizeof(*code) + code->entries.capacity * sizeof(struct v8_code_entry) +
           code->inlinings.capacity * sizeof(struct v8_inlining) +
           code->exits.capacity * sizeof(struct v8_exit);
}

static void code_destroy(struct v8_code *code)
{
    vector_deinit(&code->entries);
    vector_deinit(&code->inlinings);
    vector_deinit(&code->exits);
    map_deinit(&code->shapes);
    free(code);
}

DEFINE_POINTER_CLEANUP(struct v8_code, code_destroy)

void v8_forget_codes(struct v8_process *known)
{
    vector_for_each(code, &known->codes)
        code_destroy(*code);
    vector_deinit(&known->codes);
}

/* Reading. */

static bool is_code_at(const struct v8_reader *reader, uint64_t object, uint64_t start)
{
    const struct v8_layout *layout = reader->layout;
    return v8_word(reader, object, layout->code_start) == start &&
           v8_word(reader, object, layout->code_stream) == start - layout->stream_header + 1 &&
           v8_type_of(reader, object) == layout->type_code;
}

/* Searches backwards for a header whose Code points back at it. */
static bool find_header(const struct v8_reader *reader, uint64_t address, struct v8_code *code)
{
    uint64_t words[PAGE / sizeof(uint64_t)];
    uint64_t page = 0;
    uint64_t header = (address & -(uint64_t)ALIGNMENT) - reader->layout->stream_header;
    for (; address - header < MAX_CODE; header -= ALIGNMENT) {
        if (page != (header & -(uint64_t)PAGE)) {
            page = header & -(uint64_t)PAGE;
            if (!view_read(reader->memory, page, words, PAGE))
                return false;
        }
        const uint64_t *word = &words[header % PAGE / sizeof(uint64_t)];
        code->start = header + reader->layout->stream_header;
        code->object = word[STREAM_CODE / sizeof(uint64_t)];
        if (v8_is_pointer(word[0]) && is_code_at(reader, code->object, code->start)) {
            code->end =
                code->start + (uint32_t)v8_word(reader, code->object, reader->layout->code_size);
            return address < code->end && code->end - code->start <= MAX_CODE &&
                   view_read(reader->memory, header, code->fingerprint, V8_FINGERPRINT_SIZE);
        }
    }
    return false;
}

static const struct v8_function *read_literal(const struct v8_reader *reader, uint64_t object)
{
    const struct v8_function *function = v8_read_function(reader, object);
    return function ? function : v8_read_function(reader, v8_word(reader, object, WRAPPER_SHARED));
}

static const struct v8_function *read_owner(const struct v8_reader *reader, uint64_t object)
{
    uint64_t data = v8_word(reader, object, reader->layout->code_data);
    return read_literal(reader, v8_element(reader, data, reader->layout->data_shared));
}

static uint32_t find_line(const struct v8_code *code, struct v8_position position)
{
    const struct v8_function *function =
        position.inlining < 0 ? code->function : code->inlinings.items[position.inlining].function;
    return function ? v8_find_line(function, position.in_script) : 0;
}

static bool read_inlinings(const struct v8_reader *reader, struct v8_code *code)
{
    const struct v8_layout *layout = reader->layout;
    uint64_t data = v8_word(reader, code->object, layout->code_data);
    uint64_t literals = v8_element(reader, data, layout->data_literals);
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    if (!v8_add_byte_array(reader, v8_element(reader, data, layout->data_inlinings), &bytes) ||
        bytes.length % INLINING_SIZE || bytes.length / INLINING_SIZE > MAX_INLININGS)
        return false;
    for (struct cursor cursor = cursor_of(strbuf_span(&bytes)); cursor_left(&cursor);) {
        struct v8_position call = v8_unpack_position(cursor_u64(&cursor));
        int32_t literal = (int32_t)cursor_u64(&cursor);
        if (call.inlining >= (int32_t)code->inlinings.count)
            return false;
        const struct v8_function *function =
            literal < 0 ? code->function
                        : read_literal(reader, v8_element(reader, literals, (uint32_t)literal));
        vector_push(&code->inlinings,
                    (struct v8_inlining){function, find_line(code, call), call.inlining});
    }
    return true;
}

/* The table of safepoints follows the instructions, and the size of all such tables follows theirs.
 */
static bool read_exits(const struct v8_reader *reader, struct v8_code *code)
{
    const struct v8_layout *layout = reader->layout;
    uint64_t size = v8_word(reader, code->object, layout->code_size) >> 32;
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    return size <= MAX_CODE && view_add(reader->memory, code->end, size, &bytes) &&
           v8_parse_exits(strbuf_span(&bytes), layout->safepoint_count, code->tier == TIER_MAGLEV,
                          (uint32_t)(code->end - code->start), &code->exits);
}

/* Where there are no source positions. */

static int compare_exits(const void *a, const void *b)
{
    return COMPARE(((const struct v8_exit *)a)->original, ((const struct v8_exit *)b)->original);
}

/* The calls, and the checks that jump to an exit, each by the offset just after it. */
static bool find_points(const struct v8_reader *reader, const struct v8_code *code,
                        uint32_t first_exit, v8_exit_vector *points)
{
    CLEANUP(strbuf_deinit) struct strbuf bytes = {0};
    if (first_exit > code->end - code->start ||
        !view_add(reader->memory, code->start, first_exit, &bytes))
        return false;
    vector_append(points, code->exits.items, code->exits.count);
    for (uint32_t at = 0; at + 6 <= first_exit; at++) {
        if (bytes.data[at] != 0x0f || (bytes.data[at + 1] & 0xf0) != 0x80)
            continue;
        struct cursor jump = cursor_at(strbuf_span(&bytes), at + 2);
        uint32_t target = at + 6 + cursor_u32(&jump);
        if (target >= first_exit && target < code->end - code->start)
            vector_push(points, (struct v8_exit){target, at + 6});
    }
    if (points->count)
        qsort(points->items, points->count, sizeof(struct v8_exit), compare_exits);
    return true;
}

static bool add_translated(const struct v8_reader *reader, struct v8_code *code, uint64_t literals,
                           const v8_translated_vector *frames, uint32_t offset)
{
    struct v8_code_entry entry = {offset, 0, -1};
    for (size_t i = 0; i < frames->count; i++) {
        const struct v8_translated_frame *frame = &frames->items[i];
        const struct v8_function *function =
            read_literal(reader, v8_element(reader, literals, frame->literal));
        if (i) {
            vector_push(&code->inlinings,
                        (struct v8_inlining){function, entry.line, entry.inlining});
            entry.inlining = (int32_t)code->inlinings.count - 1;
        } else if (!function || function->stamp != code->function->stamp) {
            return false;
        }
        entry.line =
            function && function->script
                ? function_find_line(function->function, (uint32_t)MAX(frame->bytecode_offset, 0))
                : 0;
    }
    vector_push(&code->entries, entry);
    return code->inlinings.count <= MAX_INLININGS;
}

/* An instruction counts as part of the next call or check. */
static bool read_translations(const struct v8_reader *reader, struct v8_code *code)
{
    const struct v8_layout *layout = reader->layout;
    uint64_t data = v8_word(reader, code->object, layout->code_data);
    uint64_t literals = v8_element(reader, data, layout->data_literals);
    uint64_t exits = layout->data_inlinings + DATA_TO_EXITS;
    uint32_t first_exit = (uint32_t)(v8_element(reader, data, layout->data_inlinings + 1) >> 32);
    CLEANUP(strbuf_deinit) struct strbuf table = {0};
    CLEANUP(vector_deinit) v8_exit_vector points = {0};
    CLEANUP(vector_deinit) v8_translated_vector frames = {0};
    if (!v8_add_byte_array(reader, v8_element(reader, data, 0), &table) ||
        !find_points(reader, code, first_exit, &points))
        return false;
    code->inlinings.count = 0;
    uint32_t from = 0;
    vector_for_each(point, &points) {
        uint64_t exit = exits + (uint64_t)(point->diverted - first_exit) / EXIT_SIZE * EXIT_FIELDS;
        if (v8_element(reader, data, exit + 2) >> 32 != point->diverted)
            continue;
        frames.count = 0;
        uint32_t translation = (uint32_t)(v8_element(reader, data, exit + 1) >> 32);
        if (!v8_parse_translation(strbuf_span(&table), translation, &frames) ||
            !add_translated(reader, code, literals, &frames, from))
            return false;
        from = point->original;
    }
    /* What follows is the return, and slow paths that call no JavaScript. */
    vector_push(&code->entries, (struct v8_code_entry){from, 0, -1});
    return true;
}

static bool read_optimized(const struct v8_reader *reader, struct v8_code *code, struct span table)
{
    CLEANUP(vector_deinit) v8_position_vector positions = {0};
    code->function = read_owner(reader, code->object);
    if (!code->function || !read_inlinings(reader, code) || !read_exits(reader, code) ||
        !v8_parse_positions(table, reader->layout->position_flag_bits, &positions))
        return false;
    if (!positions.count && code->tier == TIER_MAGLEV && reader->layout->maglev_lacks_positions)
        return read_translations(reader, code);
    /* Otherwise a call from an inlined function would pass for its caller's. */
    if (!positions.count && code->inlinings.count)
        return false;
    vector_for_each(entry, &positions) {
        if (entry->position.inlining >= (int32_t)code->inlinings.count)
            return false;
        struct v8_code_entry next = {entry->offset, find_line(code, entry->position),
                                     entry->position.inlining};
        if (!code->entries.count || vector_last(&code->entries).line != next.line ||
            vector_last(&code->entries).inlining != next.inlining)
            vector_push(&code->entries, next);
    }
    return true;
}

/* Without V8's table of sizes, there are no lines. */
static bool read_baseline(const struct v8_reader *reader, struct v8_code *code, struct span table)
{
    CLEANUP(vector_deinit) v8_position_vector positions = {0};
    CLEANUP(strbuf_deinit) struct strbuf bytecode = {0};
    code->bytecode = v8_find_bytecode(reader, code->object);
    if (!v8_add_bytes(reader, code->bytecode, reader->layout->bytecode_start, &bytecode))
        return false;
    if (!v8_parse_baseline(table, strbuf_span(&bytecode), reader->build->bytecode_sizes,
                           &positions))
        return true;
    vector_for_each(entry, &positions)
        vector_push(&code->entries,
                    (struct v8_code_entry){entry->offset, (uint32_t)entry->position.in_script, -1});
    return true;
}

static struct v8_code *read_code(const struct v8_reader *reader, uint64_t address)
{
    static const enum code_tier tiers[] = {TIER_SPARKPLUG, TIER_MAGLEV, TIER_TURBOFAN};
    const struct v8_layout *layout = reader->layout;
    CLEANUP(code_destroyp) struct v8_code *code = xcalloc(1, sizeof(*code));
    if (!find_header(reader, address, code))
        return NULL;
    uint64_t kind = v8_word(reader, code->object, layout->code_flags) & KIND_MASK;
    if (kind - layout->kind_baseline >= ARRAY_SIZE(tiers))
        return MOVE(code);
    code->tier = tiers[kind - layout->kind_baseline];
    CLEANUP(strbuf_deinit) struct strbuf table = {0};
    bool read =
        v8_add_byte_array(reader, v8_word(reader, code->object, layout->code_positions), &table) &&
        (code->tier == TIER_SPARKPLUG ? read_baseline(reader, code, strbuf_span(&table))
                                      : read_optimized(reader, code, strbuf_span(&table)));
    return read ? MOVE(code) : NULL;
}

/* Keeping. */

/* The first that ends after `address`; or the count. */
static size_t index_of(const struct v8_process *known, uint64_t address)
{
    return COUNT_LEADING(i, known->codes.count, known->codes.items[i]->end <= address);
}

static struct v8_code *look_up(const struct v8_process *known, uint64_t address)
{
    size_t i = index_of(known, address);
    return i < known->codes.count && known->codes.items[i]->start <= address ? known->codes.items[i]
                                                                             : NULL;
}

/* Replaces whatever it overlaps. */
static void keep(struct v8_process *known, struct v8_code *code)
{
    vector_reserve(&known->codes, 1);
    struct v8_code **codes = known->codes.items;
    size_t first = index_of(known, code->start);
    size_t end = first;
    for (; end < known->codes.count && codes[end]->start < code->end; end++) {
        known->size -= size_of(codes[end]);
        code_destroy(codes[end]);
    }
    memmove(codes + first + 1, codes + end, (known->codes.count - end) * sizeof(struct v8_code *));
    known->codes.count += 1 - (end - first);
    codes[first] = code;
    known->size += size_of(code);
}

static bool is_still_there(const struct v8_reader *reader, const struct v8_code *code)
{
    char found[V8_FINGERPRINT_SIZE];
    return view_read(reader->memory, code->start - reader->layout->stream_header, found,
                     sizeof(found)) &&
           memcmp(code->fingerprint, found, sizeof(found)) == 0;
}

/* A function keeps its stamp when it is moved. */
static bool is_same(const struct v8_function *a, const struct v8_function *b)
{
    return a && b && a->stamp == b->stamp;
}

static bool may_run(const struct v8_code *code, const struct v8_function *function)
{
    return !function || !code->function || is_same(code->function, function);
}

static struct v8_code *confirm(const struct v8_reader *reader, struct v8_code *code,
                               const struct v8_function *function)
{
    if (function)
        code->epoch = reader->known->sample.settled_epoch;
    return code;
}

struct v8_code *v8_find_code(const struct v8_reader *reader, uint64_t address,
                             const struct v8_function *function)
{
    struct v8_process *known = reader->known;
    struct v8_code *old = look_up(known, address);
    if (LIKELY(old && old->epoch && old->epoch == known->sample.epoch))
        return may_run(old, function) ? old : NULL;
    /* Code of the same shape may have the same fingerprint, so its function must agree too. */
    if (old && may_run(old, function) && is_still_there(reader, old) &&
        (function || !v8_code_is_optimized(old) ||
         is_same(old->function, read_owner(reader, old->object))))
        return confirm(reader, old, function);
    known->sample.has_learnt = true;
    CLEANUP(code_destroyp) struct v8_code *code = read_code(reader, address);
    if (!code || !may_run(code, function))
        return old && is_same(old->function, function) ? old : NULL;
    keep(known, code);
    return confirm(reader, MOVE(code), function);
}

const struct v8_code_entry *v8_code_entry_at(const struct v8_code *code, uint64_t address)
{
    size_t after = COUNT_LEADING(i, code->entries.count,
                                 code->entries.items[i].offset <= address - code->start);
    return after ? &code->entries.items[after - 1] : NULL;
}

uint64_t v8_code_undivert(const struct v8_code *code, uint64_t address)
{
    vector_for_each(exit, &code->exits) {
        if (code->start + exit->diverted == address)
            return code->start + exit->original;
    }
    return address;
}

struct v8_shape v8_code_shape(const struct v8_reader *reader, struct v8_code *code, uint64_t pc)
{
    if (!ARCH_ARM64 && code && code->tier == TIER_SPARKPLUG)
        return (struct v8_shape){pc - code->start < BASELINE_FRAMELESS ? V8_ON_STACK : V8_FRAMED};
    const struct map_entry *entry = code ? map_find(&code->shapes, pc) : NULL;
    if (entry)
        return (struct v8_shape){(uint8_t)(entry->value >> 8), (uint8_t)entry->value};
    char bytes[SHAPE_WINDOW];
    size_t size = MIN(sizeof(bytes), code ? code->end - pc : PAGE - pc % PAGE);
    /* All that can be said of code that has gone is to look for a return address. */
    if (!view_read(reader->memory, pc, bytes, size))
        return (struct v8_shape){ARCH_ARM64 ? V8_FRAMED : V8_ON_STACK};
    struct v8_shape shape = (ARCH_ARM64 ? v8_find_arm64_shape : v8_find_shape)(
        (struct region){{bytes, size}, pc}, pc, true);
    if (code) {
        map_put(&code->shapes, pc)->value = (uint64_t)shape.kind << 8 | shape.where;
        reader->known->size += 2 * sizeof(struct map_entry);
    }
    return shape;
}

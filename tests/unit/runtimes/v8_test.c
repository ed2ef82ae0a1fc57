#include <unistd.h>

#include "base/clock.h"
#include "runtimes/v8/code.h"
#include "runtimes/v8/heap.h"
#include "runtimes/v8/tables.h"
#include "runtimes/v8/translations.h"
#include "unit.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})

/* Tables. */

static void assert_entry(const v8_position_vector *entries, size_t index, uint32_t offset,
                         int32_t in_script, int32_t inlining)
{
    assert_true(index < entries->count);
    assert_int_equal(entries->items[index].offset, offset);
    assert_int_equal(entries->items[index].position.in_script, in_script);
    assert_int_equal(entries->items[index].position.inlining, inlining);
}

TEST(positions_are_read_in_both_encodings)
{
    /* The same code, as Node.js 24 and 25 compiled it. */
    const struct span tables[] = {BYTES("\x19\xb8\x0f\x1d\xb8\xff\xff\xff\x0f\x45\x08"),
                                  BYTES("\x32\xb8\x0f\x3a\xb8\xff\xff\xff\x0f\x8a\x01\x08")};
    for (unsigned i = 0; i < ARRAY_SIZE(tables); i++) {
        CLEANUP(vector_deinit) v8_position_vector entries = {0};
        assert_true(v8_parse_positions(tables[i], 1 + i, &entries));
        assert_entry(&entries, 0, 11, 493, -1);
        assert_entry(&entries, 1, 25, 475, 0);
        assert_entry(&entries, 2, 59, 477, 0);
    }
}

TEST(damaged_positions_are_refused)
{
    const struct span tables[] = {BYTES("\x19"), BYTES("\x19\xb8"), BYTES("\x02\x01"),
                                  BYTES("\xff\xff\xff\xff\x7f\x02")};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        CLEANUP(vector_deinit) v8_position_vector entries = {0};
        assert_false(v8_parse_positions(tables[i], 1, &entries));
    }
}

/* Four prefixes, a bytecode without operands, and one with one. */
#define SIZES            \
    BYTES("\1\1\1\1\1\2" \
          "\1\1\1\1\1\3" \
          "\1\1\1\1\1\5")

TEST(baseline_code_is_matched_to_bytecodes_of_every_width)
{
    CLEANUP(vector_deinit) v8_position_vector entries = {0};
    struct span bytecode = BYTES("\5x"
                                 "\0\5xx"
                                 "\1\5xxxx"
                                 "\4");
    assert_true(v8_parse_baseline(BYTES("\x20\3\x80\1\0\7"), bytecode, SIZES, &entries));
    assert_entry(&entries, 0, 32, 0, -1);
    assert_entry(&entries, 1, 35, 2, -1);
    assert_entry(&entries, 2, 163, 6, -1);
    assert_entry(&entries, 3, 163, 12, -1);

    assert_false(v8_parse_baseline(BYTES("\x20\3"), bytecode, SIZES, &entries));
    assert_false(v8_parse_baseline(BYTES("\x20\3\3"), BYTES("\4"), SIZES, &entries));
    assert_false(v8_parse_baseline(BYTES("\x20\3"), BYTES("\6"), SIZES, &entries));
    assert_false(v8_parse_baseline(BYTES("\x20\3"), BYTES("\4"), BYTES(""), &entries));
}

TEST(exits_are_read_from_both_compilers_safepoints)
{
    struct span turbofan = BYTES("\2\0\0\0\xa1\4\0\0"
                                 "\x59\0\x0c\xd4\1"
                                 "\xdb\0\0\0\0");
    struct span maglev = BYTES("\x08\0\0\0\2\0\0\0\xa1\0\0\0\0\0\0\0"
                               "\x20\0\0\0\0\1"
                               "\x68\0\x0d\xfe\2\0");
    CLEANUP(vector_deinit) v8_exit_vector exits = {0};
    assert_true(v8_parse_exits(turbofan, 0, false, 0x1e4, &exits));
    assert_true(v8_parse_exits(maglev, 4, true, 0x30c, &exits));
    const struct v8_exit wanted[] = {{0x1d3, 0x59}, {0x2fd, 0x68}};
    assert_int_equal(exits.count, ARRAY_SIZE(wanted));
    assert_memory_equal(exits.items, wanted, sizeof(wanted));

    assert_false(v8_parse_exits(turbofan, 0, false, 0x100, &exits));
    for (size_t length = 0; length < maglev.length; length++)
        assert_false(v8_parse_exits((struct span){maglev.data, length}, 4, true, 0x30c, &exits));
}

TEST(a_translation_may_repeat_parts_of_an_earlier_one)
{
    /* Two frames, with a value each; then one that replaces only the second frame. */
    struct span table = BYTES("\x0e\0\4\4"
                              "\1\6\6\0\1"
                              "\x26\x08"
                              "\1\x0a\0\2\2"
                              "\x25"
                              "\x0e\x11\4\4"
                              "\x2f"
                              "\1\3\2\4\3"
                              "\x2e");
    CLEANUP(vector_deinit) v8_translated_vector frames = {0};
    assert_true(v8_parse_translation(table, 0, &frames));
    assert_true(v8_parse_translation(table, 17, &frames));
    const struct v8_translated_frame wanted[] = {{3, 3}, {0, 5}, {3, 3}, {1, -1}};
    assert_int_equal(frames.count, ARRAY_SIZE(wanted));
    assert_memory_equal(frames.items, wanted, sizeof(wanted));

    assert_false(v8_parse_translation(table, 4, &frames));
    for (size_t length = 0; length < table.length - 1; length++)
        assert_false(v8_parse_translation((struct span){table.data, length}, 17, &frames));
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(freep) char *damaged = xmemdup(table.data, table.length);
        damaged[random_below(&seed, table.length)] = (char)random_next(&seed);
        frames.count = 0;
        if (v8_parse_translation((struct span){damaged, table.length}, 17, &frames))
            assert_in_range(frames.count, 1, 3);
    }
}

TEST(lines_end_in_five_ways_wherever_the_text_is_cut)
{
    static const uint16_t text[] = {'a',  '\n',   '\t',   '\r', '\n', 'c',
                                    '\r', 0x2028, 0x2029, 'd',  'e'};
    for (size_t cut = 0; cut <= ARRAY_SIZE(text); cut++) {
        struct v8_lines lines = {0};
        v8_lines_add(&lines, text, cut);
        v8_lines_add(&lines, text + cut, ARRAY_SIZE(text) - cut);
        uint32_t line;
        uint32_t column;
        v8_lines_find(&lines, 5, &line, &column);
        assert_int_equal(line * 10 + column, 20);
        v8_lines_find(&lines, 10, &line, &column);
        assert_int_equal(line * 10 + column, 51);
        vector_deinit(&lines.starts);
    }
}

/* Machine code. */

static void assert_shape(struct span code, size_t offset, enum v8_shape_kind kind, unsigned where)
{
    struct v8_shape shape = v8_find_shape((struct region){code, 0x1000}, 0x1000 + offset, false);
    assert_int_equal(shape.kind, kind);
    assert_int_equal(shape.where, where);
}

TEST(every_instruction_of_a_function_has_a_shape)
{
    /* push rbp; mov rbp, rsp; push rsi; leave; pop rcx; lea rsp, [rsp + rbx * 8]; push rcx; ret */
    struct span code = BYTES("\x55\x48\x89\xe5\x56\xc9\x59\x48\x8d\x24\xdc\x51\xc3");
    assert_shape(code, 0, V8_ON_STACK, 0);
    assert_shape(code, 1, V8_ON_STACK, 1);
    assert_shape(code, 4, V8_FRAMED, 0);
    assert_shape(code, 5, V8_FRAMED, 0);
    assert_shape(code, 6, V8_ON_STACK, 0);
    assert_shape(code, 7, V8_IN_REGISTER, 2);
    assert_shape(code, 11, V8_IN_REGISTER, 2);
    assert_shape(code, 12, V8_ON_STACK, 0);
}

TEST(a_tail_call_drops_its_frame_without_popping)
{
    /* mov rbp, [rbp]; add rsp, 24; jmp rcx */
    struct span code = BYTES("\x48\x8b\x6d\x00\x48\x83\xc4\x18\xff\xe1");
    assert_shape(code, 0, V8_FRAMED, 0);
    assert_shape(code, 4, V8_ON_STACK, 3);
}

TEST(a_switch_is_no_way_out_if_another_path_drops_a_frame)
{
    /* je +2; jmp rcx; leave; ret */
    assert_shape(BYTES("\x74\x02\xff\xe1\xc9\xc3"), 0, V8_FRAMED, 0);
    assert_shape(BYTES("\xeb\xfe"), 0, V8_FRAMED, 0);
}

TEST(the_count_of_collections_is_taken_only_if_it_is_the_one_counter)
{
    /* inc dword [r12 + 0x238], and add dword [r12 + 0x240], 1 */
#define INC "\x41\xff\x84\x24\x38\x02\0\0"
#define ADD "\x41\x83\x84\x24\x40\x02\0\0\1"
    assert_int_equal(v8_find_counter((struct region){BYTES("\x55" INC "\xc3")}), 0x238);
    assert_int_equal(v8_find_counter((struct region){BYTES(ADD)}), 0x240);
    assert_int_equal(v8_find_counter((struct region){BYTES(INC ADD)}), 0);
    assert_int_equal(v8_find_counter((struct region){0}), 0);
}

TEST(any_bytes_are_parsed_without_harm)
{
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        size_t length = 1 + random_below(&seed, 48);
        CLEANUP(freep) char *data = xmalloc(length);
        for (size_t i = 0; i < length; i++)
            data[i] = (char)random_below(&seed, round % 2 ? 256 : 8);
        struct span bytes = {data, length};
        CLEANUP(vector_deinit) v8_position_vector entries = {0};
        if (round % 3)
            v8_parse_positions(bytes, 1, &entries);
        else
            v8_parse_baseline(bytes, bytes, SIZES, &entries);
        for (size_t i = 1; i < entries.count; i++)
            assert_true(entries.items[i - 1].offset <= entries.items[i].offset);
        CLEANUP(vector_deinit) v8_exit_vector exits = {0};
        v8_parse_exits(bytes, 0, round % 7, 1000, &exits);
        vector_for_each(exit, &exits)
            assert_in_range(exit->diverted, exit->original, 1000);
        struct v8_shape shape = v8_find_shape((struct region){bytes, 64}, 64, round % 5);
        assert_true(shape.kind != V8_IN_REGISTER || shape.where < 16);
    }
}

/* A heap in our own memory, laid out as Node.js 24's. */

enum {
    SEQUENTIAL = 8,
    TWO_BYTE = 0,
    JOINED = 9,
    SLICED = 11,
    ARRAY = 200,
    SHARED,
    SCRIPT,
    SCOPE,
    BYTECODE,
    CODE,
    HEAP_WORDS = 1024,
};

struct heap {
    _Alignas(4096) uint64_t words[HEAP_WORDS];
    size_t used;
    struct v8_build build;
    struct runtime_process process;
    struct target_cache cache;
    struct target_view memory;
    struct v8_reader reader;
    uint64_t outer, inner, start; /* two functions, and code in which one inlines the other */
};

#define SMI(n) ((uint64_t)(n) << 32)
#define OBJECT(heap, type, ...) \
    add_object(heap, type, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static uint64_t add_object(struct heap *heap, uint32_t type, const void *fields, size_t size)
{
    uint64_t *map = &heap->words[heap->used];
    map[0] = (uintptr_t)heap->words + 1;
    map[1] = SMI(type);
    map[2] = (uintptr_t)map + 1;
    memcpy(map + 3, fields, size);
    heap->used += 3 + (size + 7) / 8;
    return (uintptr_t)(map + 2) + 1;
}

/* A string or an array of bytes. Their lengths are in the same place. */
static uint64_t add_bytes(struct heap *heap, uint32_t type, struct span bytes)
{
    uint64_t object = OBJECT(heap, type, SMI(bytes.length / (type == TWO_BYTE ? 2 : 1)));
    memcpy(&heap->words[heap->used], bytes.data, bytes.length);
    heap->used += (bytes.length + 7) / 8;
    return object;
}

static uint64_t add_function(struct heap *heap, uint64_t script, const char *name, uint32_t id,
                             uint32_t start)
{
    uint64_t scope = OBJECT(heap, SCOPE, 1 << 12, 0, 0, SMI(start), SMI(start + 1),
                            add_bytes(heap, SEQUENTIAL, span_of(name)), 0);
    uint64_t bytecode = OBJECT(heap, BYTECODE, 0, 0, add_bytes(heap, ARRAY, BYTES("\2\x0c")));
    return OBJECT(heap, SHARED, bytecode, 0, scope, 0, script, 0, SMI(id), id);
}

static void add_code(struct heap *heap)
{
    /* `inner` is called at position 4; and from offset 7, the code is of its position 6. */
    uint64_t inlinings = add_bytes(heap, ARRAY, BYTES("\x0a\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"));
    uint64_t positions = add_bytes(heap, ARRAY, BYTES("\x10\x9c\x80\x80\x80\x10"));
    uint64_t data = OBJECT(heap, ARRAY, SMI(3), OBJECT(heap, ARRAY, SMI(1), heap->inner | 2),
                           heap->outer, inlinings);
    uint64_t *header = &heap->words[HEAP_WORDS / 2 + 4];
    heap->start = (uintptr_t)(header + 4);
    header[0] = (uintptr_t)heap->words + 1;
    header[1] = OBJECT(heap, CODE, data, positions, 0, (uintptr_t)header + 1, heap->start, SMI(12),
                       SMI(8) | 200);
}

static struct heap *heap_create(void)
{
    struct heap *heap = allocated(aligned_alloc(_Alignof(struct heap), sizeof(*heap)));
    *heap = (struct heap){.words = {(uintptr_t)heap->words + 1}, .used = 2};
    heap->build.layout = (struct v8_layout){.shared_name = 24,
                                            .shared_script = 40,
                                            .shared_flags = 56,
                                            .has_unique_ids = 1,
                                            .map_type = 12,
                                            .script_source = 8,
                                            .script_name = 16,
                                            .scope_variables = 5,
                                            .bytecode_positions = 24,
                                            .bytecode_start = 64,
                                            .stream_header = 32,
                                            .code_data = 8,
                                            .code_positions = 16,
                                            .code_stream = 32,
                                            .code_start = 40,
                                            .code_flags = 52,
                                            .code_size = 56,
                                            .data_literals = 0,
                                            .data_shared = 1,
                                            .data_inlinings = 2,
                                            .position_flag_bits = 1,
                                            .kind_baseline = 10,
                                            .type_shared = SHARED,
                                            .type_script = SCRIPT,
                                            .type_scope = SCOPE,
                                            .type_bytecode = BYTECODE,
                                            .type_code = CODE,
                                            .type_interpreter_data = CODE + 1};
    heap->process =
        (struct runtime_process){&heap->build.base, .pid = (uint32_t)getpid(), .proc = -1};
    heap->memory = (struct target_view){&heap->cache, heap->process.pid};
    heap->reader = (struct v8_reader){&heap->process, &heap->build, &heap->build.layout,
                                      xcalloc(1, sizeof(struct v8_process)), &heap->memory};
    uint64_t script =
        OBJECT(heap, SCRIPT, add_bytes(heap, SEQUENTIAL, BYTES("a\nb\nc\nd\n")),
               add_bytes(heap, SEQUENTIAL, BYTES("shop.js")), SMI(10), 0, 0, 0, 0, SMI(7));
    heap->outer = add_function(heap, script, "outer", 1, 2);
    heap->inner = add_function(heap, script, "inner", 2, 6);
    add_code(heap);
    return heap;
}

static void heap_destroy(struct heap *heap)
{
    v8_destroy_process(heap->reader.known);
    target_cache_deinit(&heap->cache);
    free(heap);
}

DEFINE_POINTER_CLEANUP(struct heap, heap_destroy)

static uint64_t *field_of(struct heap *heap, uint64_t object, size_t offset)
{
    heap->memory.since = clock_monotonic();
    return &heap->words[(object - 1 + offset - (uintptr_t)heap->words) / 8];
}

TEST(strings_of_every_form_become_utf8)
{
    CLEANUP(heap_destroyp) struct heap *heap = heap_create();
    uint64_t wide = add_bytes(heap, TWO_BYTE, BYTES("\x42\xd8\xb7\xdf\x00\xd8"));
    uint64_t slice =
        OBJECT(heap, SLICED, SMI(3), add_bytes(heap, SEQUENTIAL, BYTES("xgr\xf6y")), SMI(1));
    uint64_t joined = OBJECT(heap, JOINED, SMI(6), slice, wide);
    CLEANUP(strbuf_deinit) struct strbuf text = {0};
    assert_true(v8_add_string(&heap->reader, joined, &text));
    assert_string_equal(text.data, "grö𠮷\xef\xbf\xbd");

    *field_of(heap, joined, 16) = joined;
    assert_false(v8_add_string(&heap->reader, joined, &text));
    assert_false(v8_add_string(&heap->reader, heap->outer, &text));
}

TEST(code_gives_its_inlined_functions_and_their_lines)
{
    CLEANUP(heap_destroyp) struct heap *heap = heap_create();
    const struct v8_code *code = v8_find_code(&heap->reader, heap->start + 150, NULL);
    assert_non_null(code);
    assert_int_equal(code->tier, TIER_TURBOFAN);
    assert_string_equal(code->function->function->name, "outer");
    assert_string_equal(code->function->function->file, "shop.js");
    assert_int_equal(code->function->function->start_line, 12);
    assert_null(v8_code_entry_at(code, heap->start + 6));
    const struct v8_code_entry *entry = v8_code_entry_at(code, heap->start + 7);
    assert_int_equal(entry->line, 14);
    assert_string_equal(code->inlinings.items[entry->inlining].function->function->name, "inner");
    assert_int_equal(code->inlinings.items[entry->inlining].call_line, 13);
    assert_null(v8_find_code(&heap->reader, heap->start + 200, NULL));
}

TEST(a_function_does_not_get_the_name_of_the_next_at_its_address)
{
    CLEANUP(heap_destroyp) struct heap *heap = heap_create();
    assert_string_equal(v8_find_function(&heap->reader, heap->outer, 1)->function->name, "outer");
    memcpy(field_of(heap, heap->outer, 0), field_of(heap, heap->inner, 0), 72);
    assert_string_equal(v8_find_function(&heap->reader, heap->outer, 1)->function->name, "outer");
    assert_string_equal(v8_find_function(&heap->reader, heap->outer, 2)->function->name, "inner");
    assert_null(v8_find_function(&heap->reader, heap->outer, 3));
}

TEST(code_that_has_gone_serves_only_its_own_function)
{
    CLEANUP(heap_destroyp) struct heap *heap = heap_create();
    const struct v8_function *outer = v8_read_function(&heap->reader, heap->outer);
    const struct v8_function *inner = v8_read_function(&heap->reader, heap->inner);
    assert_non_null(v8_find_code(&heap->reader, heap->start, outer));
    assert_null(v8_find_code(&heap->reader, heap->start, inner));
    *field_of(heap, heap->start - 31, 8) = 0;
    assert_non_null(v8_find_code(&heap->reader, heap->start, outer));
    assert_null(v8_find_code(&heap->reader, heap->start, NULL));
}

TEST(a_damaged_heap_is_read_without_harm)
{
    uint64_t seed = 1;
    size_t found = 0;
    for (int round = 0; round < 1500; round++) {
        CLEANUP(heap_destroyp) struct heap *heap = heap_create();
        for (int i = 0; i <= round % 4; i++) {
            uint64_t damage[] = {random_next(&seed), SMI(random_below(&seed, 300)), 0,
                                 heap->words[random_below(&seed, heap->used)]};
            heap->words[random_below(&seed, heap->used)] = damage[random_below(&seed, 4)];
        }
        const struct v8_code *code = v8_find_code(&heap->reader, heap->start + 10, NULL);
        if (!v8_code_is_optimized(code))
            continue;
        found++;
        vector_for_each(entry, &code->entries)
            assert_true(entry->inlining < (int32_t)code->inlinings.count);
        for (size_t i = 0; i < code->inlinings.count; i++)
            assert_true(code->inlinings.items[i].caller < (int32_t)i);
    }
    assert_in_range(found, 300, 1400);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(positions_are_read_in_both_encodings),
        cmocka_unit_test(damaged_positions_are_refused),
        cmocka_unit_test(baseline_code_is_matched_to_bytecodes_of_every_width),
        cmocka_unit_test(exits_are_read_from_both_compilers_safepoints),
        cmocka_unit_test(a_translation_may_repeat_parts_of_an_earlier_one),
        cmocka_unit_test(lines_end_in_five_ways_wherever_the_text_is_cut),
        cmocka_unit_test(every_instruction_of_a_function_has_a_shape),
        cmocka_unit_test(a_tail_call_drops_its_frame_without_popping),
        cmocka_unit_test(a_switch_is_no_way_out_if_another_path_drops_a_frame),
        cmocka_unit_test(the_count_of_collections_is_taken_only_if_it_is_the_one_counter),
        cmocka_unit_test(any_bytes_are_parsed_without_harm),
        cmocka_unit_test(strings_of_every_form_become_utf8),
        cmocka_unit_test(code_gives_its_inlined_functions_and_their_lines),
        cmocka_unit_test(a_function_does_not_get_the_name_of_the_next_at_its_address),
        cmocka_unit_test(code_that_has_gone_serves_only_its_own_function),
        cmocka_unit_test(a_damaged_heap_is_read_without_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

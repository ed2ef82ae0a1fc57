#include "runtimes/ruby/ruby.h"

#include <unistd.h>

#include "base/cursor.h"
#include "runtimes/ruby/accessors.h"
#include "unit.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})
#define SPAN_OF(array) ((struct span){(const char *)(array), sizeof(array)})

/* Descriptions. */

static void describe(const struct description *description, struct function_draft *draft)
{
    struct ruby_build build = {.layout.at = *ruby_find_offsets(3, 4, 0)};
    ruby_describe(&(struct runtime_process){&build.base}, description, draft);
}

static void assert_named(const char *label, const char *base, const char *class,
                         const char *separator, const char *wanted)
{
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    describe(&(struct description){{[RUBY_PART_LABEL] = span_of(label),
                                    [RUBY_PART_BASE_LABEL] = span_of(base),
                                    [RUBY_PART_CLASS] = span_of(class),
                                    [RUBY_PART_SEPARATOR] = span_of(separator)}},
             &draft);
    assert_string_equal(strbuf_text(&draft.name), wanted);
}

TEST(names_are_those_of_a_backtrace)
{
    assert_named("total", "total", "Cart", "#", "Cart#total");
    assert_named("build", "build", "Shop::Cart", ".", "Shop::Cart.build");
    assert_named("block (2 levels) in in", "in", "Cart", "#", "block (2 levels) in Cart#in");
    assert_named("sort_by", "", "Array", "#", "Array#sort_by");
    assert_named("block in <main>", "<main>", "", "", "block in <main>");
}

TEST(half_a_description_gives_no_name)
{
    assert_named("", "total", "Cart", "#", "");
    assert_named("a", "longer", "Cart", "#", "Cart#a");
}

enum {
    FIRST_WORD = 1000,
};

/* 70 words, whose entries begin at 0, 3, 54 and 60. */
static const uint32_t lines[][3] = {{10}, {11}, {(uint32_t)-1}, {13}};
static const uint64_t numbers[] = {9, FIRST_WORD * 8UL, 70};

static void fill_ranks(uint64_t ranks[16])
{
    memset(ranks, 0, 16 * sizeof(*ranks));
    for (int word = 0; word < RUBY_RANKED_WORDS; word++)
        ranks[word / 9] |= (word < 3 ? 1UL : 2UL) << word % 9 * 7;
    ranks[8] = 1 | 1 << 6;
}

static void assert_lines(struct span table, struct span ranks, const uint32_t wanted[][2],
                         size_t count)
{
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    describe(&(struct description){{[RUBY_PART_LABEL] = span_of("total"),
                                    [RUBY_PART_NUMBERS] = SPAN_OF(numbers),
                                    [RUBY_PART_LINES] = table,
                                    [RUBY_PART_RANKS] = ranks}},
             &draft);
    struct function *function = function_create(FRAME_RUBY, &draft);
    assert_int_equal(function->start_line, 9);
    for (size_t i = 0; i < count; i++)
        assert_int_equal(function_find_line(function, FIRST_WORD + wanted[i][0]), wanted[i][1]);
    function_release(function);
}

TEST(a_position_is_on_the_line_of_the_word_before)
{
    uint64_t ranks[16];
    fill_ranks(ranks);
    static const uint32_t wanted[][2] = {{-1U, 0}, {0, 10}, {3, 10},  {4, 11},  {54, 11},
                                         {55, 0},  {60, 0}, {61, 13}, {70, 13}, {71, 0}};
    assert_lines(SPAN_OF(lines), SPAN_OF(ranks), wanted, ARRAY_SIZE(wanted));
    static const uint32_t single[][2] = {{0, 10}, {70, 10}, {71, 0}};
    assert_lines(SPAN_OF(lines[0]), span_of(""), single, ARRAY_SIZE(single));
}

TEST(what_a_short_table_leaves_out_has_no_line)
{
    uint64_t ranks[16];
    fill_ranks(ranks);
    static const uint32_t wanted[][2] = {{4, 11}, {61, 0}};
    assert_lines((struct span){(const char *)lines, 24}, SPAN_OF(ranks), wanted, 2);
    assert_lines(SPAN_OF(lines), (struct span){(const char *)ranks, 100}, wanted, 2);
    assert_lines(SPAN_OF(lines), span_of(""), wanted + 1, 1);
}

/* On the heap, so that a sanitizer sees any overrun. */
static struct span random_bytes(uint64_t *seed, size_t limit)
{
    size_t length = random_below(seed, limit);
    char *bytes = xmalloc(length);
    for (size_t i = 0; i < length; i++)
        bytes[i] = (char)(random_below(seed, 2) ? random_next(seed) : 0);
    return (struct span){bytes, length};
}

TEST(damaged_descriptions_give_lines_in_order)
{
    uint64_t seed = 1;
    for (int round = 0; round < 3000; round++) {
        struct description description;
        for (size_t i = 0; i < REPORT_PARTS; i++)
            description.parts[i] = random_bytes(&seed, i == RUBY_PART_RANKS ? 300 : 50);
        CLEANUP(function_draft_deinit) struct function_draft draft = {0};
        describe(&description, &draft);
        for (size_t i = 1; i < draft.lines.count; i++)
            assert_true(draft.lines.items[i - 1].position < draft.lines.items[i].position);
        for (size_t i = 0; i < REPORT_PARTS; i++)
            free((void *)description.parts[i].data);
    }
}

TEST(a_release_takes_the_nearest_row_of_its_series)
{
    assert_ptr_equal(ruby_find_offsets(4, 0, 0), ruby_find_offsets(4, 0, 5));
    assert_ptr_not_equal(ruby_find_offsets(4, 0, 5), ruby_find_offsets(4, 0, 6));
    assert_ptr_equal(ruby_find_offsets(4, 0, 6), ruby_find_offsets(4, 0, 99));
    assert_null(ruby_find_offsets(3, 0, 7));
    assert_null(ruby_find_offsets(3, 5, 0));
}

/* Accessors. */

static struct accessor function_of(struct span code)
{
    return (struct accessor){{code, 0x1000}, 0x1000, code.length};
}

static void assert_context(struct span code, enum ruby_tls_kind kind, uint64_t slot, int offset)
{
    struct ruby_tls tls = {0};
    assert_true(ruby_find_context(function_of(code), &tls));
    assert_int_equal(tls.kind, kind);
    assert_int_equal(tls.slot, slot);
    assert_int_equal(tls.offset, offset);
}

TEST(the_context_is_found_in_every_model_of_tls)
{
    /* lea 0x100(%rip),%rdi; call *0x200(%rip); mov 0x30(%rax),%rax */
    assert_context(BYTES("\x48\x8d\x3d\0\1\0\0\xff\x15\0\2\0\0\x48\x8b\x40\x30\xc3"),
                   RUBY_TLS_MODULE, 0x1107, 0x30);
    /* mov %fs:0x28,%rcx, which is the canary; mov %fs:-8,%rax */
    assert_context(BYTES("\x64\x48\x8b\x0c\x25\x28\0\0\0\x64\x48\x8b\x04\x25\xf8\xff\xff\xff\xc3"),
                   RUBY_TLS_STATIC, 0, -8);
    /* mov %fs:0,%rax; lea -0x40(%rax),%rax; mov 0x30(%rax),%rax */
    assert_context(BYTES("\x64\x48\x8b\x04\x25\0\0\0\0\x48\x8d\x40\xc0\x48\x8b\x40\x30\xc3"),
                   RUBY_TLS_STATIC, 0, -0x10);
    /* mov $-16,%rax; mov %fs:(%rax),%rax */
    assert_context(BYTES("\x48\xc7\xc0\xf0\xff\xff\xff\x64\x48\x8b\0\xc3"), RUBY_TLS_STATIC, 0,
                   -16);
    /* mov 0x100(%rip),%rax; mov %fs:(%rax),%rax */
    assert_context(BYTES("\x48\x8b\x05\0\1\0\0\x64\x48\x8b\0\xc3"), RUBY_TLS_STATIC, 0x1107, 0);
    /* lea 0x100(%rip),%rax; call *(%rax); mov %fs:0x30(%rax),%rax */
    assert_context(BYTES("\x48\x8d\x05\0\1\0\0\xff\x10\x64\x48\x8b\x40\x30\xc3"), RUBY_TLS_STATIC,
                   0x110f, 0x30);
    /* mov (%rdi),%rax */
    assert_false(ruby_find_context(function_of(BYTES("\x48\x8b\x07\xc3")), &(struct ruby_tls){0}));
}

TEST(the_other_roots_are_found)
{
    struct ruby_gc_flag flag;
    /* mov 0x100(%rip),%rax; mov 0x450(%rax),%rax; movzbl 0x14(%rax),%eax; shr $5,%al; and $1,%eax
     */
    assert_true(ruby_find_gc_flag(function_of(BYTES("\x48\x8b\x05\0\1\0\0\x48\x8b\x80\x50\4\0\0"
                                                    "\x0f\xb6\x40\x14\xc0\xe8\5\x83\xe0\1\xc3")),
                                  &flag));
    assert_memory_equal(&flag, &((struct ruby_gc_flag){0x450, 0x14, 0x20}), sizeof(flag));
    /* A collector that is a plug-in: jmp *0x100(%rip) */
    assert_false(ruby_find_gc_flag(function_of(BYTES("\xff\x25\0\1\0\0")), &flag));

    /* call 1f; ret; 1: cmp %edi,0x100(%rip); mov 0x109(%rip),%rdi */
    assert_int_equal(ruby_find_symbol_names(function_of(
                         BYTES("\xe8\1\0\0\0\xc3\x39\x3d\0\1\0\0\x48\x8b\x3d\x09\1\0\0\xc3"))),
                     0x111c);

    /* A call, and then another or a tail call. */
    assert_int_equal(ruby_find_last_callee(function_of(BYTES("\xe8\0\1\0\0\xe8\0\2\0\0\xc3"))),
                     0x120a);
    assert_int_equal(ruby_find_last_callee(function_of(BYTES("\xe8\0\1\0\0\xe9\0\2\0\0"))), 0x120a);
}

TEST(unblock_is_the_field_that_is_called_with_the_next)
{
    /* mov 0x148(%rbx),%rax; mov 0x150(%rbx),%rdi; and then a call of *%rax, or a jump */
#define LOADS "\x48\x8b\x83\x48\1\0\0\x48\x8b\xbb\x50\1\0\0"
    assert_int_equal(ruby_find_unblock(function_of(BYTES(LOADS "\xff\xd0\xc3"))), 0x148);
    assert_int_equal(ruby_find_unblock(function_of(BYTES(LOADS "\xff\xe0"))), 0x148);
    /* With xor %edi,%edi between. */
    assert_int_equal(ruby_find_unblock(function_of(BYTES(LOADS "\x31\xff\xff\xd0\xc3"))), 0);
#undef LOADS

    /* ldr x1,[x19,#256]; ldr x0,[x19,#264]; blr x1; ret */
    static const uint32_t words[] = {0xf9408261, 0xf9408660, 0xd63f0020, 0xd65f03c0};
    struct accessor function = function_of((struct span){(const char *)words, sizeof(words)});
    function.is_arm64 = true;
    assert_int_equal(ruby_find_unblock(function), 256);
}

TEST(any_code_is_explored_to_an_end)
{
    assert_int_equal(ruby_find_last_callee(function_of(BYTES("\xeb\xfe"))), 0);
    assert_int_equal(ruby_find_symbol_names((struct accessor){0}), 0);
    uint64_t seed = 2;
    for (int round = 0; round < 2000; round++) {
        struct span code = random_bytes(&seed, 200);
        struct ruby_gc_flag flag = {0};
        assert_int_equal(ruby_find_gc_flag(function_of(code), &flag), flag.mask != 0);
        ruby_find_context(function_of(code), &(struct ruby_tls){0});
        ruby_find_symbol_names(function_of(code));
        ruby_find_last_callee(function_of(code));
        free((void *)code.data);
    }
}

/* The walker, on a thread of 3.4 that is in a block in Cart#total. */

struct heap {
    uint64_t local[2], context[32], thread[8], stack[40];
    uint64_t entry[5], definition[6], class[24], iseqs[2][5], bodies[2][32], strings[4][8];
};

static void put(void *object, size_t offset, uint64_t value)
{
    memcpy((char *)object + offset, &value, sizeof(value));
}

static uint64_t address_of(const void *object)
{
    return (uintptr_t)object;
}

static void add_frame(struct heap *heap, const struct ruby_offsets *at, size_t depth,
                      uint64_t flags)
{
    char *frame = (char *)(heap->stack + ARRAY_SIZE(heap->stack)) - (depth + 1) * at->frame_size;
    uint64_t *environment = &heap->stack[depth * 3 + 2];
    environment[-2] = depth ? 0 : address_of(heap->entry);
    environment[-1] = depth ? address_of(environment - 3) | 1 : 0;
    environment[0] = flags;
    put(frame, at->frame_environment, address_of(environment));
    put(frame, at->frame_code, address_of(heap->iseqs[depth]));
    put(heap->context, at->context_frame, address_of(frame));

    heap->iseqs[depth][0] = CRUBY_T_IMEMO | CRUBY_imemo_iseq << CRUBY_FL_USHIFT;
    put(heap->iseqs[depth], at->iseq_body, address_of(heap->bodies[depth]));
    put(heap->bodies[depth], at->body_label, address_of(heap->strings[depth]));
    put(heap->bodies[depth], at->body_base_label, address_of(heap->strings[0]));
    put(heap->bodies[depth], at->body_path, address_of(heap->strings[3]));
}

enum {
    MACHINE_TOP = 0x200000,
};

static void heap_init(struct heap *heap)
{
    const struct ruby_offsets *at = ruby_find_offsets(3, 4, 0);
    *heap = (struct heap){.local = {address_of(heap->context)}};
    put(heap->context, at->context_stack, address_of(heap->stack));
    put(heap->context, at->context_stack_size, ARRAY_SIZE(heap->stack));
    put(heap->context, at->context_thread, address_of(heap->thread));
    put(heap->context, at->context_machine_top, MACHINE_TOP);
    put(heap->context, at->context_machine_size, MACHINE_TOP / 2);
    static const char *const texts[] = {"total", "block in total", "Cart", "cart.rb"};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
        heap->strings[i][0] = CRUBY_T_STRING;
        put(heap->strings[i], at->string_length, strlen(texts[i]));
        memcpy((char *)heap->strings[i] + at->string_embedded, texts[i], strlen(texts[i]));
    }
    heap->class[0] = CRUBY_T_CLASS;
    put(heap->class, at->class_permanent, at->class_permanent_mask);
    put(heap->class, at->class_name, address_of(heap->strings[2]));
    heap->entry[0] = CRUBY_T_IMEMO | CRUBY_imemo_ment << CRUBY_FL_USHIFT;
    put(heap->entry, at->method_definition, address_of(heap->definition));
    put(heap->entry, at->method_owner, address_of(heap->class));
    put(heap->definition, at->definition_body, address_of(heap->iseqs[0]));
    add_frame(heap, at, 0, CRUBY_VM_FRAME_MAGIC_METHOD | CRUBY_VM_ENV_FLAG_LOCAL);
    add_frame(heap, at, 1, CRUBY_VM_FRAME_MAGIC_BLOCK);
}

struct outcome {
    enum walker_status status;
    size_t frames;
    uint64_t leaf;  /* its identity */
    char names[64]; /* of what was described in full, each with a semicolon */
};

static struct outcome walk(const struct heap *heap)
{
    struct ruby_layout layout = {*ruby_find_offsets(3, 4, 0), {.offset = -8}};
    struct walker_setup setup = {&ruby_walker, {(const char *)&layout, sizeof(layout)}};
    struct snapshot snapshot = {.tid = (uint32_t)getpid(), .registers[7] = MACHINE_TOP - 64};
    CLEANUP(strbuf_deinit) struct strbuf report = {0};
    walker_run(&setup, &snapshot, address_of(&heap->local[1]), &report);

    struct outcome outcome = {0};
    struct description description = {0};
    for (struct cursor items = cursor_of(strbuf_span(&report)); cursor_left(&items);) {
        struct report_item item;
        cursor_read(&items, &item, sizeof(item));
        if (item.kind == REPORT_PART) {
            description.parts[item.detail] = cursor_bytes(&items, item.number);
            cursor_skip(&items, -item.number & 7);
        } else if (item.kind == REPORT_DESCRIBED) {
            CLEANUP(function_draft_deinit) struct function_draft draft = {0};
            describe(&description, &draft);
            size_t used = strlen(outcome.names);
            if (!(item.detail & 1 << RUBY_PART_LABEL))
                snprintf(outcome.names + used, sizeof(outcome.names) - used, "%s;",
                         strbuf_text(&draft.name));
            description = (struct description){0};
        } else if (item.kind == REPORT_FRAME && !outcome.frames++) {
            outcome.leaf = item.value;
        } else if (item.kind == REPORT_END) {
            outcome.status = item.detail;
        }
    }
    return outcome;
}

TEST(a_thread_is_walked)
{
    struct heap heap;
    heap_init(&heap);
    struct outcome outcome = walk(&heap);
    assert_int_equal(outcome.status, WALKER_DONE);
    assert_string_equal(outcome.names, "block in Cart#total;Cart#total;");
}

TEST(an_identity_changes_when_its_addresses_are_used_again)
{
    const struct ruby_offsets *at = ruby_find_offsets(3, 4, 0);
    struct heap heap;
    heap_init(&heap);
    uint64_t before = walk(&heap).leaf;
    assert_int_equal(walk(&heap).leaf, before);
    put(heap.definition, at->definition_serial, 1);
    assert_int_not_equal(walk(&heap).leaf, before);

    /* Code from a string has no serial number of its own. */
    heap.stack[5] = CRUBY_VM_FRAME_MAGIC_EVAL;
    before = walk(&heap).leaf;
    put(heap.strings[3], at->string_embedded, 'd');
    assert_int_not_equal(walk(&heap).leaf, before);
}

TEST(a_moved_object_is_followed)
{
    struct heap heap;
    heap_init(&heap);
    uint64_t moved[5];
    memcpy(moved, heap.entry, sizeof(moved));
    heap.entry[0] = CRUBY_T_MOVED;
    heap.entry[2] = address_of(moved);
    assert_string_equal(walk(&heap).names, "block in Cart#total;Cart#total;");
}

TEST(code_does_not_take_the_class_of_another_method)
{
    struct heap heap;
    heap_init(&heap);
    put(heap.bodies[1], ruby_find_offsets(3, 4, 0)->body_base_label, address_of(heap.strings[3]));
    assert_string_equal(walk(&heap).names, "Cart#total;");
}

TEST(a_circle_of_environments_gives_no_name)
{
    struct heap heap;
    heap_init(&heap);
    heap.stack[4] = address_of(&heap.stack[5]) | 1;
    struct outcome outcome = walk(&heap);
    assert_int_equal(outcome.leaf, 0);
    assert_string_equal(outcome.names, "Cart#total;");
}

TEST(a_damaged_heap_gives_no_more_frames)
{
    uint64_t seed = 3;
    size_t torn = 0;
    for (int round = 0; round < 5000; round++) {
        struct heap heap;
        heap_init(&heap);
        size_t words = sizeof(heap) / 8;
        for (int i = 0; i < 3; i++) {
            uint64_t within = address_of(&heap) + random_below(&seed, words) * 8;
            put(&heap, random_below(&seed, words) * 8, round % 2 ? within : random_next(&seed));
        }
        struct outcome outcome = walk(&heap);
        assert_in_range(outcome.frames, 0, 2);
        assert_true(outcome.status != WALKER_CUT || !outcome.frames);
        torn += outcome.status == WALKER_TORN;
    }
    assert_true(torn > 100);
}

/* Placing. */

/*
 * Both lists are root first. Native: 'V' is rb_vm_exec, 'r' any other of the interpreter's, 'R' one
 * that is a method, 'X' an extension's method and 'x' any other of its. Managed: 'e' is an entry,
 * 'm' another method in Ruby, 'g' a collection, and 'R' or 'X' that method in C. In `wanted`, each
 * managed frame is in brackets.
 */
static void assert_placed(const char *native, const char *managed, bool whole, const char *wanted)
{
    struct module interpreter = {0};
    struct module extension = {0};
    struct mapping mappings[] = {{1, 'X', 0, &interpreter}, {'X', 'X' + 1, 0, &extension}};
    struct address_space space = {{mappings, 2, 2}};
    struct site sites[32];
    CLEANUP(trace_deinit) struct trace trace = {.whole = whole, .space = &space};
    for (size_t i = strlen(native); i--;) {
        sites[i] = (struct site){strchr("Xx", native[i]) ? &extension : &interpreter,
                                 .function_start = (uint8_t)native[i]};
        vector_push(&trace.native, (struct native_frame){&sites[i]});
    }
    for (size_t i = strlen(managed); i--;) {
        char kind = managed[i];
        uint16_t flags = kind == 'e' ? RUBY_FRAME_ENTRY : kind == 'g' ? RUBY_FRAME_GC : 0;
        trace_add(&trace, (struct managed_frame){.anchor = (uint8_t)kind,
                                                 .flags = kind < 'a' ? RUBY_FRAME_C : flags});
    }
    struct ruby_build build = {.vm_exec = 'V'};
    ruby_place(&(struct runtime_process){&build.base, &interpreter}, NULL, &trace);

    CLEANUP(strbuf_deinit) struct strbuf found = {0};
    size_t next = trace.managed.count;
    for (size_t host = trace.native.count + 1; host--;) {
        if (host < trace.native.count)
            strbuf_add_char(&found, (char)trace.native.items[host].site->function_start);
        while (next && trace.managed.items[next - 1].host == host)
            strbuf_printf(&found, "[%c]", (char)trace.managed.items[--next].anchor);
    }
    assert_int_equal(next, 0);
    if (wanted)
        assert_string_equal(strbuf_text(&found), wanted);
}

TEST(c_methods_go_above_their_functions)
{
    assert_placed("rVrrXxrrRrVr", "emXRem", true, "rV[e][m]rr[X]Xxrr[R]RrV[e][m]r");
    /* Their functions ended in tail calls. */
    assert_placed("Vrxrxrr", "eXR", true, "V[e]r[X]xrxr[R]r");
}

TEST(the_leaves_may_be_a_frame_apart)
{
    assert_placed("VrRr", "eRe", true, "V[e]r[R]Rr[e]");
    assert_placed("VrRrV", "eR", true, "V[e]r[R]RrV");
    assert_placed("VrRr", "eReRe", true, "VrRr");
    assert_placed("VrVrV", "e", true, "VrVrV");
}

TEST(a_cut_stack_is_matched_from_its_leaf)
{
    assert_placed("rVrXrVr", "eReXe", false, "[e][R]rV[e]r[X]XrV[e]r");
    assert_placed("rVrXr", "eReXe", false, "[e][R]rV[e]r[X]Xr[e]");
}

TEST(a_collection_goes_beneath_what_allocated)
{
    assert_placed("VrXrxrrrrxr", "eXg", true, "V[e]r[X]Xrxr[g]rrrxr");
}

TEST(any_frames_are_placed_in_order)
{
    uint64_t seed = 4;
    for (int round = 0; round < 20000; round++) {
        char native[12] = "r";
        char managed[12] = "";
        for (size_t i = random_below(&seed, sizeof(native)); i--;)
            native[i] = "VrRXx"[random_below(&seed, 5)];
        for (size_t i = random_below(&seed, sizeof(managed)); i--;)
            managed[i] = "emRX"[random_below(&seed, 4)];
        assert_placed(native, managed, round % 2, NULL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_those_of_a_backtrace),
        cmocka_unit_test(half_a_description_gives_no_name),
        cmocka_unit_test(a_position_is_on_the_line_of_the_word_before),
        cmocka_unit_test(what_a_short_table_leaves_out_has_no_line),
        cmocka_unit_test(damaged_descriptions_give_lines_in_order),
        cmocka_unit_test(a_release_takes_the_nearest_row_of_its_series),
        cmocka_unit_test(the_context_is_found_in_every_model_of_tls),
        cmocka_unit_test(the_other_roots_are_found),
        cmocka_unit_test(unblock_is_the_field_that_is_called_with_the_next),
        cmocka_unit_test(any_code_is_explored_to_an_end),
        cmocka_unit_test(a_thread_is_walked),
        cmocka_unit_test(an_identity_changes_when_its_addresses_are_used_again),
        cmocka_unit_test(a_moved_object_is_followed),
        cmocka_unit_test(code_does_not_take_the_class_of_another_method),
        cmocka_unit_test(a_circle_of_environments_gives_no_name),
        cmocka_unit_test(a_damaged_heap_gives_no_more_frames),
        cmocka_unit_test(c_methods_go_above_their_functions),
        cmocka_unit_test(the_leaves_may_be_a_frame_apart),
        cmocka_unit_test(a_cut_stack_is_matched_from_its_leaf),
        cmocka_unit_test(a_collection_goes_beneath_what_allocated),
        cmocka_unit_test(any_frames_are_placed_in_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

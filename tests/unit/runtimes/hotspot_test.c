/* HotSpot without a JVM: what one would hold is built in our own memory, and read from there. */
#include <unistd.h>

#include "profile/java_name.h"
#include "runtimes/hotspot/encoding.h"
#include "runtimes/hotspot/jvm.h"
#include "unit.h"

#define BYTES(text) ((struct span){text, sizeof(text) - 1})
#define AT(object) ((uint64_t)(uintptr_t)(object))

static struct target_cache cache;

/* It sees all that has been written so far. */
static struct target_view look(void)
{
    return (struct target_view){&cache, (uint32_t)getpid(), clock_monotonic()};
}

TEST(numbers_are_unpacked_as_their_release_packs_them)
{
    static const struct {
        struct span bytes;
        unsigned release;
        uint32_t number;
    } cases[] = {
        {BYTES("\0"), 17, 0},         {BYTES("\xbf"), 17, 191}, {BYTES("\xc0\0"), 17, 192},
        {BYTES("\xc1\x02"), 17, 321}, {BYTES("\x01"), 20, 0},   {BYTES("\xc0\x01"), 25, 191},
        {BYTES("\xc1\x03"), 25, 320},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct cursor cursor = cursor_of(cases[i].bytes);
        assert_int_equal(jvm_read_number(&cursor, cases[i].release), cases[i].number);
        assert_false(cursor.failed || cursor_left(&cursor));
    }
    struct cursor zero = cursor_of(BYTES("\xc1\0"));
    assert_true(!jvm_read_number(&zero, 21) && zero.failed);
    struct cursor cut = cursor_of(BYTES("\xff\xff"));
    assert_true(!jvm_read_number(&cut, 17) && cut.failed);
}

TEST(a_table_of_lines_is_read_whole_or_not_at_all)
{
    /* Line 40 at 0, 42 at 5, and then back to 41 at 3. */
    struct span table = BYTES("\xff\x00\x50\x2a\xff\x03\x01\0");
    for (size_t length = 0; length <= table.length; length++) {
        CLEANUP(function_draft_deinit) struct function_draft draft = {0};
        jvm_read_lines((struct span){table.data, length}, 17, &draft);
        assert_int_equal(draft.lines.count, length == table.length ? 3 : 0);
        if (!draft.lines.count)
            continue;
        struct line_entry wanted[] = {{0, 40}, {3, 41}, {5, 42}};
        assert_memory_equal(draft.lines.items, wanted, sizeof(wanted));
        assert_int_equal(draft.start_line, 40);
    }
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    jvm_read_lines(BYTES("\xff\x01\x02\0"), 17, &draft);
    assert_int_equal(draft.lines.count, 0);
}

static void assert_spelt(struct span class, const char *file, const char *name, const char *path)
{
    CLEANUP(function_draft_deinit) struct function_draft draft = {0};
    jvm_spell(class, span_of("run"), span_of(file), &draft);
    assert_string_equal(strbuf_text(&draft.name), name);
    assert_string_equal(strbuf_text(&draft.file), path);
}

TEST(names_are_dotted_and_the_same_in_every_run)
{
    assert_spelt(BYTES("a/b/C$1"), "C.java", "a.b.C$1.run", "a/b/C.java");
    assert_spelt(BYTES("C2"), "c.kt", "C2.run", "c.kt");
    assert_spelt(BYTES("a/C$$Lambda$14+0x0000000800c01a"), "", "a.C$$Lambda.run", "");
    assert_spelt(BYTES("a/C$$Lambda+0x800000012"), "", "a.C$$Lambda.run", "");
    assert_spelt(BYTES("a/LambdaForm$MH+0x00007f10"), "", "a.LambdaForm$MH.run", "");
    assert_spelt(BYTES("jdk/proxy2/$Proxy31"), "", "jdk.proxy2.$Proxy.run", "");
    assert_spelt(BYTES("\xed\xa0\xb5\xed\xb0\x80\xed"), "", "\xf0\x9d\x90\x80\xed.run", "");
    assert_spelt(BYTES("a\0b"), "C.java", "", "");
    assert_spelt(BYTES("[La;"), "C.java", "", "");
    assert_spelt(BYTES(""), "C.java", "", "");
    assert_true(span_is(java_stable_class(BYTES("C$$Lambda$9+0x7f2b.632")), "C$$Lambda"));
    assert_true(span_is(java_stable_class(BYTES("C$$Lambda.0x00007f")), "C$$Lambda"));
    assert_true(span_is(java_stable_class(BYTES("0x1")), "0x1"));
}

/* A JVM's tables, made from the list of what we want of them. Each field has 8 bytes of its own. */
struct entry {
    const char *owner, *member, *type;
    uint64_t number;
    const void *address;
};

struct tables {
    struct entry fields[100], types[10];
    uint64_t values[EXPORT_COUNT], exports[EXPORT_COUNT];
    uint64_t release, zero;
};

static void make_tables(struct tables *tables, uint64_t release)
{
    *tables = (struct tables){.release = release};
    struct entry *field = tables->fields;
    struct entry *type = tables->types;
    uint64_t offset = 0;
#define STATIC(name, owner, member, ...) \
    *field++ = (struct entry){owner, member, "", 0, &tables->zero};
#define FIELD(name, owner, member, ...) \
    *field++ = (struct entry){owner, member, "int", offset += 8};
#define SIZE(name, owner) *type++ = (struct entry){owner, .number = 640};
#include "runtimes/hotspot/layout.def"
    tables->fields[0].address = &tables->release;
    const uint64_t values[EXPORT_COUNT] = {
        AT(tables->fields), sizeof(struct entry), 0, 8, 16, 24, 32,
        AT(tables->types),  sizeof(struct entry), 0, 24};
    for (size_t i = 0; i < EXPORT_COUNT; i++) {
        tables->values[i] = values[i];
        tables->exports[i] = AT(&tables->values[i]);
    }
}

static struct error *read_tables(const struct tables *tables, struct jvm_layout *layout)
{
    struct target_view memory = look();
    *layout = (struct jvm_layout){0};
    return jvm_layout_read(&memory, tables->exports, 0, layout);
}

static struct entry *find_entry(struct tables *tables, const char *member)
{
    struct entry *entry = tables->fields;
    while (strcmp(entry->member, member) != 0)
        entry++;
    return entry;
}

TEST(a_layout_is_refused_unless_it_is_complete_and_of_a_known_release)
{
    struct tables tables;
    struct jvm_layout layout;
    make_tables(&tables, 21);
    find_entry(&tables, "_frame_complete_offset")->type = "int16_t";
    find_entry(&tables, "_immutable_data")->member = "_not_before_23";
    assert_ok(read_tables(&tables, &layout));
    assert_int_equal(layout.release, 21);
    assert_int_equal(layout.frame_complete.size, 2);
    assert_int_equal(layout.method.offset, find_entry(&tables, "_method")->number);
    tables.release = 23;
    assert_fails(read_tables(&tables, &layout), ERROR_UNSUPPORTED, "nmethod::_immutable_data");
    tables.release = 26;
    assert_fails(read_tables(&tables, &layout), ERROR_UNSUPPORTED, "HotSpot 26 is not");
    tables.release = 11;
    assert_fails(read_tables(&tables, &layout), ERROR_UNSUPPORTED, "HotSpot 11 is not");
    tables.release = 17;
    find_entry(&tables, "_method")->number = 1 << 20;
    assert_fails(read_tables(&tables, &layout), ERROR_UNSUPPORTED, "nmethod::_method");
    tables.values[EXPORT_FIELD_STRIDE] = 0;
    assert_fails(read_tables(&tables, &layout), ERROR_UNSUPPORTED, "does not describe");
    tables.values[EXPORT_FIELDS] = 8;
    assert_fails(read_tables(&tables, &layout), ERROR_UNSUPPORTED, "which release");
    assert_int_equal(layout.release, 0);
}

static void assert_term(struct term term, struct term wanted)
{
    assert_int_equal(term.base, wanted.base);
    assert_int_equal(term.offset, wanted.offset);
    assert_int_equal(term.is_loaded, wanted.is_loaded);
}

static void assert_way(struct way_out way, struct way_out wanted)
{
    assert_term(way.pc, wanted.pc);
    assert_term(way.sp, wanted.sp);
    assert_term(way.fp, wanted.fp);
}

/* A method with a frame of 48 bytes. */
static const char method_code[64] = "\x89\x84\x24\x00\xc0\xfe\xff" /* 0: mov [rsp - 0x14000], eax */
                                    "\x55"                         /* 7: push rbp */
                                    "\x48\x83\xec\x20"             /* 8: sub rsp, 32 */
                                    "\x56\x57"                     /* 12: push rsi; push rdi */
                                    "\xe8\x00\x10\x00\x00"         /* 14: call */
                                    "\x5f\x5e"                     /* 19: pop rdi; pop rsi */
                                    "\x90\x90\x90\x90\x90\x90\x90\x90\x90"
                                    "\x48\x83\xc4\x20" /* 30: add rsp, 32 */
                                    "\x5d"             /* 34: pop rbp */
                                    "\xc3";            /* 35: ret */

TEST(a_caller_is_found_from_each_instruction_of_a_method)
{
    struct target_view memory = look();
    uint64_t start = AT(method_code);
    static const int32_t prologue[][2] = {{0, 8}, {7, 8}, {8, 16}, {12, 48}};
    for (size_t i = 0; i < ARRAY_SIZE(prologue); i++) {
        struct way_out way;
        assert_true(follow_prologue(&memory, start, start + (uint64_t)prologue[i][0], &way));
        struct way_out wanted = way_out_of_frame(RSP, prologue[i][1]);
        wanted.fp = (struct term){.base = RBP};
        assert_way(way, wanted);
    }
    assert_false(follow_prologue(&memory, start, start + 9, &(struct way_out){0}));
    struct code_range code = {&memory, start, start + 36};
    static const int32_t body[][2] = {{12, 48}, {13, 56}, {14, 64}, {19, 64},
                                      {20, 56}, {21, 48}, {30, 48}, {34, 16}};
    for (size_t i = 0; i < ARRAY_SIZE(body); i++)
        assert_way(follow_body(&code, start + (uint64_t)body[i][0], 48),
                   way_out_of_frame(RSP, body[i][1]));
    assert_way(follow_body(&code, start + 35, 48), way_out_of_call());
}

TEST(the_interpreter_is_followed_into_and_out_of_a_frame)
{
    static const char text[48] = "\x58\x6a\x00\x50" /* 0: pop rax; push 0; push rax */
                                 "\x55\x48\x89\xe5" /* 4: push rbp; mov rbp, rsp */
                                 "\xc9\x41\x5d"     /* 8: leave; pop r13 */
                                 "\x48\x89\xdc"     /* 11: mov rsp, rbx */
                                 "\x41\xff\xe5";    /* 14: jmp r13 */
    struct target_view memory = look();
    struct code_range code = {&memory, AT(text), AT(text) + 17, STYLE_INTERPRETER};
    struct way_out way;
    assert_int_equal(follow_to_end(&code, AT(text) + 1, 64, &way), ENDING_ENTER);
    assert_way(way, (struct way_out){{0, RAX}, {0, R13}, {0, RBP}});
    assert_int_equal(follow_to_end(&code, AT(text) + 8, 64, &way), ENDING_UNKNOWN);
    assert_int_equal(follow_to_end(&code, AT(text) + 9, 64, &way), ENDING_RETURN);
    assert_way(way, (struct way_out){{0, RSP, true}, {0, RBX}, {0, RBP}});
}

/* One compiled method, Shop.outer, whose one call is from Shop.inner, inlined. */
struct image {
    _Alignas(128) char block[640];
    char header[640];
    char code[64];
    char points[640];
    char scopes[32];
    uint64_t metadata[2];
    char methods[2][640], bodies[2][700], pool[700], class[640], loader[640];
    char symbols[3][640];
    uint8_t segments[16];
    uint32_t unloads;
};

struct fixture {
    struct image image;
    struct jvm_build build;
    struct jvm jvm;
    struct target_view memory;
};

static void put(void *object, struct jvm_field field, uint64_t value)
{
    memcpy((char *)object + field.offset, &value, field.size);
}

static void put_symbol(struct fixture *fixture, size_t index, const char *text)
{
    const struct jvm_layout *layout = &fixture->build.layout;
    char *symbol = fixture->image.symbols[index];
    put(symbol, layout->symbol_length, strlen(text));
    memcpy(symbol + layout->symbol_text.offset, text, strlen(text) + 1);
    put(fixture->image.pool + layout->pool_size, (struct jvm_field){(uint16_t)(8 * index), 8},
        AT(symbol));
}

static void make_methods(struct fixture *fixture)
{
    const struct jvm_layout *layout = &fixture->build.layout;
    struct image *image = &fixture->image;
    put_symbol(fixture, 0, "Shop");
    put_symbol(fixture, 1, "outer");
    put_symbol(fixture, 2, "inner");
    put(image->class, layout->class_name, AT(image->symbols[0]));
    put(image->class, layout->class_loader, AT(image->loader));
    put(image->loader, layout->loader_object, 1);
    put(image->pool, layout->pool_class, AT(image->class));
    put(image->pool, layout->pool_length, 3);
    for (size_t i = 0; i < 2; i++) {
        image->metadata[i] = AT(image->methods[i]);
        put(image->methods[i], layout->method_body, AT(image->bodies[i]));
        put(image->bodies[i], layout->body_pool, AT(image->pool));
        put(image->bodies[i], layout->body_name, i + 1);
    }
}

static void make_code(struct fixture *fixture)
{
    const struct jvm_layout *layout = &fixture->build.layout;
    struct image *image = &fixture->image;
    char *header = image->header;
    for (size_t i = 0; i < ARRAY_SIZE(image->segments); i++)
        image->segments[i] = (uint8_t)i;
    memcpy(image->code, method_code, sizeof(method_code));
    put(image->block, layout->block_used, 1);
    put(header, layout->blob_name, AT("nmethod"));
    put(header, layout->blob_size, sizeof(*image));
    put(header, layout->frame_size, 6);
    put(header, layout->frame_complete, 12);
    put(header, layout->code_begin, AT(image->code));
    put(header, layout->entry, AT(image->code));
    put(header, layout->data_offset, AT(image->points) - AT(header));
    put(header, layout->stub_offset, AT(image->points) - AT(header));
    put(header, layout->points_offset, AT(image->points) - AT(header));
    put(header, layout->dependencies_offset, AT(image->scopes) - AT(header));
    put(header, layout->metadata_offset, AT(image->metadata) - AT(header));
    put(header, layout->scopes, AT(image->scopes));
    put(header, layout->method, AT(image->methods[0]));
    put(header, layout->compile_id, 7);
    put(image->points, layout->point_pc, 19);
    put(image->points, layout->point_scope, 4);
    memcpy(image->scopes, "\0\0\1\1\1\2\1", 8);
}

/* The next sample. */
static void tick(struct fixture *fixture)
{
    fixture->memory = look();
    jvm_refresh(&fixture->jvm, &fixture->memory);
}

static void fixture_init(struct fixture *fixture)
{
    *fixture = (struct fixture){0};
    struct tables tables;
    make_tables(&tables, 17);
    assert_ok(read_tables(&tables, &fixture->build.layout));
    make_methods(fixture);
    make_code(fixture);
    struct image *image = &fixture->image;
    fixture->jvm = (struct jvm){
        &fixture->build,
        &fixture->build.layout,
        .is_started = true,
        .heaps = {{0, AT(image), AT(image) + 16 * 128L, AT(image->segments), 7}},
        .heap_count = 1,
        .unloads_address = AT(&image->unloads),
    };
    tick(fixture);
}

static void fixture_deinit(struct fixture *fixture)
{
    jvm_deinit(&fixture->jvm);
}

static const struct spot *add_call(struct fixture *fixture)
{
    return jvm_add_spot(&fixture->jvm, AT(fixture->image.code) + 19, false);
}

TEST(inlined_methods_are_named_and_freed_code_is_noticed)
{
    CLEANUP(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    const struct spot *spot = add_call(&fixture);
    assert_int_equal(spot->kind, SPOT_FIXED);
    assert_int_equal(spot->frame_count, 2);
    assert_string_equal(spot->frames[0].function->name, "Shop.inner");
    assert_string_equal(spot->frames[1].function->name, "Shop.outer");
    assert_null(jvm_add_spot(&fixture.jvm, AT(fixture.image.code) + 25, false));

    tick(&fixture);
    assert_false(jvm_is_fresh(&fixture.jvm, spot->blob));
    jvm_check_blobs(&fixture.jvm, &spot->blob, 1);
    assert_true(jvm_is_fresh(&fixture.jvm, spot->blob));
    put(fixture.image.header, fixture.build.layout.compile_id, 8);
    jvm_check_blobs(&fixture.jvm, &spot->blob, 1);
    assert_false(jvm_is_fresh(&fixture.jvm, spot->blob));

    put(fixture.image.block, fixture.build.layout.block_used, 0);
    tick(&fixture);
    assert_null(add_call(&fixture));
}

TEST(a_class_that_came_after_the_sample_does_not_name_it)
{
    CLEANUP(fixture_deinit) struct fixture fixture;
    fixture_init(&fixture);
    struct method_clues clues = {AT(fixture.image.methods[0])};
    assert_string_equal(jvm_interpreted_method(&fixture.jvm, &clues)->function->name, "Shop.outer");

    fixture.memory = look();
    put_symbol(&fixture, 0, "Other");
    fixture.image.unloads++;
    jvm_refresh(&fixture.jvm, &fixture.memory);
    assert_null(jvm_interpreted_method(&fixture.jvm, &clues));
    assert_true(add_call(&fixture)->blob->may_be_new);

    tick(&fixture);
    assert_string_equal(jvm_interpreted_method(&fixture.jvm, &clues)->function->name,
                        "Other.outer");
}

TEST(a_chain_of_scopes_that_loops_or_ends_elsewhere_gives_no_name)
{
    static const char damaged[][8] = {"\0\0\1\1\4\2\1", "\0\0\2\1\1\2\1", "\0\0\0\1\1\2\1"};
    for (size_t i = 0; i < ARRAY_SIZE(damaged); i++) {
        CLEANUP(fixture_deinit) struct fixture fixture;
        fixture_init(&fixture);
        memcpy(fixture.image.scopes, damaged[i], sizeof(damaged[i]));
        tick(&fixture);
        const struct spot *spot = add_call(&fixture);
        assert_int_equal(spot->frame_count, 1);
        assert_null(spot->frames[0].function);
    }
}

TEST(damage_anywhere_does_no_harm)
{
    uint64_t seed = 1;
    size_t named = 0;
    enum {
        ROUNDS = 1500,
    };
    for (int round = 0; round < ROUNDS; round++) {
        CLEANUP(fixture_deinit) struct fixture fixture;
        fixture_init(&fixture);
        for (int i = 0; i < 60; i++)
            ((uint8_t *)&fixture.image)[random_below(&seed, sizeof(fixture.image))] =
                (uint8_t)random_next(&seed);
        tick(&fixture);
        const struct spot *spot = add_call(&fixture);
        named += spot && spot->frame_count == 2;
        jvm_add_spot(&fixture.jvm, AT(fixture.image.code) + random_below(&seed, 40), true);
    }
    assert_in_range(named, 1, ROUNDS - 1);
}

TEST(random_bytes_are_followed_safely)
{
    uint64_t seed = 2;
    static uint8_t text[256];
    size_t ended = 0;
    for (int round = 0; round < 4000; round++) {
        for (size_t i = 0; i < sizeof(text); i++)
            text[i] = (uint8_t)random_next(&seed);
        struct target_view memory = look();
        struct code_range code = {&memory, AT(text), AT(text) + 200, (enum code_style)(round % 3)};
        struct way_out way;
        if (follow_to_end(&code, AT(text), 400, &way) != ENDING_UNKNOWN) {
            assert_true(way.pc.base < TERM_UNKNOWN && way.sp.base <= TERM_UNKNOWN);
            ended++;
        }
        follow_body(&code, AT(text), 48);
        follow_prologue(&memory, AT(text), AT(text) + 20, &way);
        CLEANUP(function_draft_deinit) struct function_draft draft = {0};
        jvm_read_lines((struct span){(char *)text, sizeof(text)}, 17 + 4 * (round % 2), &draft);
        jvm_spell((struct span){(char *)text, 9}, span_of("m"), span_of("f"), &draft);
    }
    assert_true(ended > 50);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_unpacked_as_their_release_packs_them),
        cmocka_unit_test(a_table_of_lines_is_read_whole_or_not_at_all),
        cmocka_unit_test(names_are_dotted_and_the_same_in_every_run),
        cmocka_unit_test(a_layout_is_refused_unless_it_is_complete_and_of_a_known_release),
        cmocka_unit_test(a_caller_is_found_from_each_instruction_of_a_method),
        cmocka_unit_test(the_interpreter_is_followed_into_and_out_of_a_frame),
        cmocka_unit_test(inlined_methods_are_named_and_freed_code_is_noticed),
        cmocka_unit_test(a_class_that_came_after_the_sample_does_not_name_it),
        cmocka_unit_test(a_chain_of_scopes_that_loops_or_ends_elsewhere_gives_no_name),
        cmocka_unit_test(damage_anywhere_does_no_harm),
        cmocka_unit_test(random_bytes_are_followed_safely),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    target_cache_deinit(&cache);
    return failures;
}
